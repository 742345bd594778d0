import { availableParallelism } from 'node:os';
import { DATABASES } from '../databases/index.ts';
import { Budget } from '../engine/budget.ts';
import type { Sizes } from '../engine/cutter.ts';
import type { Flow } from '../engine/flow.ts';
import { Meter } from '../engine/meter.ts';
import type { Resources } from '../engine/pass.ts';
import { Pool } from '../engine/pool.ts';
import { FIRST_BYTES, Sizer } from '../engine/sizer.ts';
import { TransientError } from '../errors.ts';
import type { Pipeline } from '../pipeline/model.ts';
import type { Target as TargetOptions } from '../pipeline/settings.ts';
import type { Narrowing } from '../sources/files/list.ts';
import type { SourceAccess } from '../sources/table/access.ts';
import { storageKindOf, storeOf } from '../storage/index.ts';
import type { RunOptions, Summary } from '../summary/summary.ts';
import type { Target } from '../targets/target.ts';
import type { ItemReader } from './flow.ts';
import { coresOf, type Limits } from './limits.ts';
import type { Plan } from './model.ts';

const HOLD_BYTES = 48 << 20;
const MEMORY_BYTES = 64 << 20;
/** Below this, starting threads takes longer than the work. */
const THREADS_FROM_BYTES = 4 << 20;
/** More than this many would only wait for the one thread that writes. */
const MOST_WORKERS = 8;

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 3000;
const LEAST_TRIES = 4;
const NEW_OUTAGE_MS = 60_000;
const MOST_OUTAGES = 5;

export interface ContextOptions extends RunOptions {
  /** Nothing is created or changed. */
  readonly lookOnly?: boolean;
  /** Given where each step runs in a function of its own. */
  readonly limits?: Limits;
  readonly narrowing?: Narrowing;
  /** Keeps what a whole flow counted before it publishes, and returns what the first attempt kept. */
  readonly keepCounts?: (counted: Summary['counted']) => Promise<Summary['counted']>;
  /** Gives the rows of a branch, in place of a source. */
  readonly feed?: (plan: Plan, files: readonly number[], flow: Flow) => ItemReader;
  /** Overrides where input is cut. No result depends on it. */
  readonly sizes?: Partial<Sizes>;
}

/** What plan, load and commit need of the process that they run in. */
export class Context implements Resources {
  readonly pipeline: Pipeline;
  readonly options: ContextOptions;
  readonly pool: Pool;
  readonly budget: Budget;
  readonly sizes: Sizes;
  meter: Meter;
  readonly signal: AbortSignal | undefined;
  #renewedAt = 0;
  #cores: number | undefined;
  #targets: Promise<Target[]> | undefined;
  #source: Promise<SourceAccess> | undefined;
  readonly #ownsPool: boolean;
  readonly #kept: Map<object, Promise<unknown>>;

