import { memoryOf, type RowBuffer } from '../buffer/column.ts';
import type { Encoder, EncoderSpec } from '../buffer/encoder.ts';
import type { Converter } from './converter.ts';
import { encodeBlock, loadEncoder } from './encoders.ts';
import { SegmentReader } from './segment-reader.ts';
import { readWithSteps } from './step-reader.ts';
import type { Block, Converted, Segment, SegmentResult, Tree, TypedSegment } from './tree.ts';
import { isStraight } from './tree.ts';

/** `setup` is sent with a thread's first request of that `id` only. `spares` are memory to encode into. */
export type WorkRequest =
  | { readonly id: number; readonly setup?: Tree; readonly segment: Segment; readonly spares: Uint8Array[] }
  | { readonly id: number; readonly setup?: Tree; readonly typed: TypedSegment; readonly spares: Uint8Array[] }
  | { readonly id: number; readonly setup?: EncoderSpec; readonly rows: RowBuffer; readonly spares: Uint8Array[] };

export type Reply = SegmentResult | Converted | Block;

/** With the milliseconds that it took. */
export type Timed<T> = T & { readonly ms: number };

/** Runs requests, on a worker thread or on the main one. They must be given one at a time. */
export class Runner {
  readonly #readers = new Map<number, SegmentReader>();
  readonly #converters = new Map<number, Converter>();
  readonly #encoders = new Map<number, Encoder>();

  async run(request: WorkRequest): Promise<Timed<Reply>> {
    const start = performance.now();
    return Object.assign(await this.#run(request), { ms: performance.now() - start });
  }

  async #run(request: WorkRequest): Promise<Reply> {
    if ('segment' in request || 'typed' in request) {
      const tree = request.setup;
      const converts = tree && (tree.from || !isStraight(tree));
      if (converts) this.#converters.set(request.id, await (await import('./converter.ts')).Converter.open(tree));
      if ('typed' in request) return known(this.#converters, request.id).run(request.typed, request.spares);
      const encoder = converts ? undefined : tree?.outputs[0]?.encoder;
      if (tree) this.#readers.set(request.id, new SegmentReader(tree, encoder && (await loadEncoder(encoder))));
      const [reader, converter] = [known(this.#readers, request.id), this.#converters.get(request.id)];
      return converter
        ? readWithSteps(reader, converter, request.segment, request.spares)
        : reader.read(request.segment, request.spares[0]);
    }
    if (request.setup) this.#encoders.set(request.id, await loadEncoder(request.setup));
    return encodeBlock(known(this.#encoders, request.id), request.rows, request.spares[0]);
  }

  forget(id: number): void {
    this.#readers.delete(id);
    this.#converters.delete(id);
    this.#encoders.delete(id);
  }
}

function known<T>(setups: Map<number, T>, id: number): T {
  const setup = setups.get(id);
  if (!setup) throw new Error(`request ${id} was not set up`);
  return setup;
}

/** The memory that moves between threads with a request or its result. */
export function movedWith(message: WorkRequest | Reply): ArrayBuffer[] {
  const batches = 'batches' in message ? message.batches.filter((batch) => batch !== undefined) : [];
  const arrays = [
    ...('segment' in message ? [message.segment.memory] : []),
    ...('spares' in message ? message.spares : []),
    ...[message, ...batches].flatMap((each) => ('memory' in each ? [each.memory] : [])),
  ];
  const rows = 'typed' in message ? message.typed.buffer : 'spares' in message && 'rows' in message && message.rows;
  const buffers = [...(rows ? [rows] : []), ...batches.filter((batch) => 'columns' in batch)];
  const memory = [...arrays.map((array) => array.buffer), ...buffers.flatMap(memoryOf)];
  return [...new Set(memory)].filter((each): each is ArrayBuffer => each instanceof ArrayBuffer && each.byteLength > 0);
}
