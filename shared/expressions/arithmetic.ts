import { MAX_DECIMAL_DIGITS } from '../buffer/types.ts';
import { toFloat } from './cast-number.ts';
import {
  boundsOf,
  divided,
  dividedSafely,
  type Exact,
  exactAt,
  exactWriter,
  overflow,
  power,
  rescaled,
  safe,
  safePower,
  setUnscaled,
  unscaledAt,
} from './exact.ts';
import { byRow, type Node, type RowKernel, strict } from './node.ts';
import { commonNumeric, decimal, integer, precisionOf, scaleOf, type Type, wholeDigitsOf } from './types.ts';

export type Arithmetic = '+' | '-' | '*' | '/' | '%';

const BY_ZERO = 'division by zero; test the divisor first, as in b == 0 ? NULL(DT_I4) : a / b';
/** A product that needs over 38 digits keeps at least this many decimals, and a quotient at most this many. */
const KEPT_SCALE = 18;
const LEAST_QUOTIENT_SCALE = 6;

export function arithmetic(operator: Arithmetic, a: Node, b: Node): Node {
  const type = resultType(operator, a.type, b.type);
  if (type.family === 'float') return floatArithmetic(operator, type, toFloat(a, type), toFloat(b, type));
  const write = exactWriter(type, 'away');
  const slow: RowKernel = (row, out, x, y) => {
    const result = calculate(operator, exactAt(x, a.type, row), exactAt(y, b.type, row), type);
    return result === undefined ? BY_ZERO : write(out, row, result) ? undefined : overflow(type);
  };
  if (type.family === 'number') return byRow(type, [a, b], slow);
  const { low, high } = boundsOf(type);
  const loop = safeLoop(operator, scaleOf(a.type), scaleOf(b.type), type);
  return strict(type, [a, b], (frame, out, x, y) => {
    const { numbers, nulls } = out;
    const { rows } = frame;
    loop(numbers, x.numbers, y.numbers, rows);
    for (let row = 0; row < rows; row++) {
      if ((numbers[row] >= low && numbers[row] <= high) || nulls[row]) continue;
      const reason = slow(row, out, x, y, y);
      if (reason !== undefined) frame.fail(out, row, reason);
    }
  });
}

function resultType(operator: Arithmetic, a: Type, b: Type): Type {
  const common = commonNumeric(a, b);
  if (common.family !== 'decimal' || operator === '%') return common;
  if (operator === '+' || operator === '-') return decimal(precisionOf(common) + 1, scaleOf(common));
  const product = operator === '*';
  const whole = wholeDigitsOf(a) + (product ? wholeDigitsOf(b) + 1 : scaleOf(b));
  const wanted = product
    ? scaleOf(a) + scaleOf(b)
    : Math.max(LEAST_QUOTIENT_SCALE, scaleOf(a), Math.min(scaleOf(a) + precisionOf(b) + 1, KEPT_SCALE));
  const kept = product ? KEPT_SCALE : Math.max(LEAST_QUOTIENT_SCALE, Math.min(scaleOf(a), KEPT_SCALE));
  const scale = Math.min(wanted, Math.max(kept, MAX_DECIMAL_DIGITS - whole));
  return decimal(whole + scale, scale);
}

type Loop = (out: Float64Array, a: Float64Array, b: Float64Array, rows: number) => void;

/** A loop whose results are exact wherever they are safe integers. */
function safeLoop(operator: Arithmetic, scaleA: number, scaleB: number, type: Type): Loop {
  const scale = scaleOf(type);
  if (operator === '*') return scale === scaleA + scaleB ? multiply : (out) => out.fill(Number.NaN);
  const factorA = safePower(operator === '/' ? scale + scaleB - scaleA : scale - scaleA);
  const factorB = operator === '/' ? 1 : safePower(scale - scaleB);
  if (operator === '+' || operator === '-') {
    const signed = operator === '+' ? factorB : -factorB;
    return (out, a, b, rows) => {
      for (let row = 0; row < rows; row++) out[row] = safe(a[row] * factorA) + safe(b[row] * signed);
    };
  }
  if (operator === '%') {
    return (out, a, b, rows) => {
      for (let row = 0; row < rows; row++) {
        const dividend = safe(a[row] * factorA);
        const divisor = safe(b[row] * factorB);
        out[row] = dividend - Math.trunc(dividend / divisor) * divisor;
      }
    };
  }
  if (type.family === 'integer') return divideWhole;
  return (out, a, b, rows) => {
    for (let row = 0; row < rows; row++) out[row] = dividedSafely(safe(a[row] * factorA), b[row], 'away');
  };
}

const multiply: Loop = (out, a, b, rows) => {
  for (let row = 0; row < rows; row++) out[row] = a[row] * b[row];
};

const divideWhole: Loop = (out, a, b, rows) => {
  for (let row = 0; row < rows; row++) out[row] = Math.trunc(a[row] / b[row]);
};

