import { MillraceError } from '../errors.ts';
import { uniqueId } from '../ids.ts';
import { isGraph } from '../pipeline/flows.ts';
import type { Pipeline } from '../pipeline/model.ts';
import { Context, type ContextOptions } from '../run/context.ts';
import { AT_ONCE, runOne } from '../run/run-flow.ts';
import type { Summary } from '../summary/summary.ts';
import { onceInMemory } from './once.ts';
import { agendaOf, hasParts, type Outcome, outcomeOf, type Part, programmeOf } from './schedule.ts';

/** Runs plan, load and commit in this process. */
export async function runPipeline(pipeline: Pipeline, options: ContextOptions = {}): Promise<Summary> {
  return new Context(pipeline, options).use(hasParts(pipeline) ? runParts : runFlow);
}

async function runFlow(context: Context): Promise<Summary> {
  if (context.pipeline.refills) await (await import('./emptied.ts')).forgetEmptied(context);
  return isGraph(context.pipeline)
    ? (await import('../run/graph/run.ts')).runGraph(context, uniqueId())
    : runOne(context);
}

async function runParts(context: Context): Promise<Summary> {
  const programme = await programmeOf(context.pipeline, await agendaOf(context));
  await context.disconnect();
  const ended = new Map<string, Outcome>();
  const running = new Map<string, Promise<void>>();
  try {
    for (;;) {
      context.signal?.throwIfAborted();
      for (const part of programme.ready(ended)) {
        const { id } = part;
        if (running.has(id) || running.size >= AT_ONCE) continue;
        const ending = runPart(context, part).then((outcome) => {
          ended.set(id, outcome);
          running.delete(id);
        });
        running.set(id, ending);
      }
      if (running.size === 0) return programme.summary(ended);
      await Promise.race(running.values());
    }
  } finally {
    await Promise.allSettled(running.values());
  }
}

async function runPart(whole: Context, { pipeline, errand }: Part): Promise<Outcome> {
  // Tasks run one at a time, and each may have settings of its own for threads and memory.
  const isAlone = whole.pipeline.tasks !== undefined && !pipeline.source.database?.counts;
  const context = isAlone ? new Context(pipeline, whole.options) : whole.fork(pipeline);
  try {
    return await context.use((own) => (errand ? errand(own, onceInMemory()) : runFlow(own).then(outcomeOf)));
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    return { error: { name: error.name, cause: error.message } };
  }
}
