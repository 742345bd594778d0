import { nameKey } from '../buffer/types.ts';
import { MillraceError } from '../errors.ts';
import type { Job, SqlTask, Task, Tasks } from '../pipeline/model.ts';
import { setBy } from '../pipeline/resolve-tasks.ts';
import { retrying } from '../retry.ts';
import type { ContextOptions } from '../run/context.ts';
import { addUp } from '../summary/merge.ts';
import type { Summary, TaskSummary } from '../summary/summary.ts';
import { forgetEmptied } from './emptied.ts';
import { ManyTables } from './many-tables.ts';
import type { Once } from './once.ts';
import { agendaOf, type Outcome, type Outcomes, onlyFlow, outcomeOf, type Part, type Schedule } from './schedule.ts';
import { evaluate, holds } from './set.ts';
import type { Agenda } from './table-list.ts';

type Values = NonNullable<Outcome['values']>;

const SKIPPED: Outcome = { values: [] };

/** Runs tasks one after the other, until one fails that has no `catch`. Each is resolved with the parameters that those before it have set. */
export class TaskList implements Schedule {
  readonly #job: Job;
  readonly #tasks: Tasks;
  readonly #agenda: Agenda;
  /** Whether a task runs, by what those before it have set. It only saves resolving the pipeline again. */
  readonly #verdicts = new Map<string, boolean>();

  constructor(job: Job, agenda: Agenda) {
    this.#job = job;
    this.#tasks = job.tasks;
    this.#agenda = agenda;
  }

  ready(ended: Outcomes): Part[] {
    return this.#walk(ended).ready;
  }

  summary(ended: Outcomes): Summary {
    const { outcomes } = this.#walk(ended);
    const { list } = this.#tasks;
    const { runId, startedAt } = this.#agenda;
    const named = outcomes.map((outcome, index) => ({ ...outcome, name: list[index].name }));
    const tasks = list.map(({ name, kind }, index): TaskSummary => {
      const { summary, error } = outcomes[index] ?? {};
      return {
        name,
        kind,
        state:
          index >= outcomes.length ? 'not run' : error ? 'failed' : outcomes[index] === SKIPPED ? 'skipped' : 'done',
        rows: summary?.rows,
      };
    });
    return { ...addUp(runId, startedAt, named), tasks };
  }

  /** How the tasks so far have ended, and the parts of the one whose turn it is. */
  #walk(ended: Outcomes): { outcomes: Outcome[]; ready: Part[] } {
    const outcomes: Outcome[] = [];
    const done: Values[] = [];
    const failed = new Set<string>();
    for (const [index, task] of this.#tasks.list.entries()) {
      const state = this.#stateOf(index, done, ended);
      if (Array.isArray(state)) return { outcomes, ready: state };
      outcomes.push(state);
      if (task.catch === undefined) {
        if (state.error) break;
        done.push(valuesOf(task, state));
        continue;
      }
      if (state.error) failed.add(nameKey(task.catch));
      const flag = { type: { kind: 'bool' }, text: String(failed.has(nameKey(task.catch))) } as const;
      done.push([...(state.error ? [] : valuesOf(task, state)), [task.catch, flag]]);
    }
    return { outcomes, ready: [] };
  }

  #runs(done: readonly Values[]): boolean {
    if (!this.#tasks.list[done.length].when) return true;
    const key = JSON.stringify(done);
    const when = this.#verdicts.has(key) ? undefined : this.#tasks.when(done);
    if (when) this.#verdicts.set(key, holds(when, this.#agenda.startedAt));
    return this.#verdicts.get(key) ?? true;
  }

  #stateOf(index: number, done: readonly Values[], ended: Outcomes): Outcome | Part[] {
    const id = `task-${index}`;
    const own = ended.get(id);
    if (own && !own.agenda) return own;
    let list: readonly Task[];
    try {
      if (!own && !this.#runs(done)) return SKIPPED;
      list = this.#tasks.after(done);
    } catch (error) {
      if (!(error instanceof MillraceError)) throw error;
      return { error: { name: error.name, cause: error.message } };
    }
    const task = list[index];
    const job = { ...this.#job, tasks: { ...this.#tasks, list } };
    if (task.kind === 'sql')
      return [{ id, action: (options, once) => runSql(job, options, task, this.#agenda.runId, once) }];
    if (task.kind === 'set') return [{ id, action: async () => evaluate(task, this.#agenda.startedAt) }];
    if (onlyFlow(task.flow)) return [{ id, flow: task.flow }];
    if (!own?.agenda) return [{ id, action: async (options) => ({ agenda: await agendaOf(task.flow, options) }) }];

    const tables = new ManyTables(task.flow, own.agenda, (runId) => `\`resume: ${runId}\` in its source`);
    const prefix = `${id}-table-`;
    const inner = new Map(
      [...ended].flatMap(([key, outcome]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), outcome]] : [])),
    );
    const ready = tables.ready(inner);
    if (ready.length > 0) return ready.map((part) => ({ ...part, id: prefix + part.id }));
    return outcomeOf(tables.summary(inner));
  }
}

function valuesOf(task: Task, { values, summary }: Outcome): Values {
  const counted = new Map(Object.entries(summary?.counted ?? {}));
  return values ?? setBy(task).map((name) => [name, { type: { kind: 'int64' }, text: String(counted.get(name) ?? 0) }]);
}

async function runSql(job: Job, options: ContextOptions, task: SqlTask, runId: string, once: Once): Promise<Outcome> {
  const { StatementRun } = await import('./statement.ts');
  // An earlier run may have been killed between a statement and what follows it here.
  if (job.tasks.list.find(({ kind }) => kind === 'sql') === task) await forgetEmptied(job, options);
  const statement = new StatementRun(job, options, task, runId, once);
  const outcome = await retrying(() => statement.run(), options);
  await forgetEmptied(job, options);
  return outcome;
}
