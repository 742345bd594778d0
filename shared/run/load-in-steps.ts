import { BufferBuilder } from '../buffer/builder.ts';
import { type Column, type RowBuffer, viewOf } from '../buffer/column.ts';
import type { Flow } from '../engine/flow.ts';
import type { Fault } from '../errors.ts';
import { RowsDigest } from '../flow/rows-digest.ts';
import type { Entry } from '../ledger/entry.ts';
import { mergeRejectKinds, type RejectKind, sampleRejects } from '../summary/reject-sample.ts';
import { appendRejects } from '../targets/rejects.ts';
import { trackingOf } from '../targets/table/staging.ts';
import { afterVerdict, Overtaken, type Pending, type Read, Stale, type Target } from '../targets/target.ts';
import type { Context } from './context.ts';
import { flowOf, pour, Reader } from './flow.ts';
import type { FileReject, FileResult, Item, ItemResult, Plan, PlannedFile } from './model.ts';

/** A file on its way through the steps. */
interface Progress {
  /** The commit that an earlier attempt or run ended at. */
  readonly resumed?: Entry;
  /** Of the text of the rows so far. Resuming needs those to be unchanged, and nothing else of the file. */
  readonly hash: RowsDigest;
  /** The rows so far, and the line of the last. */
  seen: number;
  line: number;
  /** The line of the last row that was committed before. */
  resumedLine?: number;
  inStep: number;
  /** The rejects that are saved. */
  saved: number;
  /** What this run has committed of it. */
  rows: number;
  rejected: number;
  fault?: Fault;
}

/** Loads an item with a commit every `commit.rows` rows, each with ledger entries that say how far its files got. */
export async function loadInSteps(context: Context, plan: Plan, item: Item): Promise<Partial<ItemResult> | undefined> {
  const [target] = await context.targets();
  for (;;) {
    // The plan may be older than this run's own commits.
    await target.inspect();
    const entries =
      (await target.ledger?.lookUp(item.files.map((file) => plan.files[file].path))) ?? new Map<string, Entry[]>();
    try {
      return await new Steps(
        context,
        plan,
        item,
        target,
        await flowOf(context, plan, trackingOf(context.pipeline, true)),
      ).run(entries);
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
    }
  }
}

