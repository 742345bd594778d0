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
export function openSorter(ordering: Ordering, room: Room) {
  const { fields, parts, distinct } = ordering;
  const worthwhile = Math.min(room.bytes / 8, WORTHWHILE_BYTES * fields.length);
  const spilledBytes = Math.min(BUFFER_BYTES, Math.max(room.bytes / BUFFERS_IN_ROOM, worthwhile));
  let file = new BufferFile(fields);
  let runs: Run[] = [];
  let held = new BufferBuilder(fields);
  let heldBytes = 0;
  let keyOrder = new KeyOrder();

  /** The buffer stays the caller's. */
  async function add(buffer: RowBuffer): Promise<void> {
    const costs = costsOf(buffer);
    const most = Math.min(room.bytes, MOST_HELD_BYTES);
    for (let from = 0, to = 0; from < buffer.rows; from = to) {
      let bytes = heldBytes;
      do bytes += costs[to++];
      while (to < buffer.rows && bytes < most);
      held.append(buffer, from, to);
      heldBytes = bytes;
      if (bytes >= most) await spill();
    }
    await pause(room);
  }

  /** Called once, after the last `add`. No buffer is empty. */
  async function* buffers(): AsyncGenerator<RowBuffer> {
    if (runs.length === 0) yield* sortHeld(BUFFER_BYTES);
    else if (held.rows > 0) await spill();
    release();
    if (runs.length === 0) return;
    for (let batches = batchesOfRuns(); batches.length > 1; batches = batchesOfRuns()) {
      const old = file;
      file = new BufferFile(fields);
      runs = [];
      try {
        for (const batch of batches) await write(merged(old, batch, spilledBytes));
      } finally {
        old.close();
      }
    }
    yield* merged(file, runs, BUFFER_BYTES);
    close();
  }

  function close(): void {
    release();
    file.close();
  }

  function release(): void {
    held = new BufferBuilder([]);
    keyOrder = new KeyOrder();
  }

  /** What each row takes while it is sorted: its values, its key and its place in the order. */
  function costsOf(buffer: RowBuffer): Int32Array {
    const columns = [...buffer.columns.slice(0, fields.length), ...parts.map(({ place }) => buffer.columns[place])];
    const costs = rowSizes({ rows: buffer.rows, columns }, [...fields, ...parts]);
    const more = ORDER_BYTES + 8 + parts.filter(({ type }) => WIDTH[type.kind] > 0).length;
    for (let row = 0; row < costs.length; row++) costs[row] += more;
    return costs;
  }

  async function spill(): Promise<void> {
    await write(sortHeld(spilledBytes));
    held.rows = 0;
    heldBytes = 0;
  }

  async function write(ordered: AsyncIterable<RowBuffer>): Promise<void> {
    const run: Run = { positions: [], largest: 0 };
    for await (const buffer of ordered) {
      run.positions.push(file.write(buffer));
      run.largest = Math.max(run.largest, sizeOfRows(buffer, fields));
    }
    runs.push(run);
  }

  async function* sortHeld(bytes: number): AsyncGenerator<RowBuffer> {
    const order = keyOrder.sort(keysOf(held, parts), held.rows, distinct);
    const sizes = rowSizes(held, fields);
    for (let from = 0; from < order.length; ) {
      const to = endOfBuffer(order, sizes, from, bytes);
      await pause(room);
      yield takeRows(held, fields, order.subarray(from, to));
      from = to;
    }
  }

  /** Neighbouring runs that the room lets one merge read, and never fewer than two while there are more. */
  function batchesOfRuns(): Run[][] {
    const batches: Run[][] = [[]];
    let bytes = 0;
    for (const run of runs) {
      bytes += 2 * run.largest;
      if (bytes > room.bytes && batches[batches.length - 1].length >= 2) {
        batches.push([]);
        bytes = 2 * run.largest;
      }
      batches[batches.length - 1].push(run);
    }
    return batches;
  }

  async function* merged(from: BufferFile, batch: readonly Run[], bytes: number): AsyncGenerator<RowBuffer> {
    const readers = batch.map(function* ({ positions }) {
      for (const position of positions) yield from.read(position);
    });
    for (const merge = new Merge(readers, ordering); !merge.ended; ) {
      await pause(room);
      const buffer = merge.next(bytes);
      if (buffer.rows > 0) yield buffer;
    }
  }

  return { add, buffers, close };
}

/** The rows of `buffers` in order. It reads them all before it gives any. */
export async function* inOrder(
  buffers: AsyncIterable<RowBuffer>,
  ordering: Ordering,
  room: Room,
): AsyncGenerator<RowBuffer> {
  const sorter = openSorter(ordering, room);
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
