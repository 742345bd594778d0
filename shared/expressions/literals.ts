import { MAX_DECIMAL_DIGITS } from '../buffer/types.ts';
import { boundsOf, type Exact, exactWriter, parseExact } from './exact.ts';
import { Mistake } from './mistake.ts';
import { constant, type Node } from './node.ts';
import { DOUBLE, decimal, integer, NUMBER, SINGLE, type Type } from './types.ts';

/** A literal too large for the type that its suffix names takes the next that holds it. */
export function numberLiteral(text: string, at: number): Node {
  const whole = /^(0x[\da-f]+|\d+)(u?l?|lu)$/i.exec(text);
  if (whole) {
    const value = BigInt(whole[1]);
    const types = (/l/i.test(whole[2]) ? [64] : [32, 64]).map((bits) => integer(bits, /u/i.test(whole[2])));
    const narrowest = types.find((type) => value <= boundsOf(type).most);
    return exactLiteral({ value, scale: 0 }, narrowest);
  }
  const [, digits, exponent = '', suffix] = /^([\d.]+)(e[+-]?\d+)?([fl]?)$/i.exec(text) ?? [];
  const exact = digits && !exponent && !suffix ? parseExact(digits) : undefined;
  if (exact) return exactLiteral(exact);
  if (!exponent && !suffix) throw new Mistake(at, 'this is not a number; a name that starts with a digit goes in [ ]');
  const single = suffix.toLowerCase() === 'f';
  const value = single ? Math.fround(Number(digits + exponent)) : Number(digits + exponent);
  if (!Number.isFinite(value)) throw new Mistake(at, `this number is too large for a float${single ? 32 : 64}`);
  return constant(single ? SINGLE : DOUBLE, (out) => out.numbers.fill(value));
}

function exactLiteral(exact: Exact, given?: Type): Node {
  const precision = Math.max(String(exact.value).length, exact.scale);
  const type = given ?? (precision > MAX_DECIMAL_DIGITS ? NUMBER : decimal(precision, exact.scale));
  return constant(type, (out) => exactWriter(type, 'cut')(out, 0, exact));
}
