import { sizeOfRows } from '../buffer/column.ts';
import type { EncoderSpec } from '../buffer/encoder.ts';
import type { Policy } from '../pipeline/settings.ts';
import type { Resources } from './runtime.ts';
import type { Batch } from './tree.ts';

/** Where encoded rows go. */
export interface Output {
  readonly encoder: EncoderSpec;
  /**
   * Called with one block at a time, in order. The bytes are overwritten once the promise settles. Taking long holds
   * the source back; an error ends the flow.
   */
  write(bytes: Uint8Array, rows: number): Promise<void>;
}

interface Lane {
  readonly output: Output;
  /** Buffers being encoded, waiting or being written. */
  queued: number;
  written: Promise<void>;
  rows: number;
}

/** With `least-busy`, an output with this many buffers gets no more, since they would only wait for it. */
const BUSY = 3;

/** Deals whole buffers to outputs, and has them encoded on the way. */
export class Distributor {
  buffers = 0;
  readonly #lanes: Lane[];
  readonly #policy: Policy;
  readonly #resources: Resources;
  #turn = 0;
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(outputs: readonly Output[], policy: Policy, resources: Resources) {
    this.#lanes = outputs.map((output) => ({ output, queued: 0, written: Promise.resolve(), rows: 0 }));
    this.#policy = policy;
    this.#resources = resources;
  }

  /** The rows dealt to each output. */
  get rows(): number[] {
    return this.#lanes.map((lane) => lane.rows);
  }

  /**
   * Gives a buffer to the output at `place`, or else to the one that the policy chooses. Resolves to that place when the
   * buffer is on its way, which may have to wait for earlier ones to be written.
   */
  async deal(batch: Batch, place?: number): Promise<number> {
    const { pool, budget, meter } = this.#resources;
    const filling = meter?.fillings.get(batch);
    meter?.dealt(filling?.reason ?? 'bytes');
    let lane = this.#choose(place);
    while (!lane && !this.#failure) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      lane = this.#choose(place);
    }
    if (!lane || this.#failure) throw this.#failure?.error;
    const chosen = lane;
    const { output } = chosen;
    const cost = 'memory' in batch ? batch.length : 2 * sizeOfRows(batch, output.encoder.fields, 0, batch.rows);
    this.#turn = (this.#lanes.indexOf(chosen) + 1) % this.#lanes.length;
    this.buffers++;
    chosen.rows += batch.rows;
    chosen.queued++;
    budget.take(cost);
    const encoded = 'memory' in batch ? batch : pool.encode(output.encoder, batch);
    chosen.written = chosen.written.then(async () => {
      try {
        const block = await encoded;
        const start = performance.now();
        if ('ms' in block && typeof block.ms === 'number') meter?.busy('work', pool.share(block.ms));
        if (!this.#failure) await output.write(block.memory.subarray(0, block.length), block.rows);
        if (!this.#failure) meter?.written(block, filling, performance.now() - start, this.#lanes.length);
        pool.blocks.give(block.memory);
      } catch (error) {
        this.#failure ??= { error };
      }
      chosen.queued--;
      budget.give(cost);
      this.#wake?.();
    });
    return this.#lanes.indexOf(chosen);
  }

  /** Waits until all that was dealt is written. */
  async drain(): Promise<void> {
    this.#resources.meter?.ended();
    await Promise.all(this.#lanes.map((lane) => lane.written));
    for (const { output } of this.#lanes) this.#resources.pool.forget(output.encoder);
    if (this.#failure) throw this.#failure.error;
  }

  /** Drops what is not yet being written. */
  abandon(): void {
    this.#failure ??= { error: undefined };
  }

  #choose(place: number | undefined): Lane | undefined {
    const lanes = this.#lanes;
    const { pool, budget } = this.#resources;
    let lane = lanes[place ?? this.#turn];
    if (place !== undefined || this.#policy === 'round-robin') {
      const mustWait = budget.spent && lanes.some(({ queued }) => queued > 0);
      return !mustWait && lane.queued < BUSY + pool.size ? lane : undefined;
    }
    for (let step = 1; step < lanes.length; step++) {
      const other = lanes[(this.#turn + step) % lanes.length];
      if (other.queued < lane.queued) lane = other;
    }
    // An idle output is served even when a slow one holds the whole budget.
    return lane.queued === 0 || (lane.queued < BUSY && !budget.spent) ? lane : undefined;
  }
}
