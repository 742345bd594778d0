import type { Variable } from '../expressions/expression.ts';
import { uniqueId } from '../ids.ts';
import type { Pipeline } from '../pipeline/model.ts';
import type { Context } from '../run/context.ts';
import type { Summary } from '../summary/summary.ts';
import type { Once } from './once.ts';
import type { Agenda } from './table-list.ts';

export type { Agenda };

/** How a run ended. It is plain JSON. */
export interface Outcome {
  /** Of a run that was cut short, it counts what the items are known to have published. */
  readonly summary?: Summary;
  /** Given if it failed, wholly or in part. */
  readonly error?: { readonly name: string; readonly cause: string };
  /** The parameters that it sets. */
  readonly values?: readonly (readonly [name: string, value: Variable])[];
  /** The tables that it found, for the parts that follow. */
  readonly agenda?: Agenda;
}

export function outcomeOf(summary: Summary): Outcome {
  return { summary, error: summary.failures[0] && { name: 'FilesFailed', cause: summary.failures[0].message } };
}

/** One of the runs that a pipeline is made of. */
export interface Part {
  /** Fit for a file's name. */
  readonly id: string;
  readonly pipeline: Pipeline;
  /** What is done in place of loading the pipeline. It may be called again, or twice at once. */
  readonly errand?: (context: Context, once: Once) => Promise<Outcome>;
}

export type Outcomes = ReadonlyMap<string, Outcome>;

/** Several runs, some of which wait for others. It keeps no state, so that any process can go on with it. */
export interface Programme {
  /** The parts that have not ended and wait for no other. There are none once all is done. */
  ready(ended: Outcomes): Part[];
  summary(ended: Outcomes): Summary;
}

export function hasParts({ source, tasks }: Pipeline): boolean {
  return tasks !== undefined || source.database?.tables !== undefined;
}

/** Finds what the parts will be. The result is plain JSON. */
export async function agendaOf(context: Context): Promise<Agenda> {
  if (context.pipeline.tasks) return { runId: uniqueId(), startedAt: Date.now(), tables: [] };
  const { listTables } = await import('./table-list.ts');
  return context.retrying(() => listTables(context));
}

export async function programmeOf(pipeline: Pipeline, agenda: Agenda): Promise<Programme> {
  if (pipeline.tasks) return new (await import('./task-list.ts')).TaskList(pipeline, pipeline.tasks, agenda);
  return new (await import('./many-tables.ts')).ManyTables(pipeline, agenda);
}
