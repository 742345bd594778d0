import { NANOS_A_DAY } from '../buffer/column.ts';
import { toFloat } from './cast-number.ts';
import { toUuid } from './cast-text.ts';
import { exactAt, rescaled, safePower } from './exact.ts';
import { byRow, type Kernel, type Node, strict } from './node.ts';
import { BOOL, DOUBLE, isMoment, isNumeric, isScaled, scaleOf, type Type } from './types.ts';
import type { Vector } from './vector.ts';

/** For each operator, a bit for each outcome that makes it true: NaN, less, greater and equal, from the lowest. */
export const COMPARISONS: ReadonlyMap<string, number> = new Map(
  Object.entries({ '<': 0b0010, '>': 0b0100, '==': 0b1000, '<=': 0b1010, '>=': 0b1100, '!=': 0b0111 }),
);
const EQUAL = 0b1000;
const UNEQUAL = 0b0111;

function holds(mask: number, a: number, b: number): number {
  return (mask >> (+(a <= b) + 2 * +(a >= b))) & 1;
}

/** Compares two operands that are `alike`. */
export function compare(mask: number, a: Node, b: Node): Node {
  const [x, y] = [a.type, b.type];
  if (x.family === 'float' || y.family === 'float')
    return strict(BOOL, [toFloat(a, DOUBLE), toFloat(b, DOUBLE)], compareFloats(mask));
  if (x.family === 'bool') return strict(BOOL, [a, b], compareFloats(mask));
  if (isScaled(x) && isScaled(y)) return strict(BOOL, [a, b], compareScaled(mask, x, y));
  if (isNumeric(x)) {
    return byRow(BOOL, [a, b], (row, out, p, q) => {
      out.numbers[row] = holds(mask, exactOrder(p, x, q, y, row), 0);
    });
  }
  if (isMoment(x)) return strict(BOOL, [a, b], compareMoments(mask));
  const operands = [a, b].map((node) =>
    x.family !== y.family && node.type.family === 'text' ? toUuid(node, true) : node,
  );
  return strict(BOOL, operands, compareBytes(mask));
}

function compareFloats(mask: number): Kernel {
  return ({ rows }, { numbers }, { numbers: a }, { numbers: b }) => {
    for (let row = 0; row < rows; row++) numbers[row] = holds(mask, a[row], b[row]);
  };
}

function compareScaled(mask: number, typeA: Type, typeB: Type): Kernel {
  const scale = Math.max(scaleOf(typeA), scaleOf(typeB));
  const [factorA, factorB] = [safePower(scale - scaleOf(typeA)), safePower(scale - scaleOf(typeB))];
  return ({ rows }, { numbers, nulls }, a, b) => {
    for (let row = 0; row < rows; row++) {
      // Only one side is scaled up, and if it is rounded then it is beyond every safe integer.
      const difference = a.numbers[row] * factorA - b.numbers[row] * factorB;
      const slow = Number.isNaN(difference) && nulls[row] === 0;
      numbers[row] = holds(mask, slow ? exactOrder(a, typeA, b, typeB, row) : difference, 0);
    }
  };
}

function exactOrder(a: Vector, typeA: Type, b: Vector, typeB: Type, row: number): number {
  const [x, y] = [exactAt(a, typeA, row), exactAt(b, typeB, row)];
  const scale = Math.max(x.scale, y.scale);
  return Number(rescaled(x, scale) - rescaled(y, scale));
}

function compareMoments(mask: number): Kernel {
  return ({ rows }, { numbers }, a, b) => {
    for (let row = 0; row < rows; row++) {
      const nanos = a.numbers[row] - b.numbers[row] - (a.zones[row] - b.zones[row]) * 1e9;
      numbers[row] = holds(mask, (a.days[row] - b.days[row]) * NANOS_A_DAY + nanos, 0);
    }
  };
}

/** The order of UTF-8 bytes is that of code points. */
function compareBytes(mask: number): Kernel {
  const onlyEquality = mask === EQUAL || mask === UNEQUAL;
  return ({ rows }, { numbers, nulls }, a, b) => {
    const [x, y] = [a.data, b.data];
    for (let row = 0; row < rows; row++) {
      if (nulls[row]) continue;
      const p = a.starts[row];
      const q = b.starts[row];
      const length = a.ends[row] - p;
      let order = length - (b.ends[row] - q);
      if (order === 0 || !onlyEquality) {
        const shared = order > 0 ? length - order : length;
        let at = 0;
        while (at < shared && x[p + at] === y[q + at]) at++;
        if (at < shared) order = x[p + at] - y[q + at];
      }
      numbers[row] = holds(mask, order, 0);
    }
  };
}
