import { Refused } from '../databases/database.ts';
import { RunError } from '../errors.ts';
import { scan } from '../sources/files/scan.ts';
import { sampleRejects } from '../summary/reject-sample.ts';
import { appendRejects, assertSomeRowsLeft } from '../targets/rejects.ts';
import { trackingOf } from '../targets/table/staging.ts';
import { afterVerdict, type Declined, type Pending, type Read, Stale, type Writer } from '../targets/target.ts';
import type { Context } from './context.ts';
import { flowOf, fuse, type ItemReader, pour, Reader } from './flow.ts';
import { textOf } from './limits.ts';
import { emptyResult, type FileFault, followsInput, type Item, type ItemResult, type Plan, without } from './model.ts';

/**
 * Runs one item through the engine. Bad data is part of its result, and not an error. Running it again, or twice at
 * once, leaves its rows once.
 */
export async function load(context: Context, plan: Plan, item: Item): Promise<ItemResult> {
  const meter = context.measure();
  const started = performance.now();
  context.pool.grow(context.workersFor(textOf(plan.files, item)));
  const base = (): ItemResult => ({
    ...emptyResult(item),
    workers: context.pool.size,
    seconds: (performance.now() - started) / 1000,
  });
  const result = await context.underLease(plan, () =>
    context.retrying(() => new Attempts(context, plan, item, base).run()),
  );
  return { ...result, statistics: meter.statistics };
}

/** How an attempt ends if it does not commit. */
type Setback = 'again' | 'misfit' | 'nothing';

/** An attempt that cannot stand is rolled back whole, and the next leaves out the files that it found to be bad. */
class Attempts {
  readonly #context: Context;
  readonly #plan: Plan;
  readonly #item: Item;
  readonly #base: () => ItemResult;
  readonly #failures = new Map<number, FileFault>();
  readonly #lost = new Set<number>();
  readonly #changed = new Set<string>();
  #careful = false;

  constructor(context: Context, plan: Plan, item: Item, base: () => ItemResult) {
    this.#context = context;
    this.#plan = plan;
    this.#item = item;
    this.#base = base;
  }

