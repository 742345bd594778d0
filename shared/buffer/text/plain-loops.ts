import type { ColumnBuilder } from '../builder.ts';
import { copyBytes } from '../column.ts';
import { type Cells, NULL } from './cells.ts';
import { trueOrFalse } from './words.ts';

/**
 * A loop for values in their plainest form, which is nearly all of them. It reads the cells of one slot from
 * row `from` to row `at + from` of the column, and returns the first row that it leaves to the general path: one
 * whose cell kind is not among `kinds`, or whose value is not plain.
 */
type PlainLoop<More extends unknown[] = []> = (
  cells: Cells,
  slot: number,
  from: number,
  kinds: number,
  column: ColumnBuilder,
  at: number,
  ...more: More
) => number;

/** Every value of this many digits is exact in a double. */
const SAFE_DIGITS = 15;
const POWERS = Float64Array.from({ length: SAFE_DIGITS + 1 }, (_, power) => Number(`1e${power}`));

export const readTexts: PlainLoop = (cells, slot, from, kinds, column, at) => {
  const { starts, ends, stride, rows, view: source } = cells;
  const cellKinds = cells.kinds;
  const { offsets } = column;
  let { view } = column;
  let room = view.byteLength;
  let end = offsets[at + from];
  for (let row = from, index = from * stride + slot; row < rows; row++, index += stride) {
    const kind = cellKinds[index];
    if ((kind & kinds) === 0) {
      if (kind !== NULL) return row;
      column.setNull(at + row);
      continue;
    }
    const start = starts[index];
    const stop = ends[index];
    if (end + stop - start + 8 > room) {
      column.reserve(end + stop - start);
      view = column.view;
      room = view.byteLength;
    }
    end = copyBytes(source, start, stop, view, end);
    offsets[at + row + 1] = end;
  }
  return rows;
};

/** The value of four digits that are read as one little-endian word, or -1 if they are not all digits. */
function fourDigits(word: number): number {
  const digits = word ^ 0x30303030;
  if (((digits | (digits + 0x06060606)) & 0xf0f0f0f0) !== 0) return -1;
  const pairs = (Math.imul(digits, 10) + (digits >> 8)) & 0x00ff00ff;
  return Math.imul(pairs, 100 * 0x10000 + 1) >>> 16;
}

export const readIntegers: PlainLoop = (cells, slot, from, kinds, column, at) => {
  const { starts, ends, stride, rows, bytes, view: source } = cells;
  const cellKinds = cells.kinds;
  const { view, width } = column;
  const most = width === 2 ? 4 : width === 4 ? 9 : SAFE_DIGITS;
  for (let row = from, index = from * stride + slot; row < rows; row++, index += stride) {
    const kind = cellKinds[index];
    if ((kind & kinds) === 0) {
      if (kind !== NULL) return row;
      column.setNull(at + row);
      continue;
    }
    const end = ends[index];
    const negative = bytes[starts[index]] === 0x2d;
    let i = negative ? starts[index] + 1 : starts[index];
    const length = end - i;
    if (length < 1 || length > most || (length > 1 && bytes[i] === 0x30)) return row;
    // Nine digits at a time stay in 32-bit arithmetic.
    let high = 0;
    let low = 0;
    for (; i < end - 9; i++) {
      const digit = bytes[i] - 0x30;
      if (digit >>> 0 > 9) return row;
      high = (high * 10 + digit) | 0;
    }
    if (i <= end - 4) {
      // The first word starts with up to four digits, so that whole words are left.
      const spare = (-(end - i) & 3) << 3;
      low = fourDigits((source.getInt32(i, true) << spare) | (0x30303030 & ~(-1 << spare)));
      for (i += 4 - (spare >> 3); i < end && low >= 0; i += 4) {
        const four = fourDigits(source.getInt32(i, true));
        low = four < 0 ? four : (low * 10_000 + four) | 0;
      }
      if (low < 0) return row;
    }
    for (; i < end; i++) {
      const digit = bytes[i] - 0x30;
      if (digit >>> 0 > 9) return row;
      low = (low * 10 + digit) | 0;
    }
    const to = (at + row) * width;
    if (high > 0) {
      storeInt64(view, to, negative ? -(high * 1e9 + low) : high * 1e9 + low);
      continue;
    }
    if (negative) low = -low | 0;
    if (width === 2) view.setInt16(to, low, true);
    else view.setInt32(to, low, true);
    if (width === 8) view.setInt32(to + 4, low >> 31, true);
  }
  return rows;
};

/** `mark` is the byte before the fraction. */
export const readDecimals: PlainLoop<[mark: number]> = (cells, slot, from, kinds, column, at, mark) => {
  const { starts, ends, stride, rows, bytes } = cells;
  const cellKinds = cells.kinds;
  const { view, type } = column;
  if (type.kind !== 'decimal') return from;
  const { scale } = type;
  const mostWhole = Math.min(type.precision, SAFE_DIGITS) - scale;
  for (let row = from, index = from * stride + slot; row < rows; row++, index += stride) {
    const kind = cellKinds[index];
    if ((kind & kinds) === 0) {
      if (kind !== NULL) return row;
      column.setNull(at + row);
      continue;
    }
    const end = ends[index];
    const negative = bytes[starts[index]] === 0x2d;
    const first = negative ? starts[index] + 1 : starts[index];
    let point = end;
    let value = 0;
    for (let i = first; i < end; i++) {
      const digit = bytes[i] - 0x30;
      if (digit >>> 0 <= 9) value = value * 10 + digit;
      else if (bytes[i] === mark && point === end && i + 1 < end) point = i;
      else return row;
    }
    const whole = point - first;
    const fraction = point === end ? 0 : end - point - 1;
    if (whole < 1 || whole > mostWhole || fraction > scale || (whole > 1 && bytes[first] === 0x30)) return row;
    value *= POWERS[scale - fraction];
    const to = (at + row) * 16;
    const sign = negative && value > 0 ? -1 : 0;
    storeInt64(view, to, negative ? -value : value);
    view.setInt32(to + 8, sign, true);
    view.setInt32(to + 12, sign, true);
  }
  return rows;
};

export const readBooleans: PlainLoop = (cells, slot, from, kinds, column, at) => {
  const { starts, ends, stride, rows, view } = cells;
  for (let row = from, index = from * stride + slot; row < rows; row++, index += stride) {
    const value = (cells.kinds[index] & kinds) === 0 ? -1 : trueOrFalse(view, starts[index], ends[index]);
    if (value < 0) return row;
    column.data[at + row] = value;
  }
  return rows;
};

/** Stores a whole number below 2^53. */
export function storeInt64(view: DataView, at: number, value: number): void {
  const high = Math.floor(value / 2 ** 32);
  view.setUint32(at, value - high * 2 ** 32, true);
  view.setInt32(at + 4, high, true);
}
