import {
  boundsOf,
  dividedSafely,
  type Exact,
  exactAt,
  exactWriter,
  parseExact,
  printExact,
  safePower,
  unscaledAt,
} from './exact.ts';
import { byRow, byValue, type Node, retyped, strict } from './node.ts';
import { printValue } from './print.ts';
import { BOOL, integer, isScaled, nameOf, scaleOf, type Type } from './types.ts';
import type { Vector } from './vector.ts';

const NOT_A_NUMBER = 'is not a number; a cast takes digits with an optional sign, point and exponent';

function outOfRange(type: Type): string {
  return `is out of range for ${nameOf(type)}; cast it to a wider type`;
}

/** True is -1, or every bit of an unsigned integer. */
export function boolToNumber(a: Node, type: Type): Node {
  const ones = type.unsigned ? boundsOf(type).most : -1n;
  const write = exactWriter(type.unsigned ? type : integer(8), 'cut');
  const [yes, no] = [ones, 0n].map((value) => ({ value, scale: 0 }));
  return byRow(type.unsigned ? type : integer(8), [a], (row, out, x) => {
    if (type.unsigned) write(out, row, x.numbers[row] ? yes : no);
    else out.numbers[row] = -x.numbers[row];
  });
}

/** From a number or text to an integer, a decimal or a `number`. */
export function toExact(a: Node, type: Type): Node {
  const from = a.type;
  const bounds = boundsOf(type);
  const scaled = isScaled(from) && isScaled(type);
  const shift = scaleOf(type) - scaleOf(from);
  if (from.family === 'number' && type.family === 'number') return a;
  if (scaled && shift === 0 && boundsOf(from).least >= bounds.least && boundsOf(from).most <= bounds.most)
    return retyped(a, type);
  const rounding = type.family === 'integer' ? 'even' : 'cut';
  const write = exactWriter(type, rounding);
  const factor = safePower(Math.abs(shift));
  const quick = (x: Vector, row: number): number => {
    if (scaled) return shift >= 0 ? x.numbers[row] * factor : dividedSafely(x.numbers[row], factor, rounding);
    if (from.family === 'float') return Number.isInteger(x.numbers[row]) ? x.numbers[row] * factor : Number.NaN;
    return plainNumber(x, row, shift);
  };
  const read = (x: Vector, row: number): Exact | undefined =>
    isScaled(from) ? exactAt(x, from, row) : parseExact(printValue(x, from, row).trim());
  return strict(type, [a], (frame, out, x) => {
    for (let row = 0; row < frame.rows; row++) {
      if (out.nulls[row]) continue;
      const value = type.family === 'number' ? Number.NaN : quick(x, row);
      if (value >= bounds.low && value <= bounds.high) {
        out.numbers[row] = value;
        continue;
      }
      const exact = read(x, row);
      if (exact && write(out, row, exact)) continue;
      const reason = exact || from.family === 'float' ? outOfRange(type) : NOT_A_NUMBER;
      frame.fail(out, row, reason, printValue(x, from, row));
    }
  });
}

/** The unscaled value of up to 15 digits with no more than `scale` decimals, or else NaN. */
function plainNumber({ data, starts, ends }: Vector, row: number, scale: number): number {
  const end = ends[row];
  const negative = data[starts[row]] === 0x2d;
  const start = negative ? starts[row] + 1 : starts[row];
  if (start >= end || end - start > 15) return Number.NaN;
  let value = 0;
  let decimals = 0;
  for (let at = start; at < end; at++) {
    const digit = data[at] - 0x30;
    if (digit >= 0 && digit <= 9) value = value * 10 + digit;
    else if (data[at] === 0x2e && decimals === 0 && at + 1 < end) decimals = end - at - 1;
    else return Number.NaN;
  }
  return decimals > scale ? Number.NaN : (negative ? -value : value) * safePower(scale - decimals);
}

/** From a number or text to the nearest float. */
export function toFloat(a: Node, type: Type): Node {
  const from = a.type;
  const single = type.column.kind === 'float32';
  if (from.family === 'float' && (!single || from.column.kind === 'float32')) return retyped(a, type);
  const divisor = safePower(scaleOf(from));
  return byValue(type, [a], (row, out, x) => {
    let value: number;
    if (from.family === 'float') {
      value = x.numbers[row];
    } else if (isScaled(from)) {
      // Adding zero turns -0, which an integer may be held as, into 0.
      value = x.numbers[row] / divisor + 0;
      if (Number.isNaN(value)) value = Number(printExact(exactAt(x, from, row)));
    } else {
      const text = x.text(row).trim();
      if (!/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) return NOT_A_NUMBER;
      value = Number(text);
    }
    out.numbers[row] = single ? Math.fround(value) : value;
    const fits = Number.isFinite(out.numbers[row]) || (from.family === 'float' && !Number.isFinite(value));
    return fits ? undefined : outOfRange(type);
  });
}

/** From a number or text. */
export function toBool(a: Node): Node {
  const { family } = a.type;
  return byValue(BOOL, [a], (row, out, x) => {
    if (family !== 'text' && family !== 'number') {
      out.numbers[row] = +(x.numbers[row] !== 0);
      return undefined;
    }
    const text = x.text(row).trim().toLowerCase();
    const value = text === 'true' ? 1n : text === 'false' ? 0n : parseExact(text)?.value;
    out.numbers[row] = +(value !== 0n);
    return value === undefined ? 'is not a boolean; a cast takes true, false or a number' : undefined;
  });
}

/** The integer's bytes, lowest first. */
export function integerToBytes(a: Node, type: Type): Node {
  const length = Math.ceil((a.type.bits ?? 64) / 8);
  return byRow(type, [a], (row, out, x) => {
    const hex = BigInt.asUintN(8 * length, unscaledAt(x, row)).toString(16);
    const bytes = Buffer.from(hex.padStart(2 * length, '0'), 'hex').reverse();
    out.setText(row, bytes.toString('hex'), 'hex');
  });
}

export function bytesToInteger(a: Node, type: Type): Node {
  const { bits = 64, unsigned } = type;
  const write = exactWriter(type, 'cut');
  return byValue(type, [a], (row, out, { data, starts, ends }) => {
    if (8 * (ends[row] - starts[row]) > bits) return outOfRange(type);
    const value = data.subarray(starts[row], ends[row]).reduceRight((sum, byte) => (sum << 8n) + BigInt(byte), 0n);
    write(out, row, { value: unsigned ? value : BigInt.asIntN(bits, value), scale: 0 });
    return undefined;
  });
}
