import type { DatabaseKind } from '../databases/index.ts';
import type { Query } from '../databases/sql.ts';
import type { Variable, Variables } from '../expressions/expression.ts';
import type { Named, Step } from '../transforms/model.ts';
import type { BufferLimits, Dimension, Mode, Policy, Rejects, Source, Target } from './settings.ts';

/** A pipeline as the run takes it: checked, with placeholders filled in, defaults set and paths absolute. */
export interface Pipeline {
  /** Names the flow. Empty for `millrace load` and for a pipeline with no name. */
  readonly name: string;
  readonly source: Source;
  readonly buffer: BufferLimits;
  readonly steps: readonly Step[];
  /** Given where the flow is more than one line. The first is the one that `source`, `steps` and `targets` make. */
  readonly branches?: readonly Branch[];
  /** What expressions and scripts know as parameters. */
  readonly variables: Variables;
  /** One target, or several that buffers are dealt to. A line that ends in a step has none. */
  readonly targets: readonly Target[];
  readonly mode: Mode;
  /** The columns by which `upsert` finds a row. */
  readonly key: readonly string[];
  /** Makes `upsert` keep versions of its rows. */
  readonly dimension?: Dimension;
  /** Loads again what the ledger holds. */
  readonly reload: boolean;
  /** What `append` does with a known path that has other content. */
  readonly changedFiles: 'fail' | 'load' | 'skip' | 'replace';
  /** What becomes of a source column that an existing table lacks. */
  readonly newColumns: 'fail' | 'add' | 'ignore';
  /** Left out, a bad row fails its file. */
  readonly rejects?: Rejects;
  /** Commits after this many rows, also inside a file. */
  readonly commitRows?: number;
  /** About how many bytes of input make a work item. Left out, all of it is one. */
  readonly itemBytes?: number;
  /** How long a run that shows no sign of life keeps its staged rows. */
  readonly leaseSeconds: number;
  /** How long a database may give no sign of life before it is asked whether it is at work. */
  readonly stallSeconds: number;
  /** How buffers are dealt to several targets or connections. */
  readonly policy: Policy;
  /** Worker threads; 0 works on the main thread. Left out, the engine chooses. */
  readonly workers?: number;
  /** Bytes that may be on their way from source to target at once. */
  readonly memory?: number;
  /** Given in place of a source and targets. */
  readonly tasks?: Tasks;
  /** It is a flow among statements, so a table that is found empty gets its files again. */
  readonly refills?: boolean;
}

export interface Tasks {
  /** What depends on a parameter that a task has yet to set is left out of each. */
  readonly list: readonly Task[];
  /** The list once its first tasks have run, and set these. The next is then whole, or it throws a `PipelineError`. */
  after(done: readonly (readonly (readonly [name: string, value: Variable])[])[]): readonly Task[];
  /** The next task's `when` at that point, whatever else that task lacks. */
  when(done: Parameters<Tasks['after']>[0]): AnyTask['when'];
  /** The list with a `*` for each value that a task sets, which shows where its flows may read and write. */
  outline(): readonly Task[];
}

export type Task = FlowTask | SqlTask | SetTask;

interface AnyTask {
  /** Its place in the pipeline, such as `tasks[2]`, which is also the name of one that has none. */
  readonly label: string;
  readonly name: string;
  /** Unless it is true, the task is skipped. */
  readonly when?: { readonly expression: string; readonly variables: Variables };
  /** The parameter that tells whether it failed. With one, a failure does not end the run. */
  readonly catch?: string;
}

export interface FlowTask extends AnyTask {
  readonly kind: 'flow';
  readonly flow: Pipeline;
}

export interface SqlTask extends AnyTask {
  readonly kind: 'sql';
  readonly database: DatabaseKind;
  readonly connection: string;
  readonly statement: Query;
  /** The parameters that take the columns of the result's first row. */
  readonly sets: readonly string[];
  /** For each of them, its column's name or number. Left out, they are in order. */
  readonly columns?: readonly (string | number)[];
  /** Left out, the SQL decides. */
  readonly transaction?: boolean;
}

export interface SetTask extends AnyTask {
  readonly kind: 'set';
  readonly values: readonly Named[];
  readonly variables: Variables;
}

/** One line of a flow. With no source and no `from`, it starts with the rows that a step sends to its name. */
export interface Branch {
  readonly name: string;
  readonly source?: Source;
  /** The branches whose rows it starts with. */
  readonly from: readonly string[];
  readonly steps: readonly Step[];
  /** Its targets, and how they are loaded. */
  readonly loading?: Pipeline;
}
