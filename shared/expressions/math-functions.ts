import { toFloat } from './cast-number.ts';
import {
  boundsOf,
  dividedSafely,
  exactAt,
  exactWriter,
  overflow,
  parseExact,
  printExact,
  type Rounding,
  rescaled,
  safePower,
} from './exact.ts';
import { byRow, byValue, constant, type Node } from './node.ts';
import { printValue } from './print.ts';
import { DOUBLE, decimal, INT, precisionOf, scaleOf } from './types.ts';

/** A function of one or two floats. */
export function floatFunction(name: string, apply: (x: number, y: number) => number, operands: readonly Node[]): Node {
  const floats = operands.map((operand) => toFloat(operand, DOUBLE));
  return byValue(DOUBLE, floats, (row, out, a, b = a) => {
    const value = apply(a.numbers[row], b.numbers[row]);
    out.numbers[row] = value;
    if (Number.isFinite(value) || !Number.isFinite(a.numbers[row]) || !Number.isFinite(b.numbers[row]))
      return undefined;
    return `has no ${name} that a float64 can hold; test the value first`;
  });
}

export function sign(a: Node): Node {
  return byRow(INT, [a], (row, out, x) => {
    const quick = a.type.family === 'number' ? Number.NaN : x.numbers[row];
    if (Number.isNaN(quick) && a.type.family === 'float') return 'NaN has no sign';
    out.numbers[row] = Math.sign(Number.isNaN(quick) ? Number(exactAt(x, a.type, row).value) : quick);
    return undefined;
  });
}

/** ROUND, CEILING and FLOOR. A decimal keeps its scale, and gains a digit for the carry. */
export function round(a: Node, rounding: Rounding, places: Node = constant(INT, () => {})): Node {
  const { family } = a.type;
  const scale = scaleOf(a.type);
  const type = family === 'decimal' ? decimal(precisionOf(a.type) + 1, scale) : a.type;
  const write = exactWriter(type, 'cut');
  const { low, high } = boundsOf(type);
  return byRow(type, [a, places], (row, out, x, { numbers }) => {
    const kept = numbers[row];
    if (kept < 0) return `ROUND cannot keep ${kept} decimals; use 0 or more`;
    if (family === 'float') {
      const value = x.numbers[row];
      if (rounding !== 'away') out.numbers[row] = rounding === 'floor' ? Math.floor(value) : Math.ceil(value);
      else out.numbers[row] = roundPrinted(printValue(x, type, row), kept) ?? value;
      if (type.column.kind === 'float32') out.numbers[row] = Math.fround(out.numbers[row]);
      return undefined;
    }
    if (family !== 'number') {
      const step = safePower(Math.max(0, scale - kept));
      out.numbers[row] = dividedSafely(x.numbers[row], step, rounding) * step;
      if (out.numbers[row] >= low && out.numbers[row] <= high) return undefined;
    }
    const exact = exactAt(x, a.type, row);
    const to = Math.min(kept, exact.scale);
    return write(out, row, { value: rescaled(exact, to, rounding), scale: to }) ? undefined : overflow(type);
  });
}

/** A float is rounded as it is printed, so 1.005 goes up although it is held as a little less. */
function roundPrinted(text: string, scale: number): number | undefined {
  const exact = parseExact(text);
  return exact && exact.scale > scale
    ? Number(printExact({ value: rescaled(exact, scale, 'away'), scale }))
    : undefined;
}
