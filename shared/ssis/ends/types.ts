import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';

/** Each of SSIS's types, as a package spells it in lower case: its name in a cast, and the type here. */
const TYPES = new Map<string, readonly [cast: string, type: string]>([
  ['bool', ['BOOL', 'bool']],
  ['i1', ['I1', 'int16']],
  ['ui1', ['UI1', 'int16']],
  ['i2', ['I2', 'int16']],
  ['ui2', ['UI2', 'int32']],
  ['i4', ['I4', 'int32']],
  ['ui4', ['UI4', 'int64']],
  ['i8', ['I8', 'int64']],
  ['ui8', ['UI8', 'decimal(20,0)']],
  ['r4', ['R4', 'float32']],
  ['r8', ['R8', 'float64']],
  ['cy', ['CY', 'decimal(19,4)']],
  ['numeric', ['NUMERIC,precision,scale', 'decimal(precision,scale)']],
  ['decimal', ['DECIMAL,scale', 'decimal(29,scale)']],
  ['wstr', ['WSTR,length', 'text']],
  ['str', ['STR,length,codePage', 'text']],
  ['ntext', ['NTEXT', 'text']],
  ['text', ['TEXT,codePage', 'text']],
  ['bytes', ['BYTES,length', 'bytes']],
  ['image', ['IMAGE', 'bytes']],
  ['guid', ['GUID', 'uuid']],
  ['dbdate', ['DBDATE', 'date']],
  ['dbtime', ['DBTIME', 'time']],
  ['dbtime2', ['DBTIME2,scale', 'time']],
  ['date', ['DATE', 'timestamp']],
  ['filetime', ['FILETIME', 'timestamp']],
  ['dbtimestamp', ['DBTIMESTAMP', 'timestamp']],
  ['dbtimestamp2', ['DBTIMESTAMP2,scale', 'timestamp']],
  ['dbtimestampoffset', ['DBTIMESTAMPOFFSET,scale', 'timestamptz']],
]);

const LEFT_OUT = { precision: 18, scale: 0, length: 1, codePage: 1252 };
type Facet = keyof typeof LEFT_OUT;

/** SSIS's name for a column's type, in lower case: `wstr`, `dbdate`. */
export function dataTypeOf(declared: Element): string {
  return (declared.get('dataType') ?? declared.get('cachedDataType') ?? '').toLowerCase();
}

export function facetOf(declared: Element, facet: Facet): number {
  const cached = `cached${facet[0].toUpperCase()}${facet.slice(1).toLowerCase()}`;
  return Number(declared.get(facet) ?? declared.get(cached)) || LEFT_OUT[facet];
}

function spelled(declared: Element, form: 0 | 1): string {
  const found = TYPES.get(dataTypeOf(declared));
  if (!found)
    throw new Unconvertible(
      'Data type',
      `the column ${declared.get('name')} has the type "${dataTypeOf(declared)}", which Millrace lacks. Give it another.`,
    );
  return found[form].replace(/precision|scale|length|codePage/g, (facet) => String(facetOf(declared, facet as Facet)));
}

/** The type of a pipeline's column, such as `decimal(12,2)`. */
export function typeOf(declared: Element): string {
  return spelled(declared, 1);
}

/** The cast to a column's type, such as `(DT_WSTR,50)`. */
export function castOf(declared: Element): string {
  return `(DT_${spelled(declared, 0)})`;
}

/** The most characters of a text column, if it has a limit. */
export function lengthOf(declared: Element): number | undefined {
  return /^w?str$/.test(dataTypeOf(declared)) && declared.get('length') ? facetOf(declared, 'length') : undefined;
}

/** The digits after the point of an exact number. Undefined for any other type. */
export function scaleOf(declared: Element): number | undefined {
  const found = /^(?:int\d+|decimal\(\d+,(\d+)\))$/.exec(typeOf(declared));
  return found ? Number(found[1] ?? 0) : undefined;
}

export function isNumber(declared: Element): boolean {
  return /^(int|float|decimal)/.test(typeOf(declared));
}

export function isText(declared: Element): boolean {
  return /^(w?str|n?text)$/.test(dataTypeOf(declared));
}
