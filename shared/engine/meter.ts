import { highestByName } from './report.ts';
import type { Observation, Sizer } from './sizer.ts';
import type { CloseReason, Sample, Statistics } from './statistics.ts';
import type { Batch, Block } from './tree.ts';

const FIRST_SAMPLE_MS = 20;
const MOST_SAMPLES = 128;
export const MOST_LARGEST = 200;

/** How a buffer came to be. Times are milliseconds. */
export interface Filling extends Pick<Observation, 'asked' | 'bytes' | 'fillMs'> {
  readonly reason: CloseReason;
  /** The work on it, shared out over the threads. */
  readonly workMs: number;
}

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

/** Gathers the statistics of one work item. It is told of whole buffers only, never of rows. */
export class Meter {
  readonly sizer: Sizer | undefined;
  readonly fillings = new WeakMap<Batch, Filling>();
  readonly #startedAt = Date.now();
  readonly #start = performance.now();
  /** Milliseconds. `flow` is the time in which stages were running at all, and `dry` that in which they waited for the source. */
  readonly #ms = { read: 0, work: 0, write: 0, flow: 0, dry: 0 };
  readonly #closed = { rows: 0, bytes: 0, wait: 0, large: 0, end: 0 };
  readonly #large = { count: 0, bytes: 0, largest: [] as Mutable<Statistics['largeValues']['largest']>[number][] };
  readonly #commits: number[] = [];
  #rowsAfter: Record<string, number> = {};
  #referenceRows: Record<string, number> | undefined;
  #samples: Mutable<Sample>[] = [];
  #sampleMs = FIRST_SAMPLE_MS;
  #firstRowMs: number | undefined;
  #lastReason: CloseReason | undefined;
  #rows = 0;

  constructor(sizer?: Sizer) {
    this.sizer = sizer;
  }

