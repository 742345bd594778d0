import type { RowBuffer } from '../buffer/column.ts';
import { Distributor, type Output } from '../engine/distributor.ts';
import type { Flow, OriginColumn, Schema } from '../engine/flow.ts';
import { type Batch, type FileReport, Pass } from '../engine/pass.ts';
import { limitsOf, recut } from '../engine/recut.ts';
import { flowsOf } from '../pipeline/flows.ts';
import type { Pipeline } from '../pipeline/model.ts';
import { bytesOf, inputsOf, openOptions, type Selection } from '../sources/files/list.ts';
import { reachedIn } from '../sources/files/scan.ts';
import { ROWS_AN_ITEM } from '../targets/table/staging.ts';
import type { Context } from './context.ts';
import type { FileResult, Item, ItemResult, Plan } from './model.ts';

/** Rows can be far larger than their text, as when few of many keys are set. */
const PAUSE_BYTES = 4 << 20;

export async function flowOf(
  context: Context,
  plan: Pick<Plan, 'shape' | 'evidence' | 'read' | 'startedAt'>,
  tracking: readonly OriginColumn[],
): Promise<Flow> {
  const { pipeline, budget } = context;
  const { shape, evidence, read } = plan;
  return {
    options: openOptions(pipeline.source, shape.knownNames),
    from: read?.columns.map(({ field }) => field),
    input: shape.input,
    program:
      shape.input &&
      (await (await import('../flow/step-shapes.ts')).programOf(context, pipeline.steps, plan.startedAt)),
    named: evidence.named,
    width: shape.width,
    schema: { ...shape.schema, columns: [...shape.schema.columns, ...tracking] },
    maxErrors: pipeline.rejects?.maxErrors,
    pauseBytes: Math.min(PAUSE_BYTES, budget.limit / 4),
  };
}

/** The keys of a schema's optional columns that a file has not had. */
export function absentFrom({ columns }: Schema, report: FileReport | undefined): string[] {
  return columns.flatMap((column, index) =>
    'key' in column && column.optional && !report?.present?.has(index) ? column.key : [],
  );
}

/** The places of a schema's optional columns that have the values of these columns of the source. */
export function lacking({ columns }: Schema, absent: readonly string[]): number[] | undefined {
  const lacks = columns.flatMap((column, index) =>
    'key' in column && column.optional && absent.includes(column.passes ?? column.key) ? index : [],
  );
  return lacks.length > 0 ? lacks : undefined;
}

/** One reading of an item's input. */
export interface ItemReader {
  batches(): AsyncIterable<Batch>;
  readonly files: ReadonlyMap<number, FileReport>;
  /** It stopped at a value that does not fit the schema. */
  readonly misfit: boolean;
  /** It has learnt that some rows which it gave must not be loaded, and the next reading will leave them out. */
  readonly again?: boolean;
  /** What was read of a file that has been read to its end. */
  result(file: number): FileResult;
  reached(): ItemResult['reached'];
}

export class Reader implements ItemReader {
  readonly pass: Pass;
  readonly #context: Context;
  readonly #plan: Plan;
  readonly #selection: Selection;
  readonly #digests: Map<number, string> | undefined;

  constructor(context: Context, plan: Plan, item: Item, files: readonly number[], flow: Flow) {
    this.pass = new Pass({ ...flow, firstOrder: item.position * ROWS_AN_ITEM }, context);
    this.#context = context;
    this.#plan = plan;
    this.#selection = { files, range: item.range };
    this.#digests = hasLedger(context.pipeline) ? new Map() : undefined;
  }

  get files(): ReadonlyMap<number, FileReport> {
    return this.pass.files;
  }

  get misfit(): boolean {
    return this.pass.misfit;
  }

  reached(): ItemResult['reached'] {
    return reachedIn(this.pass, this.#selection);
  }

  async *batches(): AsyncIterable<Batch> {
    const { pipeline, options } = this.#context;
    const totalBytes = bytesOf(this.#plan.files, this.#selection);
    let rows = 0;
    for await (const batch of this.pass.read(
      inputsOf(this.#plan.files, this.#selection, pipeline.source, this.#digests),
    )) {
      if (!batch) continue;
      rows += batch.rows;
      options.onProgress?.({ rows, bytes: Math.min(this.pass.bytes, totalBytes), totalBytes });
      yield batch;
    }
  }

  result(file: number): FileResult {
    const report = this.pass.files.get(file);
    if (!report?.done) throw new Error(`${this.#plan.files[file].path} was not read to its end`);
    const { rows, rounded, rejects, stepped } = report;
    const { range } = this.#selection;
    return {
      file,
      rows,
      rounded,
      rejected: rejects.length,
      notices: this.pass.noticesOf(file, !range),
      noted: range && report.noted,
      stepped,
      lacks: this.lacks(file),
      blocks: this.#digests?.get(file),
    };
  }

  /** The optional columns that a file has not had so far. */
  lacks(file: number): number[] | undefined {
    const { input, schema } = this.#plan.shape;
    return lacking(schema, absentFrom(input ?? schema, this.pass.files.get(file)));
  }
}

function hasLedger(pipeline: Pipeline): boolean {
  return flowsOf(pipeline).loadings.some(({ targets }) =>
    targets.some(({ kind }) => kind === 'database' || kind === 'folder'),
  );
}

/** What went to each output. */
export interface Dealt {
  readonly buffers: number;
  readonly rows: readonly number[];
}

/** Where nothing says how large a buffer is, it is what one task gave, and is encoded by the thread that read it. */
export function fuse({ pipeline: { buffer } }: Context, flow: Flow, outputs: readonly Output[]): Flow {
  const numbered =
    (!flow.from || flow.program) &&
    flow.schema?.columns.some((column) => 'origin' in column && column.origin !== 'file');
  const free =
    outputs.length === 1 &&
    buffer.maxRows === undefined &&
    buffer.maxBytes === undefined &&
    buffer.maxWait === undefined;
  return free && !numbered ? { ...flow, encoder: outputs[0].encoder } : flow;
}

/** Cuts a flow's batches into buffers, and deals those to outputs. */
export async function pour(
  context: Context,
  flow: Flow,
  batches: AsyncIterable<Batch>,
  outputs: readonly Output[],
): Promise<Dealt> {
  const { buffer, policy } = context.pipeline;
  const fields = flow.schema?.columns.map(({ field }) => field) ?? [];
  const buffers = flow.encoder
    ? batches
    : recut(batches as AsyncIterable<RowBuffer>, fields, limitsOf(buffer, outputs.length > 1), context.meter);
  const distributor = new Distributor(outputs, policy, context);
  try {
    for await (const batch of buffers) await distributor.deal(batch);
  } catch (error) {
    distributor.abandon();
    await distributor.drain().catch(() => {});
    throw error;
  }
  await distributor.drain();
  return { buffers: distributor.buffers, rows: distributor.rows };
}