/** Undefined for a division by zero. */
function calculate(operator: Arithmetic, a: Exact, b: Exact, type: Type): Exact | undefined {
  if (operator === '*') return { value: a.value * b.value, scale: a.scale + b.scale };
  if (b.value === 0n && (operator === '/' || operator === '%')) return undefined;
  if (operator === '/') return quotient(a, b, type);
  const scale = Math.max(a.scale, b.scale);
  const [x, y] = [rescaled(a, scale), rescaled(b, scale)];
  return { value: operator === '+' ? x + y : operator === '-' ? x - y : x % y, scale };
}

function quotient(a: Exact, b: Exact, type: Type): Exact {
  const free = type.family === 'number';
  const zeros = free ? String(b.value).length - b.scale - (String(a.value).length - a.scale) : 0;
  let scale = free ? Math.max(a.scale, KEPT_SCALE + Math.max(0, zeros)) : scaleOf(type);
  const rounding = type.family === 'integer' ? 'cut' : 'away';
  let value = divided(a.value * power(scale + b.scale), b.value * power(a.scale), rounding);
  for (; free && scale > 0 && value % 10n === 0n; scale--) value /= 10n;
  return { value, scale };
}

const FLOAT_LOOPS: Readonly<Record<Arithmetic, Loop>> = {
  '+'(out, a, b, rows) {
    for (let row = 0; row < rows; row++) out[row] = a[row] + b[row];
  },
  '-'(out, a, b, rows) {
    for (let row = 0; row < rows; row++) out[row] = a[row] - b[row];
  },
  '*': multiply,
  '/'(out, a, b, rows) {
    for (let row = 0; row < rows; row++) out[row] = a[row] / b[row];
  },
  '%'(out, a, b, rows) {
    // The remainder of two floats is a library call, and that of two 32-bit integers is not.
    for (let row = 0; row < rows; row++) {
      const x = a[row] | 0;
      const y = b[row] | 0;
      out[row] = x === a[row] && y === b[row] && x > 0 && y > 0 ? (x % y) | 0 : a[row] % b[row];
    }
  },
};

function floatArithmetic(operator: Arithmetic, type: Type, a: Node, b: Node): Node {
  const single = type.column.kind === 'float32';
  return strict(type, [a, b], (frame, out, x, y) => {
    const { numbers, nulls } = out;
    FLOAT_LOOPS[operator](numbers, x.numbers, y.numbers, frame.rows);
    for (let row = 0; row < frame.rows; row++) {
      if (single) numbers[row] = Math.fround(numbers[row]);
      if (Number.isFinite(numbers[row]) || nulls[row]) continue;
      if (y.numbers[row] === 0 && (operator === '/' || operator === '%')) frame.fail(out, row, BY_ZERO);
      else if (Number.isFinite(x.numbers[row]) && Number.isFinite(y.numbers[row])) frame.fail(out, row, overflow(type));
    }
  });
}

/** `-x`, or with `onlyNegative` ABS(x). */
export function negate(a: Node, onlyNegative = false): Node {
  const { bits, unsigned, family } = a.type;
  const type = bits && unsigned && !onlyNegative ? commonNumeric(a.type, integer(8)) : a.type;
  const write = exactWriter(type, 'cut');
  const { low, high } = boundsOf(type);
  return byRow(type, [a], (row, out, x) => {
    if (family !== 'number') {
      const value = onlyNegative ? Math.abs(x.numbers[row]) : -x.numbers[row];
      out.numbers[row] = value;
      if (family === 'float' || (value >= low && value <= high)) return undefined;
    }
    const { value, scale } = exactAt(x, a.type, row);
    return write(out, row, { value: onlyNegative && value > 0n ? value : -value, scale }) ? undefined : overflow(type);
  });
}

export function bitwise(operator: string, a: Node, b: Node): Node {
  const type = commonNumeric(a.type, b.type);
  return strict(type, [a, b], ({ rows }, out, x, y) => {
    for (let row = 0; row < rows; row++) {
      if (out.nulls[row]) continue;
      const p = x.numbers[row];
      const q = y.numbers[row];
      if (p === (p | 0) && q === (q | 0)) {
        out.numbers[row] = operator === '&' ? p & q : operator === '|' ? p | q : p ^ q;
      } else {
        const [m, n] = [unscaledAt(x, row), unscaledAt(y, row)];
        setUnscaled(out, row, operator === '&' ? m & n : operator === '|' ? m | n : m ^ n);
      }
    }
  });
}

export function complement(a: Node): Node {
  const ones = a.type.unsigned ? boundsOf(a.type).most : -1n;
  const safeOnes = safe(Number(ones));
  return byRow(a.type, [a], (row, out, x) => {
    out.numbers[row] = safe(safeOnes - x.numbers[row]);
    if (Number.isNaN(out.numbers[row])) setUnscaled(out, row, ones - unscaledAt(x, row));
  });
}