  async run(): Promise<ItemResult> {
    const { files, scanOnly, range } = this.#item;
    const { commitRows } = this.#context.pipeline;
    let outcome: ItemResult | Setback = scanOnly || this.#plan.shape.needsScan ? 'misfit' : 'again';
    try {
      if (outcome === 'again' && (commitRows !== undefined || files.some((file) => this.#plan.files[file].resumes))) {
        const { loadInSteps } = await import('./load-in-steps.ts');
        const stepped = await loadInSteps(this.#context, this.#plan, this.#item);
        outcome = stepped ? { ...this.#base(), ...stepped } : 'misfit';
      }
      while (outcome === 'again') outcome = this.#remaining().length === 0 ? 'nothing' : await this.#attempt();
    } catch (error) {
      if (!(error instanceof Stale)) throw error;
      return { ...this.#result(), stale: true };
    }
    if (outcome !== 'misfit') return outcome === 'nothing' ? this.#result() : outcome;
    const { profiles, failures, reached } = await this.#context.meter.timing(undefined, () =>
      scan(this.#context, this.#plan, { files: this.#remaining(), range }),
    );
    if (commitRows === undefined) this.#note({ failures, lost: [] });
    return { ...this.#result(), wider: profiles, reached };
  }

  #result(): ItemResult {
    return { ...this.#base(), failures: [...this.#failures.values()], lost: [...this.#lost] };
  }

  #note({ failures, lost }: Declined): void {
    for (const failure of failures) if (!this.#failures.has(failure.file)) this.#failures.set(failure.file, failure);
    for (const file of lost) this.#lost.add(file);
  }

  /** The files still to load. Outside `append` there are none once one has failed. */
  #remaining(): number[] {
    if (this.#failures.size > 0 && this.#context.pipeline.mode !== 'append') return [];
    if (this.#plan.indivisible && this.#failures.size + this.#lost.size + this.#plan.lost.length > 0) return [];
    return without(this.#item.files, [...this.#failures.keys(), ...this.#lost]);
  }

  async #attempt(): Promise<ItemResult | Setback> {
    const targets = await this.#context.targets();
    const attempt = { plan: this.#plan, item: this.#item, files: this.#remaining(), careful: this.#careful };
    const writers: Writer[] = [];
    try {
      // All runs open their targets in one order, and so never wait for each other in a circle.
      for (const target of targets.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
        const opened = await target.open(attempt);
        if (!('outputs' in opened)) return this.#earlier(opened, targets.length);
        writers[targets.indexOf(target)] = opened;
        if (opened.declined) this.#note(opened.declined);
      }
      return this.#remaining().length === 0 ? 'nothing' : await this.#write(writers);
    } catch (error) {
      if (!(error instanceof Refused) || this.#careful) throw error;
      this.#careful = true;
      return 'again';
    } finally {
      await Promise.all(writers.map((writer) => writer.close()));
    }
  }

  /** The result of an earlier attempt stands, unless that may have committed to only some of the targets. */
  #earlier(result: ItemResult, targets: number): ItemResult {
    if (targets === 1) return result;
    throw new RunError(
      'the run was cut short between the commits of its targets; run it again to learn which files that concerns',
    );
  }

  async #write(writers: readonly Writer[]): Promise<ItemResult | Setback> {
    const [context, plan, item] = [this.#context, this.#plan, this.#item];
    const outputs = writers.flatMap((writer) => writer.outputs);
    const tracked = writers.some((writer) => writer.tracked);
    const flow = fuse(context, await flowOf(context, plan, tracked ? trackingOf(context.pipeline) : []), outputs);
    const reader: ItemReader =
      context.options.feed?.(plan, this.#remaining(), flow) ??
      (plan.read
        ? new (await import('../sources/table/reader.ts')).TableReader(context, plan.read, item, flow, this.#changed)
        : new Reader(context, plan, item, this.#remaining(), flow));
    const { meter } = context;
    meter.again();
    const { buffers, rows } = await meter.timing(undefined, () => pour(context, flow, reader.batches(), outputs));
    if (reader.misfit) return 'misfit';
    if (reader.again) return 'again';
    const faulty = [...reader.files].flatMap(([file, { fault, rows }]) => (fault ? [{ file, fault, rows }] : []));
    this.#note({ failures: faulty.map(({ file, fault }) => ({ file, fault })), lost: [] });
    const files = this.#remaining();
    if (files.length === 0) return 'nothing';
    // The evidence may hold rows of a bad file, which must not shape the table.
    if (faulty.length > 0 && followsInput(plan.shape)) return 'misfit';
    const canTakeBack = writers.length === 1 && tracked;
    if (!canTakeBack && faulty.some(({ file, rows }) => rows > 0 || plan.files[file].replaces !== undefined))
      return 'again';

    const rejects = files.flatMap(
      (file) => reader.files.get(file)?.rejects.map((reject) => ({ ...reject, file })) ?? [],
    );
    let read: Read = { files: files.map((file) => reader.result(file)), rejects };
    // A bulk load gives all its rows the same columns. Only staged rows can be written file by file.
    const uneven = read.files.some(({ rows, lacks }) => rows > 0 && lacks);
    if (uneven && !this.#careful && !writers.every((writer) => writer.tracked)) {
      this.#careful = true;
      return 'again';
    }
    const pendings: Pending[] = [];
    for (const writer of writers) {
      const sealed = await meter.timing('write', () => writer.seal(read));
      if (!('verdict' in sealed)) return this.#earlier(sealed, writers.length);
      pendings.push(sealed);
      this.#note(sealed.verdict);
    }
    if (this.#remaining().length === 0) return 'nothing';
    if (plan.shape.changes.length > 0 && pendings.some(({ verdict }) => verdict.failures.length > 0)) return 'misfit';
    if (this.#remaining().length < files.length && !canTakeBack) return 'again';
    for (const { verdict } of pendings) read = afterVerdict(read, verdict);

    let output = 0;
    const result: ItemResult = {
      ...this.#result(),
      loaded: read.files,
      rejects: item.staged ? read.rejects : [],
      rejected: item.staged ? undefined : sampleRejects(plan, read.rejects),
      reached: reader.reached(),
      written: writers.map((writer, index) => ({
        rows: writer.outputs.reduce((sum) => sum + rows[output++], 0),
        receipt: pendings[index].receipt,
      })),
      notices: pendings.flatMap(({ verdict }) => verdict.notices),
      buffers,
      commits: pendings.filter(({ publishes }) => publishes).length,
    };
    if (!item.staged) assertSomeRowsLeft(context.pipeline, plan, read);
    if (!item.staged) await appendRejects(context.pipeline, plan, read.rejects);
    context.signal?.throwIfAborted();
    for (const [index, pending] of pendings.entries()) {
      await meter.timing('write', () => pending.commit(result));
      if (pending.publishes)
        meter.committed(
          pendings.length === 1 ? read.files.reduce((sum, file) => sum + file.rows, 0) : result.written[index].rows,
        );
    }
    return result;
  }
}
