import { RunError } from '../errors.ts';
import { type Column, copyBytes, isNull, type RowBuffer, SLACK, type Typed, viewOf } from './column.ts';
import { newBytes, newInts } from './scratch.ts';
import { type ColumnType, WIDTH } from './types.ts';

const MOST_COLUMN_BYTES = 2 ** 31 - 1;

/** The rows at some places, in memory of their own. A place of -1 gives NULL. */
export function take(column: Column, type: ColumnType, places: Int32Array): Column {
  const rows = places.length;
  const width = WIDTH[type.kind];
  const validity = newBytes((rows + 7) >> 3).fill(0xff);
  let hasNulls = false;
  for (let row = 0, any = column.hasNulls || places.includes(-1); any && row < rows; row++) {
    if (places[row] >= 0 && !isNull(column, places[row])) continue;
    validity[row >> 3] &= ~(1 << (row & 7));
    hasNulls = true;
  }
  if (width > 0)
    return { data: takeFixed(viewOf(column.data), width, places), offsets: newInts(0), validity, hasNulls };
  // Where each value starts is kept, as a second look at places all over the column would miss the cache again.
  const [offsets, starts] = [newInts(rows + 1), newInts(rows)];
  const size = measure(column.offsets, places, starts, offsets);
  if (size > MOST_COLUMN_BYTES)
    throw new RunError('one buffer would hold over 2 GB of a column; lower `buffer.maxRows`, or leave the column out');
  const data = newBytes(size + SLACK);
  copyValues(viewOf(column.data), starts, viewOf(data), offsets);
  return { data, offsets, validity, hasNulls };
}

export function takeRows({ columns }: RowBuffer, fields: readonly Typed[], places: Int32Array): RowBuffer {
  return { rows: places.length, columns: fields.map(({ type }, index) => take(columns[index], type, places)) };
}

function takeFixed(source: DataView, width: number, places: Int32Array): Uint8Array {
  const data = newBytes(places.length * width + SLACK);
  const target = viewOf(data);
  for (let row = 0; row < places.length; row++) {
    // Words are copied, and the next value overwrites what a narrow one took along.
    const from = Math.max(0, places[row]) * width;
    for (let at = 0; at < width && places[row] >= 0; at += 4)
      target.setInt32(row * width + at, source.getInt32(from + at, true), true);
  }
  return data;
}

function measure(given: Int32Array, places: Int32Array, starts: Int32Array, offsets: Int32Array): number {
  let size = 0;
  for (let row = 0; row < places.length; row++) {
    const place = places[row];
    if (place >= 0) {
      starts[row] = given[place];
      size += given[place + 1] - given[place];
    }
    offsets[row + 1] = size;
  }
  return size;
}

function copyValues(source: DataView, starts: Int32Array, target: DataView, offsets: Int32Array): void {
  for (let row = 0; row < starts.length; row++)
    copyBytes(source, starts[row], starts[row] + offsets[row + 1] - offsets[row], target, offsets[row]);
}
