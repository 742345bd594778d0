import { BufferBuilder } from '../buffer/builder.ts';
import { type RowBuffer, sizeOfRows } from '../buffer/column.ts';
import { takeRows } from '../buffer/select.ts';
import { WIDTH } from '../buffer/types.ts';
import { BufferFile } from './buffer-file.ts';
import { BUFFER_BYTES, pause, rowSizes } from './holding.ts';
import { KeyOrder, ORDER_BYTES } from './key-order.ts';
import { keysOf } from './keys.ts';
import { Merge, type Ordering } from './merge.ts';
import type { Room } from './step.ts';

/** Rows in order, in the temporary file. */
interface Run {
  readonly positions: number[];
  /** The bytes of its largest buffer. */
  largest: number;
}

/** A merge holds a buffer of each run and its keys. With buffers this much smaller than the room, about 100 fit. */
const BUFFERS_IN_ROOM = 256;
/** A column with fewer bytes than this costs more to set up than to read. */
const WORTHWHILE_BYTES = 8192;
/** Offsets have 31 bits, and keys may be larger than their values. */
const MOST_HELD_BYTES = 2 ** 29;

/** Sorts any number of rows, keeping the order of equal ones. It writes a sorted run whenever the room is full. */
export class Sorter {
  readonly #ordering: Ordering;
  readonly #room: Room;
  readonly #spilledBytes: number;
  #file: BufferFile;
  #runs: Run[] = [];
  #held: BufferBuilder;
  #order = new KeyOrder();
  #bytes = 0;

  constructor(ordering: Ordering, room: Room) {
    this.#ordering = ordering;
    this.#room = room;
    const worthwhile = Math.min(room.bytes / 8, WORTHWHILE_BYTES * ordering.fields.length);
    this.#spilledBytes = Math.min(BUFFER_BYTES, Math.max(room.bytes / BUFFERS_IN_ROOM, worthwhile));
    this.#file = new BufferFile(ordering.fields);
    this.#held = new BufferBuilder(ordering.fields);
  }

  /** The buffer stays the caller's. */
  async add(buffer: RowBuffer): Promise<void> {
    const costs = this.#costs(buffer);
    const most = Math.min(this.#room.bytes, MOST_HELD_BYTES);
    for (let from = 0, to = 0; from < buffer.rows; from = to) {
      let bytes = this.#bytes;
      do bytes += costs[to++];
      while (to < buffer.rows && bytes < most);
      this.#held.append(buffer, from, to);
      this.#bytes = bytes;
      if (bytes >= most) await this.#spill();
    }
    await pause(this.#room);
  }

  /** Called once, after the last `add`. No buffer is empty. */
  async *buffers(): AsyncGenerator<RowBuffer> {
    if (this.#runs.length === 0) yield* this.#sortHeld(BUFFER_BYTES);
    else if (this.#held.rows > 0) await this.#spill();
    this.#release();
    if (this.#runs.length === 0) return;
    for (let batches = this.#batches(); batches.length > 1; batches = this.#batches()) {
      const old = this.#file;
      this.#file = new BufferFile(this.#ordering.fields);
      this.#runs = [];
      try {
        for (const batch of batches) await this.#write(this.#merge(old, batch, this.#spilledBytes));
      } finally {
        old.close();
      }
    }
    yield* this.#merge(this.#file, this.#runs, BUFFER_BYTES);
    this.close();
  }

  close(): void {
    this.#release();
    this.#file.close();
  }

  #release(): void {
    this.#held = new BufferBuilder([]);
    this.#order = new KeyOrder();
  }

  /** What each row takes while it is sorted: its values, its key and its place in the order. */
  #costs(buffer: RowBuffer): Int32Array {
    const { fields, parts } = this.#ordering;
    const columns = [...buffer.columns.slice(0, fields.length), ...parts.map(({ place }) => buffer.columns[place])];
    const costs = rowSizes({ rows: buffer.rows, columns }, [...fields, ...parts]);
    const more = ORDER_BYTES + 8 + parts.filter(({ type }) => WIDTH[type.kind] > 0).length;
    for (let row = 0; row < costs.length; row++) costs[row] += more;
    return costs;
  }

  async #spill(): Promise<void> {
    await this.#write(this.#sortHeld(this.#spilledBytes));
    this.#held.rows = 0;
    this.#bytes = 0;
  }

  async #write(buffers: AsyncIterable<RowBuffer>): Promise<void> {
    const run: Run = { positions: [], largest: 0 };
    for await (const buffer of buffers) {
      run.positions.push(this.#file.write(buffer));
      run.largest = Math.max(run.largest, sizeOfRows(buffer, this.#ordering.fields));
    }
    this.#runs.push(run);
  }

  async *#sortHeld(bytes: number): AsyncGenerator<RowBuffer> {
    const { fields, parts, distinct } = this.#ordering;
    const held = this.#held;
    const order = this.#order.sort(keysOf(held, parts), held.rows, distinct);
    const sizes = rowSizes(held, fields);
    for (let from = 0; from < order.length; ) {
      const to = endOfBuffer(order, sizes, from, bytes);
      await pause(this.#room);
      yield takeRows(held, fields, order.subarray(from, to));
      from = to;
    }
  }

  /** Neighbouring runs that the room lets one merge read, and never fewer than two while there are more. */
  #batches(): Run[][] {
    const batches: Run[][] = [[]];
    let bytes = 0;
    for (const run of this.#runs) {
      bytes += 2 * run.largest;
      if (bytes > this.#room.bytes && batches[batches.length - 1].length >= 2) {
        batches.push([]);
        bytes = 2 * run.largest;
      }
      batches[batches.length - 1].push(run);
    }
    return batches;
  }

  async *#merge(file: BufferFile, runs: readonly Run[], bytes: number): AsyncGenerator<RowBuffer> {
    const readers = runs.map(function* ({ positions }) {
      for (const position of positions) yield file.read(position);
    });
    for (const merge = new Merge(readers, this.#ordering); !merge.ended; ) {
      await pause(this.#room);
      const buffer = merge.next(bytes);
      if (buffer.rows > 0) yield buffer;
    }
  }
}

/** The rows of `buffers` in order. It reads them all before it gives any. */
export async function* inOrder(
  buffers: AsyncIterable<RowBuffer>,
  ordering: Ordering,
  room: Room,
): AsyncGenerator<RowBuffer> {
  const sorter = new Sorter(ordering, room);
  try {
    for await (const buffer of buffers) await sorter.add(buffer);
    yield* sorter.buffers();
  } finally {
    sorter.close();
  }
}

function endOfBuffer(order: Int32Array, sizes: Int32Array, from: number, bytes: number): number {
  let to = from;
  for (let size = 0; to < order.length && size < bytes; ) size += sizes[order[to++]];
  return to;
}
