import { nearest } from '../suggest.ts';
import { negate } from './arithmetic.ts';
import { now } from './cast.ts';
import { dateAdd, dateDiff, datePart, namedPart, partOf } from './date-functions.ts';
import type { Scope } from './expression.ts';
import { isNull, replaceNull } from './logic.ts';
import { floatFunction, round, sign } from './math-functions.ts';
import { Mistake } from './mistake.ts';
import type { Node, Operand } from './node.ts';
import { alike, type Need, need, unified } from './operands.ts';
import { changeCase } from './text-case.ts';
import * as text from './text-functions.ts';

type Definition = readonly [needs: readonly Need[], make: (operands: Operand[], scope: Scope) => Node];

function float(name: string, apply: (x: number, y: number) => number, needs: Need[] = ['number']): Definition {
  return [needs, (operands) => floatFunction(name, apply, operands)];
}

const FUNCTIONS: Readonly<Record<string, Definition>> = {
  ABS: [['number'], ([a]) => negate(a, true)],
  CEILING: [['number'], ([a]) => round(a, 'ceiling')],
  FLOOR: [['number'], ([a]) => round(a, 'floor')],
  ROUND: [['number', 'count'], ([a, places]) => round(a, 'away', places)],
  SIGN: [['number'], ([a]) => sign(a)],
  EXP: float('EXP', Math.exp),
  LN: float('LN', Math.log),
  LOG: float('LOG', Math.log10),
  POWER: float('POWER', Math.pow, ['number', 'number']),
  SQRT: float('SQRT', Math.sqrt),
  SQUARE: float('SQUARE', (x) => x * x),

  CODEPOINT: [['text'], ([a]) => text.codePoint(a)],
  FINDSTRING: [['text', 'text', 'count'], (operands) => text.findString(...operands)],
  HEX: [['integer'], ([a]) => text.hex(a)],
  LEFT: [['text', 'count'], ([a, count]) => text.side('LEFT', a, count)],
  LEN: [['anything'], ([a], scope) => text.length(a.type.family === 'bytes' ? a : need(a, 'text', 'LEN', scope))],
  LOWER: [['text'], ([a]) => changeCase(a, false)],
  LTRIM: [['text'], ([a]) => text.trim(a, true, false)],
  REPLACE: [['text', 'text', 'text'], (operands) => text.replace(...operands)],
  REPLICATE: [['text', 'count'], (operands) => text.replicate(...operands)],
  REVERSE: [['text'], ([a]) => text.reverse(a)],
  RIGHT: [['text', 'count'], ([a, count]) => text.side('RIGHT', a, count)],
  RTRIM: [['text'], ([a]) => text.trim(a, false, true)],
  SUBSTRING: [['text', 'count', 'count'], ([a, position, count]) => text.substring(a, position, count)],
  TOKEN: [['text', 'text', 'count'], (operands) => text.token(...operands)],
  TOKENCOUNT: [['text', 'text'], (operands) => text.tokenCount(...operands)],
  TRIM: [['text'], ([a]) => text.trim(a, true, true)],
  UPPER: [['text'], ([a]) => changeCase(a, true)],

  DATEADD: [['text', 'count', 'moment'], ([part, count, date]) => dateAdd(partOf(part, date), count, date)],
  DATEDIFF: [
    ['text', 'moment', 'moment'],
    ([part, a, b], scope) => dateDiff(partOf(part, a, b), ...alike(a, b, 'DATEDIFF', scope)),
  ],
  DATEPART: [['text', 'moment'], ([part, date]) => datePart(partOf(part, date), date)],
  DAY: [['date'], ([date]) => datePart(namedPart('day'), date)],
  MONTH: [['date'], ([date]) => datePart(namedPart('month'), date)],
  YEAR: [['date'], ([date]) => datePart(namedPart('year'), date)],
  GETDATE: [[], (_, scope) => now(scope, scope.timeZone)],
  GETUTCDATE: [[], (_, scope) => now(scope)],

  ISNULL: [['anything'], ([a]) => isNull(a)],
  REPLACENULL: [
    ['anything', 'anything'],
    ([a, b], scope) => replaceNull(...unified(...alike(a, b, 'REPLACENULL', scope))),
  ],
};

/** What SQL calls things. */
const INSTEAD: Readonly<Record<string, string>> = {
  COALESCE: 'REPLACENULL',
  IFNULL: 'REPLACENULL',
  NVL: 'REPLACENULL',
  LENGTH: 'LEN',
  CHARINDEX: 'FINDSTRING',
  NOW: 'GETDATE',
  CONCAT: 'a + b',
  IIF: 'test ? a : b',
  CAST: 'a cast such as (DT_I4)x',
  CONVERT: 'a cast such as (DT_I4)x',
};

/** Throws unless there is such a function with that many arguments. */
export function checkCall(name: string, count: number, at: number): void {
  if (!Object.hasOwn(FUNCTIONS, name)) {
    const near = INSTEAD[name] ?? nearest(name, Object.keys(FUNCTIONS));
    throw new Mistake(at, `there is no function ${name}${near ? `. Did you mean ${near}?` : ''}`);
  }
  const { length } = FUNCTIONS[name][0];
  if (count === length) return;
  const hint = name === 'ISNULL' && count === 2 ? '; REPLACENULL(a, b) gives b where a is NULL' : '';
  throw new Mistake(at, `${name} takes ${length} argument${length === 1 ? '' : 's'}, not ${count}${hint}`);
}

export function call(name: string, operands: readonly Operand[], scope: Scope): Node {
  const [needs, make] = FUNCTIONS[name];
  const checked = operands.map((operand, index) => ({ ...need(operand, needs[index], name, scope), at: operand.at }));
  return make(checked, scope);
}