  constructor(pipeline: Pipeline, options: ContextOptions = {}, shared?: Context) {
    this.pipeline = pipeline;
    this.options = options;
    this.pool = shared?.pool ?? new Pool();
    this.#ownsPool = !shared;
    this.#kept = shared ? shared.#kept : new Map();
    this.budget =
      shared?.budget ??
      new Budget(pipeline.memory ?? Math.min(MEMORY_BYTES, (options.limits?.memoryBytes ?? Infinity) / 16));
    this.meter = shared?.meter ?? new Meter();
    const fixed = Math.min(FIRST_BYTES, Math.ceil(this.budget.limit / 8));
    const adapted = (): number | undefined => this.meter.sizer?.bytes;
    this.sizes = {
      get pieceBytes(): number {
        return options.sizes?.pieceBytes ?? adapted() ?? fixed;
      },
      holdBytes: options.sizes?.holdBytes ?? HOLD_BYTES,
    };
    this.signal = options.signal;
    this.signal?.addEventListener('abort', this.#interrupt);
  }

  /** A context with connections of its own, which shares this one's threads and memory. */
  fork(pipeline: Pipeline, stop?: AbortSignal, options: ContextOptions = {}): Context {
    const signal = AbortSignal.any([this.signal, stop].filter((each) => each !== undefined));
    return new Context(pipeline, { ...this.options, ...options, signal }, this);
  }

  /** Starts the statistics of a work item. Its buffers size themselves, unless the user has set a limit. */
  measure(): Meter {
    const { maxRows, maxBytes } = this.pipeline.buffer;
    this.meter = new Meter(maxRows === undefined && maxBytes === undefined ? new Sizer(this.budget.limit) : undefined);
    return this.meter;
  }

  /** What is made for a key once, for this context and its forks. What fails is made again. */
  once<T>(key: object, make: () => Promise<T>): Promise<T> {
    const made = this.#kept.get(key) ?? make();
    this.#kept.set(key, made);
    made.catch(() => this.#kept.delete(key));
    return made as Promise<T>;
  }

  /** Does the work, and closes the context. */
  use<T>(work: (context: Context) => Promise<T>): Promise<T> {
    return work(this).finally(() => this.close());
  }

  /** For a pipeline that reads a database. */
  source(): Promise<SourceAccess> {
    const { source, stallSeconds } = this.pipeline;
    const { database } = source;
    if (!database) throw new Error('the source is not a database');
    this.#source ??= import('../sources/table/access.ts').then(({ SourceAccess }) =>
      SourceAccess.open(database, stallSeconds),
    );
    return this.#source;
  }

  workersFor(bytes: number): number {
    if (this.pipeline.workers !== undefined || bytes < THREADS_FROM_BYTES) return this.pipeline.workers ?? 0;
    this.#cores ??= Math.min(availableParallelism(), MOST_WORKERS, coresOf(this.options.limits));
    // The main thread decodes what a database sends, and needs a core for that.
    return this.pipeline.source.database ? this.#cores - 1 : this.#cores;
  }

  targets(): Promise<Target[]> {
    this.#targets ??= Promise.all(this.pipeline.targets.map((target) => this.#open(target)));
    return this.#targets;
  }

  /** Does the work, and again after a growing wait for as long as it fails for a reason that may pass. */
  async retrying<T>(work: () => Promise<T>): Promise<T> {
    let since: number | undefined;
    let outages = 0;
    for (let wait = FIRST_WAIT_MS, tries = 1; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS), tries++) {
      const started = Date.now();
      try {
        this.signal?.throwIfAborted();
        return await work();
      } catch (error) {
        this.signal?.throwIfAborted();
        if (!(error instanceof TransientError)) throw error;
        // Work that had gone well for long has met a new outage, and is not charged with the last.
        if (since === undefined || (Date.now() - started > NEW_OUTAGE_MS && outages < MOST_OUTAGES)) {
          [since, wait] = [Date.now(), FIRST_WAIT_MS];
          outages++;
        }
        if (tries >= LEAST_TRIES && Date.now() - since > error.patienceSeconds * 1000) throw error;
        this.options.onRetry?.(error.message);
        await this.disconnect();
        await sleep(wait * (0.5 + Math.random()), this.signal);
      }
    }
  }

  /** Keeps a run's lease from running out while the work goes on. */
  async underLease<T>(plan: Plan, work: () => Promise<T>): Promise<T> {
    const targets = await this.targets();
    const period = Math.min((this.pipeline.leaseSeconds * 1000) / 4, 2 ** 30);
    // If this fails, the lease runs out, and that is what is reported.
    const renew = (): Promise<unknown> => Promise.allSettled(targets.map((target) => target.renew(plan)));
    if (Date.now() - Math.max(plan.startedAt, this.#renewedAt) > period) {
      this.#renewedAt = Date.now();
      await renew();
    }
    const timer = setInterval(renew, period).unref();
    return work().finally(() => clearInterval(timer));
  }

  /** Drops all connections, which rolls back what they were doing. They are made again when next needed. */
  async disconnect(): Promise<void> {
    const targets = (await this.#targets?.catch(() => [])) ?? [];
    const source = await this.#source?.catch(() => undefined);
    await Promise.all([source?.disconnect(), ...targets.map((target) => target.close())]);
  }

  async close(): Promise<void> {
    this.signal?.removeEventListener('abort', this.#interrupt);
    const source = await this.#source?.catch(() => undefined);
    await Promise.all([this.#ownsPool && this.pool.close(), this.disconnect(), source?.close()]);
  }

  readonly #interrupt = (): void => void this.disconnect();

  async #open(target: TargetOptions): Promise<Target> {
    const { pipeline } = this;
    const { lookOnly = false } = this.options;
    if (target.kind === 'stdout') return new (await import('../targets/stdout.ts')).Stdout();
    if (target.kind !== 'database') {
      const format = new (await import('../targets/file-format.ts')).FileFormat(target, pipeline.targets);
      if (target.kind === 'folder')
        return new (await import('../targets/folder.ts')).Folder(format, pipeline, await storeOf(target.path));
      if (!storageKindOf(target.path).onDisk)
        return new (await import('../targets/object.ts')).SingleObject(
          format,
          lookOnly ? 'replace' : pipeline.mode,
          await storeOf(target.path),
        );
      return new (await import('../targets/file.ts')).SingleFile(
        format,
        lookOnly ? 'replace' : pipeline.mode,
        pipeline.leaseSeconds,
      );
    }
    const [{ database }, { TableAccess }, { DatabaseTable }] = await Promise.all([
      DATABASES[target.database].database(),
      import('../targets/table/access.ts'),
      import('../targets/table/index.ts'),
    ]);
    return new DatabaseTable(new TableAccess(database, target, pipeline, lookOnly));
  }
}

async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  const { setTimeout } = await import('node:timers/promises');
  await setTimeout(ms, undefined, { signal }).catch(() => {});
}
