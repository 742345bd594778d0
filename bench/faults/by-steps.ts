import type { Committed } from '../../shared/run/commit.ts';
import type { ItemResult, Plan } from '../../shared/run/model.ts';
import type { Summary } from '../../shared/summary/summary.ts';
import type { Ended } from './processes.ts';
import type { Step } from './step.ts';
import { answerOf, type Trial } from './trial.ts';

/** Has one part of a run performed, by however many processes. */
export type Perform = (step: Step) => Promise<Ended>;

export function plainly(trial: Trial): Perform {
  return (step) => trial.step(step).ended;
}

/** Takes a run through plan, load and commit, as a state machine does. */
export async function runBySteps(perform: Perform): Promise<Summary> {
  let plan = answerOf<Plan>(await perform({ step: 'plan' }));
  const results: ItemResult[] = [];
  for (;;) {
    results.push(...answerOf<ItemResult[]>(await perform({ step: 'load', plan, items: plan.todo })));
    const outcome = answerOf<Committed>(await perform({ step: 'commit', plan, results: [...results] }));
    if ('summary' in outcome) return outcome.summary;
    plan = outcome.more;
  }
}