class Steps {
  readonly #context: Context;
  readonly #plan: Plan;
  readonly #item: Item;
  readonly #target: Target;
  #rejected: RejectKind[] | undefined;
  readonly #flow: Flow;
  readonly #limit: number;
  /** The files as the next step claims them. */
  readonly #claims: PlannedFile[];
  /** The files that are not yet complete or failed, in input order. */
  readonly #open = new Map<number, Progress>();
  readonly #result = {
    loaded: [] as FileResult[],
    failures: [] as ItemResult['failures'][number][],
    lost: [] as number[],
    buffers: 0,
    commits: 0,
  };
  /** Rows that were read, and wait for the next step. */
  #rest: { batch: RowBuffer; from: number } | undefined;
  #room = 0;

  constructor(context: Context, plan: Plan, item: Item, target: Target, flow: Flow) {
    this.#context = context;
    this.#plan = plan;
    this.#item = item;
    this.#target = target;
    this.#flow = { ...flow, keepsRowsBeforeFault: true };
    this.#limit = context.pipeline.commitRows ?? Number.POSITIVE_INFINITY;
    this.#claims = [...plan.files];
  }

  /** Undefined if the input does not fit the schema. */
  async run(entries: Map<string, Entry[]>): Promise<Partial<ItemResult> | undefined> {
    for (const file of this.#item.files) this.#start(file, entries.get(this.#plan.files[file].path)?.at(-1));
    const reader = new Reader(this.#context, this.#plan, this.#item, [...this.#open.keys()], this.#flow);
    const batches = (reader.batches() as AsyncIterable<RowBuffer>)[Symbol.asyncIterator]();
    try {
      while (this.#open.size > 0) if (!(await this.#step(reader, batches))) return undefined;
    } finally {
      await batches.return?.();
    }
    return {
      ...this.#result,
      rejected: this.#rejected,
      written: [{ rows: this.#result.loaded.reduce((sum, { rows }) => sum + rows, 0) }],
    };
  }

  #start(file: number, last: Entry | undefined): void {
    const planned = this.#plan.files[file];
    const moved = last?.counts && (last.seq >= planned.seqs[0] || last.run === this.#plan.runId);
    const mine = moved && last.run === this.#plan.runId;
    if (moved && last.complete) {
      if (mine)
        this.#result.loaded.push({ file, rows: last.written, rejected: last.rejected, rounded: 0, notices: [] });
      else this.#result.lost.push(file);
      return;
    }
    const resumed = last?.counts && !last.complete && (moved || planned.resumes) ? last : undefined;
    this.#claims[file] = {
      ...planned,
      seqs: [(last?.seq ?? 0) + 1],
      replaces: resumed ? undefined : planned.replaces,
      resumes: resumed !== undefined,
    };
    this.#open.set(file, {
      resumed,
      hash: new RowsDigest(),
      seen: 0,
      line: 0,
      inStep: 0,
      saved: 0,
      rows: mine ? last.written : 0,
      rejected: mine ? last.rejected : 0,
    });
  }

  async #step(reader: Reader, batches: AsyncIterator<RowBuffer>): Promise<boolean> {
    const plan = { ...this.#plan, files: this.#claims };
    // Rows go through a temporary table, as it is not known beforehand which files a step will reach.
    const writer = await this.#target.open({ plan, item: this.#item, files: [], careful: true, step: true });
    if (!('outputs' in writer)) throw new Error('a step has no marker');
    try {
      this.#room = this.#limit;
      const { buffers } = await this.#context.meter.timing(undefined, () =>
        pour(this.#context, this.#flow, this.#rowsOfStep(batches), writer.outputs),
      );
      if (reader.pass.misfit) return false;
      const { read, ended } = this.#readOfStep(reader);
      const pending = read.files.length > 0 ? await writer.seal(read) : undefined;
      if (pending && 'verdict' in pending) {
        const { lost, failures } = pending.verdict;
        if (lost.length > 0) throw new Stale('another run is loading the same files');
        const kept = afterVerdict(read, pending.verdict);
        await appendRejects(this.#context.pipeline, plan, kept.rejects);
        this.#context.signal?.throwIfAborted();
        if (kept.files.length > 0) await this.#commit(pending, kept);
        this.#rejected = mergeRejectKinds(this.#rejected, sampleRejects(plan, kept.rejects));
        this.#result.buffers += buffers;
        this.#result.commits += Number(kept.files.length > 0);
        for (const result of kept.files) this.#committed(result);
        for (const { file, fault } of failures) this.#end(file, reader, fault);
      }
      for (const [file, fault] of ended) this.#end(file, reader, fault);
      return true;
    } finally {
      await writer.close();
    }
  }

  /** Yields rows until the step is full and one more has come, which shows whether its last file has ended. */
  async *#rowsOfStep(batches: AsyncIterator<RowBuffer>): AsyncIterable<RowBuffer> {
    const columns = this.#flow.schema?.columns ?? [];
    const builder = new BufferBuilder(columns.map(({ field }) => field));
    for (;;) {
      const { batch, from: first } = this.#rest ?? {
        batch: (await batches.next()).value as RowBuffer | undefined,
        from: 0,
      };
      this.#rest = undefined;
      if (!batch) return;
      const [files, lines, texts] = batch.columns.slice(-3);
      const fileOf = (row: number): number => viewOf(files.data).getInt32(row * 4, true);
      const numbers = new Int32Array(files.data.buffer, files.data.byteOffset, batch.rows);
      for (let from = first; from < batch.rows && !this.#rest; ) {
        const end = numbers.lastIndexOf(fileOf(from)) + 1;
        const progress = this.#open.get(fileOf(from));
        const behind = (progress?.resumed?.rows ?? 0) - (progress?.seen ?? 0);
        const to = !progress || progress.fault ? end : Math.min(end, from + (behind > 0 ? behind : this.#room));
        if (to === from) this.#rest = { batch, from };
        else if (progress && !progress.fault && advance(progress, lines, texts, from, to)) {
          builder.append(batch, from, to);
          this.#room -= to - from;
        }
        from = to;
      }
      if (builder.rows > 0) yield builder.take();
      if (this.#rest) return;
    }
  }

  /** What the step commits, and the files that end with it. */
  #readOfStep(reader: Reader): { read: Read; ended: Map<number, Fault | undefined> } {
    const rest = this.#rest;
    const current = rest
      ? viewOf(rest.batch.columns[rest.batch.columns.length - 3].data).getInt32(rest.from * 4, true)
      : Infinity;
    const files: FileResult[] = [];
    const rejects: FileReject[] = [];
    const ended = new Map<number, Fault | undefined>();
    const last = [...this.#open].findLast(([, { inStep }]) => inStep > 0)?.[0];
    for (const [file, progress] of this.#open) {
      const report = reader.pass.files.get(file);
      if (file > current || !report) break;
      const short = progress.seen < (progress.resumed?.rows ?? 0) ? changedSince(progress) : undefined;
      const fault = file < current ? (progress.fault ?? report.fault ?? short) : undefined;
      if (file < current) ended.set(file, fault);
      const complete = file < current && !fault;
      // The rows of a failed file go, unless they filled the step before its fault was reached.
      if (!complete && (progress.inStep === 0 || (fault && (this.#room > 0 || file !== last)))) continue;
      const found = report.rejects.slice(progress.saved).filter(({ line }) => complete || line <= progress.line);
      const fresh = found.filter(({ line }) => !progress.resumed || line > (progress.resumedLine ?? 0));
      progress.saved += found.length;
      for (const reject of fresh) rejects.push({ ...reject, file });
      const before = { written: progress.rows, rejected: progress.rejected };
      const state = { rows: progress.seen, digest: progress.hash.hex, complete, before };
      files.push({
        ...(complete ? reader.result(file) : { file, rounded: 0, notices: [], lacks: reader.lacks(file) }),
        rows: progress.inStep,
        rejected: fresh.length,
        progress: state,
      });
    }
    return { read: { files, rejects }, ended };
  }

  async #commit(pending: Pending, { files }: Read): Promise<void> {
    const { meter } = this.#context;
    await meter.timing('write', () => pending.commit());
    meter.committed(files.reduce((sum, { rows }) => sum + rows, 0));
  }

  #committed({ file, rows, rejected }: FileResult): void {
    const progress = this.#open.get(file);
    if (!progress) return;
    progress.rows += rows;
    progress.rejected += rejected;
    progress.inStep = 0;
    this.#claims[file] = {
      ...this.#claims[file],
      seqs: [this.#claims[file].seqs[0] + 1],
      replaces: undefined,
      resumes: true,
    };
  }

  #end(file: number, reader: Reader, fault: Fault | undefined): void {
    const progress = this.#open.get(file);
    if (!progress) return;
    this.#open.delete(file);
    const { rows, rejected } = progress;
    if (!fault) this.#result.loaded.push({ ...reader.result(file), rows, rejected });
    else this.#result.failures.push({ file, fault });
    if (fault && rows + rejected > 0) {
      const notices = [
        `${rows} of its rows were committed before it failed; once it is mended, a rerun resumes after them`,
      ];
      this.#result.loaded.push({
        file,
        rows,
        rejected,
        rounded: 0,
        notices,
        progress: { rows, digest: '', complete: false },
      });
    }
  }
}

/** Counts rows of one file in. False if they were committed before, and are only being checked. */
function advance(progress: Progress, lines: Column, texts: Column, from: number, to: number): boolean {
  const { resumed, hash } = progress;
  hash.add(texts, from, to);
  progress.seen += to - from;
  progress.line = Number(viewOf(lines.data).getBigInt64((to - 1) * 8, true));
  if (!resumed || progress.seen > resumed.rows) {
    progress.inStep += to - from;
    return true;
  }
  progress.resumedLine = progress.line;
  if (progress.seen === resumed.rows && hash.hex !== resumed.digest) progress.fault = changedSince(progress);
  return false;
}

function changedSince({ resumed }: Progress): Fault {
  return {
    reason: `its first ${resumed?.rows} rows were committed before, and have changed since; set \`changedFiles\` to replace, or delete those rows and use --reload`,
  };
}
