import { MillraceError } from '../errors.ts';
import type { Variable } from '../expressions/expression.ts';
import { uniqueId } from '../ids.ts';
import type { Flow, Pipeline } from '../pipeline/model.ts';
import { retrying } from '../retry.ts';
import type { ContextOptions } from '../run/context.ts';
import type { RunOptions, Summary } from '../summary/summary.ts';
import type { Once } from './once.ts';
import type { Agenda } from './table-list.ts';

export interface Cause {
  readonly name: string;
  readonly cause: string;
}

/** The parameters that a task sets. */
export type Values = readonly (readonly [name: string, value: Variable])[];

/** How a run ended. It is plain JSON. */
export interface Outcome {
  /** Of a run that was cut short, it counts what the items are known to have published. */
  readonly summary?: Summary;
  /** Given if it failed, wholly or in part. */
  readonly error?: Cause;
  readonly values?: Values;
  /** The tables that it found, for the parts that follow. */
  readonly agenda?: Agenda;
}

export function outcomeOf(summary: Summary): Outcome {
  return { summary, error: summary.failures[0] && { name: 'FilesFailed', cause: summary.failures[0].message } };
}

/** How a part ends that has thrown. A bug is thrown on. */
export function failedWith(error: unknown): { error: Cause } {
  if (!(error instanceof MillraceError)) throw error;
  return { error: { name: error.name, cause: error.message } };
}

/** One of the runs that a pipeline is made of: a flow, or some other action. */
export type Part = {
  /** Fit for a file's name. */
  readonly id: string;
} & ({ readonly flow: Flow; readonly action?: undefined } | { readonly flow?: undefined; readonly action: Action });

/** It may be called again, or twice at once. */
export type Action = (options: ContextOptions, once: Once) => Promise<Outcome>;

export type Outcomes = ReadonlyMap<string, Outcome>;

/** Several runs, some of which wait for others. It keeps no state, so that any process can go on with it. */
export interface Schedule {
  /** The parts that have not ended and wait for no other. There are none once all is done. */
  ready(ended: Outcomes): Part[];
  summary(ended: Outcomes): Summary;
}

/** The flow of a pipeline that is one run. Undefined if it has parts: tasks, or many tables. */
export function onlyFlow(pipeline: Pipeline): Flow | undefined {
  return pipeline.kind === 'flow' && !pipeline.branches[0].source.database?.tables ? pipeline : undefined;
}

/** Finds what the parts will be. The result is plain JSON. */
export async function agendaOf(pipeline: Pipeline, options: RunOptions): Promise<Agenda> {
  if (pipeline.kind === 'job') return { runId: uniqueId(), startedAt: Date.now(), tables: [] };
  const { listTables } = await import('./table-list.ts');
  return retrying(() => listTables(pipeline), options);
}

export async function scheduleOf(pipeline: Pipeline, agenda: Agenda): Promise<Schedule> {
  if (pipeline.kind === 'job') return (await import('./task-list.ts')).taskList(pipeline, agenda);
  return (await import('./many-tables.ts')).manyTables(pipeline, agenda);
}
