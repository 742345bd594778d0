import type { RowBuffer } from '../buffer/column.ts';
import type { Batch, Batches } from '../engine/tree.ts';
import type { Spool } from '../transforms/spool.ts';

/**
 * Hands each output of a tree its batches. The tree starts when any output is first read, and goes at the pace of the
 * slowest that is being read.
 *
 * A union or a join reads one input to its end before it starts on the next, so an output that is not being read yet
 * keeps its rows in a spool. One that is being read waits only for what lies after it, and so nothing can deadlock.
 */
export class FanOut {
  readonly #batches: () => AsyncIterable<Batches>;
  readonly #channels: readonly Channel[];
  readonly #signal: AbortSignal;
  #pumping: Promise<void> | undefined;

  /** An output with no spool is one that is read from the start. */
  constructor(batches: () => AsyncIterable<Batches>, spools: readonly (Spool | undefined)[], signal: AbortSignal) {
    this.#batches = batches;
    this.#channels = spools.map((spool) => new Channel(spool));
    this.#signal = signal;
    signal.addEventListener('abort', () => this.#end({ error: signal.reason }));
  }

  async *read(output: number): AsyncIterable<Batch> {
    this.#signal.throwIfAborted();
    if (this.#channels.length === 1) {
      for await (const [batch] of this.#batches()) if (batch) yield batch;
      return;
    }
    this.#pumping ??= this.#pump();
    yield* this.#channels[output].read();
  }

  /** Waits until the tree has stopped, which it does at its end or at the signal. The spools are the caller's to close. */
  async close(): Promise<void> {
    await this.#pumping;
  }

  async #pump(): Promise<void> {
    try {
      for await (const batches of this.#batches())
        await Promise.all(batches.map((batch, output) => batch && this.#channels[output].push(batch)));
      this.#end({});
    } catch (error) {
      this.#end({ error });
    }
  }

  #end(ending: Ending): void {
    for (const channel of this.#channels) channel.end(ending);
  }
}

interface Ending {
  readonly error?: unknown;
}

/** Hands batches from one writer to one reader, one at a time. */
class Channel {
  readonly #spool: Spool | undefined;
  #isRead = false;
  #offer: { readonly batch: Batch; taken(): void } | undefined;
  #wake: (() => void) | undefined;
  #ending: Ending | undefined;

  constructor(spool: Spool | undefined) {
    this.#spool = spool;
  }

  async push(batch: Batch): Promise<void> {
    if (this.#ending) return;
    if (this.#spool && !this.#isRead) return this.#spool.add(batch as RowBuffer);
    return new Promise((taken) => {
      this.#offer = { batch, taken };
      this.#wake?.();
    });
  }

  end(ending: Ending): void {
    this.#ending ??= ending;
    this.#offer?.taken();
    this.#wake?.();
  }

  async *read(): AsyncIterable<Batch> {
    this.#isRead = true;
    try {
      yield* this.#spool?.buffers() ?? [];
      this.#spool?.close();
      for (;;) {
        if (this.#ending && 'error' in this.#ending) throw this.#ending.error;
        const offer = this.#offer;
        this.#offer = undefined;
        offer?.taken();
        if (offer) yield offer.batch;
        else if (this.#ending) return;
        else
          await new Promise<void>((wake) => {
            this.#wake = wake;
          });
      }
    } finally {
      this.end({});
    }
  }
}