  /** A stage has been busy until now. `dry` is how much of that the threads had nothing to do. */
  busy(stage: 'read' | 'work' | 'write', ms: number, dry = 0): void {
    this.#ms[stage] += ms;
    this.#ms.dry += dry;
    // A long wait is spread over the samples that it spans, so that a stall shows where it was.
    const now = this.#now();
    this.#sample(now);
    for (let index = this.#samples.length - 1, left = ms; index >= 0 && left > 0; index--) {
      const share = index === 0 ? left : Math.min(left, Math.min(this.#sampleMs, now - index * this.#sampleMs));
      this.#samples[index][stage] += share / 1000;
      left -= share;
    }
  }

  /** Times work that is not of one buffer, such as a target's last steps before its commit. */
  async timing<T>(stage: 'write' | undefined, work: () => Promise<T>): Promise<T> {
    const start = performance.now();
    try {
      return await work();
    } finally {
      this.#ms.flow += performance.now() - start;
      if (stage) this.busy(stage, performance.now() - start);
    }
  }

  /** Returns a function that tells how much of the time from now on no stage has been said to be busy. */
  unaccounted(): () => number {
    const idle = (): number => performance.now() - this.#ms.read - this.#ms.work;
    const start = idle();
    return () => Math.max(0, idle() - start);
  }

  /** A buffer is on its way to a target. Only the next shows whether a short one was cut by a large value. */
  dealt(reason: CloseReason): void {
    const last = this.#lastReason;
    if (last) this.#closed[last === 'wait' && reason === 'large' ? 'large' : last]++;
    this.#lastReason = reason;
  }

  /** No more buffers come. */
  ended(): void {
    const last = this.#lastReason;
    if (last) this.#closed[last === 'wait' ? 'end' : last]++;
    this.#lastReason = undefined;
  }

  /** One of `outputs` targets has taken a block, which took it `ms`. */
  written({ rows, length, large = [] }: Block, filling: Filling | undefined, ms: number, outputs: number): void {
    this.busy('write', ms / outputs);
    this.#firstRowMs ??= this.#now();
    const sample = this.#samples[this.#samples.length - 1];
    sample.rows += rows;
    sample.bytes += length;
    sample.buffers++;
    for (const { row, bytes } of large) {
      this.#large.count++;
      this.#large.bytes += bytes;
      this.#large.largest.push({ item: 0, row: this.#rows + row + 1, bytes });
    }
    if (this.#large.largest.length > 2 * MOST_LARGEST) this.#large.largest = largestOf(this.#large.largest);
    this.#rows += rows;
    if (filling) this.sizer?.observe({ ...filling, rows, drainMs: Math.max(ms / outputs, filling.workMs) });
  }

  gave(rows: Readonly<Record<string, number>> = {}): void {
    for (const [label, count] of Object.entries(rows)) this.#rowsAfter[label] = (this.#rowsAfter[label] ?? 0) + count;
  }

  /** A lookup searches this many rows, however often the input is read. */
  referred(label: string, rows: number): void {
    this.#referenceRows = { ...this.#referenceRows, [label]: rows };
  }

  committed(rows: number): void {
    this.#commits.push(rows);
  }

  /** Does work whose steps see rows that they have seen before, so that the higher of the two counts stands. */
  async overlapping<T>(work: () => Promise<T>): Promise<T> {
    const before = this.#rowsAfter;
    this.#rowsAfter = {};
    return work().finally(() => {
      this.#rowsAfter = highestByName([before, this.#rowsAfter]);
    });
  }

  /** The input is read again. The time so far counts, and its rows do not. */
  again(): void {
    this.#rowsAfter = {};
    this.#rows = 0;
    Object.assign(this.#large, { count: 0, bytes: 0, largest: [] });
    for (const reason of Object.keys(this.#closed)) this.#closed[reason as CloseReason] = 0;
  }

  get statistics(): Statistics {
    const now = this.#now();
    this.#sample(now);
    const { read, work, write, flow, dry } = this.#ms;
    const idle = (busy: number): number => Math.max(0, flow - busy) / 1000;
    const starved = Math.min(dry / 1000, idle(work));
    const commits = this.#commits;
    const samples = this.#samples.map((sample, index) => ({
      ...sample,
      until: Math.min(now, (index + 1) * this.#sampleMs) / 1000,
    }));
    return {
      startedAt: this.#startedAt,
      stages: {
        read: { busy: read / 1000, starved: 0, held: idle(read) },
        work: { busy: work / 1000, starved, held: idle(work) - starved },
        write: { busy: write / 1000, starved: idle(write), held: 0 },
      },
      planSeconds: 0,
      publishSeconds: 0,
      firstRowSeconds: this.#firstRowMs === undefined ? undefined : this.#firstRowMs / 1000,
      closed: this.#closed,
      largeValues: { ...this.#large, largest: largestOf(this.#large.largest) },
      commits: commitsOf(commits),
      peakMemory: process.resourceUsage().maxRSS * 1024,
      rowsAfter: this.#rowsAfter,
      referenceRows: this.#referenceRows,
      items: [
        { item: 0, startedAt: this.#startedAt, seconds: now / 1000, rows: this.#rows, samples: samples.map(rounded) },
      ],
      bottleneck: '',
    };
  }

  #now(): number {
    return performance.now() - this.#start;
  }

  /** Makes the last sample the one that holds this moment. */
  #sample(now: number): void {
    while (now >= MOST_SAMPLES * this.#sampleMs) {
      this.#samples = joinSamples(this.#samples, 2);
      this.#sampleMs *= 2;
    }
    while (this.#samples.length * this.#sampleMs <= now)
      this.#samples.push({ until: 0, rows: 0, bytes: 0, buffers: 0, read: 0, work: 0, write: 0 });
  }
}

export function commitsOf(sizes: readonly number[]): Statistics['commits'] {
  return {
    count: sizes.length,
    rows: sizes.reduce((sum, rows) => sum + rows, 0),
    least: sizes.reduce((least, rows) => Math.min(least, rows), sizes[0] ?? 0),
    most: sizes.reduce((most, rows) => Math.max(most, rows), 0),
  };
}

/** In the order of their rows. */
export function largestOf<T extends { item: number; row: number; bytes: number }>(values: readonly T[]): T[] {
  const largest = values.toSorted((a, b) => b.bytes - a.bytes).slice(0, MOST_LARGEST);
  return largest.sort((a, b) => a.item - b.item || a.row - b.row);
}

/** Makes one sample of every `count`. */
export function joinSamples(samples: readonly Sample[], count: number): Mutable<Sample>[] {
  const joined: Mutable<Sample>[] = [];
  for (const [index, sample] of samples.entries()) {
    const last = joined[Math.floor(index / count)];
    if (!last) joined.push({ ...sample });
    else
      for (const key of Object.keys(last) as (keyof Sample)[])
        last[key] = key === 'until' ? sample.until : last[key] + sample[key];
  }
  return joined;
}

/** To a tenth of a millisecond, which keeps results short. */
function rounded(sample: Sample): Sample {
  return Object.fromEntries(
    Object.entries(sample).map(([key, value]) => [key, Math.round(value * 1e4) / 1e4]),
  ) as unknown as Sample;
}

/** Why a batch of a source, which should have had `asked` bytes, has these. */
export function reasonFor(asked: number, bytes: number, rows: number, short: CloseReason): CloseReason {
  if (bytes > 2 * asked && rows < 8) return 'large';
  return 2 * bytes < asked ? short : 'bytes';
}
