import { nearest } from '../suggest.ts';
import { Mistake } from './mistake.ts';
import { BOOL, BYTES, DATE, DOUBLE, decimal, integer, moment, SINGLE, STRING, type Type, UUID } from './types.ts';

interface Parameter {
  readonly name: string;
  readonly example: number;
  /** The values it may have, in words. */
  readonly range: string;
  allows(value: number, first: number): boolean;
}

export const UTF8 = 65_001;
const CODE_PAGES = [437, 850, 852, 866, 874, 932, 936, 949, 950, 1250, 1251, 1252, 1253, 1254, 1255, 1256, 1257, 1258];

function between(name: string, example: number, least: number, most: number): Parameter {
  return { name, example, range: `from ${least} to ${most}`, allows: (value) => value >= least && value <= most };
}

const LENGTH = between('length', 50, 1, 2 ** 30);
const DIGITS = between('scale', 3, 0, 9);
const SCALE: Parameter = { name: 'scale', example: 2, range: 'no more than the precision', allows: (s, p) => s <= p };
const PAGE: Parameter = {
  name: 'code page',
  example: 1252,
  range: `one of ${CODE_PAGES.join(', ')} or ${UTF8}`,
  allows: (value) => value === UTF8 || CODE_PAGES.includes(value),
};

const TYPES: Readonly<Record<string, readonly [(...values: number[]) => Type, ...Parameter[]]>> = {
  DT_BOOL: [() => BOOL],
  DT_I1: [() => integer(8)],
  DT_I2: [() => integer(16)],
  DT_I4: [() => integer(32)],
  DT_I8: [() => integer(64)],
  DT_UI1: [() => integer(8, true)],
  DT_UI2: [() => integer(16, true)],
  DT_UI4: [() => integer(32, true)],
  DT_UI8: [() => integer(64, true)],
  DT_R4: [() => SINGLE],
  DT_R8: [() => DOUBLE],
  DT_CY: [() => decimal(19, 4)],
  DT_DECIMAL: [(scale) => decimal(29, scale), between('scale', 2, 0, 28)],
  DT_NUMERIC: [decimal, between('precision', 18, 1, 38), SCALE],
  DT_STR: [(maxLength, codePage) => ({ ...STRING, maxLength, codePage }), LENGTH, PAGE],
  DT_WSTR: [(maxLength) => ({ ...STRING, maxLength }), LENGTH],
  DT_TEXT: [(codePage) => ({ ...STRING, codePage }), PAGE],
  DT_NTEXT: [() => STRING],
  DT_BYTES: [(maxLength) => ({ ...BYTES, maxLength }), LENGTH],
  DT_IMAGE: [() => BYTES],
  DT_GUID: [() => UUID],
  DT_DBDATE: [() => DATE],
  DT_DBTIME: [() => moment('time', 0)],
  DT_DBTIME2: [(digits) => moment('time', digits), DIGITS],
  DT_DATE: [() => moment('timestamp', 6)],
  DT_FILETIME: [() => moment('timestamp', 6)],
  DT_DBTIMESTAMP: [() => moment('timestamp', 6)],
  DT_DBTIMESTAMP2: [(digits) => moment('timestamp', digits), DIGITS],
  DT_DBTIMESTAMPOFFSET: [(digits) => moment('timestamptz', digits), DIGITS],
};

/** The type that a cast or NULL(…) names. */
export function namedType(written: string, values: readonly number[], at: number): Type {
  const name = written.toUpperCase();
  if (!Object.hasOwn(TYPES, name)) {
    const near = nearest(name, Object.keys(TYPES));
    const hint = near ? `Did you mean ${near}?` : `Use one of ${Object.keys(TYPES).join(', ')}.`;
    throw new Mistake(at, `there is no type ${written}. ${hint}`);
  }
  const [make, ...parameters] = TYPES[name];
  if (values.length !== parameters.length) {
    const wanted = parameters.map((parameter) => `a ${parameter.name}`).join(' and ') || 'no parameters';
    throw new Mistake(at, `${name} takes ${wanted}, as in (${[name, ...parameters.map((p) => p.example)].join(',')})`);
  }
  const wrong = parameters.find((parameter, index) => !parameter.allows(values[index], values[0]));
  if (wrong) throw new Mistake(at, `the ${wrong.name} of ${name} must be ${wrong.range}`);
  return { ...make(...values), name };
}

/** Whether the type was written with the digits of a second that it keeps. */
export function hasOwnDigits({ name }: Type): boolean {
  return name !== undefined && TYPES[name][1] === DIGITS;
}

/** A cast that gives a value this type's family, for a message. */
export function castTo({ family, column }: Type): string {
  if (column.kind === 'date') return '(DT_DBDATE)';
  if (column.kind === 'int64') return '(DT_I8)';
  const casts = {
    any: '(DT_WSTR,50)',
    text: '(DT_WSTR,50)',
    bool: '(DT_BOOL)',
    integer: '(DT_I4)',
    decimal: '(DT_NUMERIC,18,4)',
    number: '(DT_NUMERIC,38,10)',
    float: '(DT_R8)',
    bytes: '(DT_BYTES,50)',
    uuid: '(DT_GUID)',
    date: '(DT_DBTIMESTAMP)',
    time: '(DT_DBTIME)',
  };
  return casts[family];
}
