import type { SchemaElement } from 'hyparquet';
import { parseFloat16 } from 'hyparquet/src/convert.js';
import { DAYS_AT, NANOS_A_DAY, SLACK, viewOf } from '../../buffer/column.ts';
import { FIRST_DAY, LAST_DAY } from '../../buffer/text/calendar.ts';
import { printer } from '../../buffer/text/print.ts';
import { type ColumnType, MAX_DECIMAL_DIGITS, TEXT } from '../../buffer/types.ts';
import type { Out } from './out.ts';

/** Writes the value that a page stores from `start` to `end`. */
export type Write = (page: Page, start: number, end: number, out: Out) => void;

export interface Page {
  readonly bytes: Buffer;
  readonly view: DataView;
}

/** What the stored values of a leaf stand for. */
export interface Meaning {
  readonly type: ColumnType | null;
  /** The bytes of a value, or 0 where values vary in length. */
  readonly width: number;
  readonly write: Write;
}

const WIDTHS: Readonly<Record<string, number>> = { BOOLEAN: 1, INT32: 4, INT64: 8, INT96: 12, FLOAT: 4, DOUBLE: 8 };
const UNITS: Readonly<Record<string, number>> = { MILLIS: 1e6, MICROS: 1e3, NANOS: 1 };
const JULIAN_1970 = 2_440_588;
const MOST_DIGITS = 1000;
const STRING_OR_SPACE = /("[^"\\]*(?:\\.[^"\\]*)*")|[ \t\r\n]+/g;

/** One value in the layout of a buffer's column, from where it is printed. */
const data = new Uint8Array(16 + SLACK);
const one = viewOf(data);

/** Prints what `load` has put in `one`, unless that returns false. */
function printed(type: ColumnType, load: (...value: Parameters<Write>) => unknown): Omit<Meaning, 'width'> {
  const print = printer({ data, offsets: new Int32Array(0), validity: new Uint8Array(0), hasNulls: false }, type);
  return {
    type,
    write(page, start, end, out) {
      if (load(page, start, end, out) !== false) out.at = print(0, out.view, out.at);
    },
  };
}

/** For values that are stored as a buffer holds them. */
function copied(type: ColumnType): Omit<Meaning, 'width'> {
  return printed(type, ({ view }, start, end) => {
    for (let at = start; at < end; at += 4) one.setInt32(at - start, view.getInt32(at, true), true);
  });
}

/** Extends a whole number of 4 or 8 bytes to 16. */
function extended(type: ColumnType, signed: boolean): Omit<Meaning, 'width'> {
  return printed(type, ({ view }, start, end) => {
    const top = view.getInt32(end - 4, true);
    const sign = signed ? top >> 31 : 0;
    one.setInt32(0, view.getInt32(start, true), true);
    one.setInt32(4, end - start === 8 ? top : sign, true);
    one.setInt32(8, sign, true);
    one.setInt32(12, sign, true);
  });
}

export function meaningOf(element: SchemaElement): Meaning {
  const { type, type_length: length = 0 } = element;
  const width = type === 'BYTE_ARRAY' ? 0 : type === 'FIXED_LEN_BYTE_ARRAY' && length > 0 ? length : WIDTHS[type ?? ''];
  const meaning = width === undefined ? undefined : annotated(element, width);
  if (!meaning) throw new Error(`the type of the column ${JSON.stringify(element.name)} is not one of Parquet's`);
  return { type: meaning.type, write: meaning.write, width };
}

/** Older files have only a converted type, whose times are all in UTC. */
function annotated(element: SchemaElement, width: number): Omit<Meaning, 'width'> | false | undefined {
  const logical: { type?: string; unit?: string; isAdjustedToUTC?: boolean; bitWidth?: number; isSigned?: boolean } =
    element.logical_type?.type ? element.logical_type : {};
  const [converted, detail] = element.converted_type?.split('_') ?? [];
  const stored = element.type;
  const isWhole = stored === 'INT32' || stored === 'INT64';
  const isBytes = stored === 'BYTE_ARRAY' || stored === 'FIXED_LEN_BYTE_ARRAY';
  const unit = UNITS[logical.unit ?? detail];
  // Milliseconds get room for microseconds, as they do in text.
  const precision = unit === 1 ? 9 : 6;
  switch (logical.type ?? converted) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
      return isBytes && { type: TEXT, write: writeText };
    case 'JSON':
      return isBytes && { type: { kind: 'json' }, write: writeJson };
    case 'INTEGER':
    case 'INT':
    case 'UINT': {
      const bits = width === 8 ? 64 : (logical.bitWidth ?? Number(detail));
      return isWhole && integer(bits, logical.isSigned ?? converted === 'INT');
    }
    case 'DECIMAL':
      return (isWhole || isBytes) && decimal(element, isWhole);
    case 'DATE':
      return stored === 'INT32' && date();
    case 'TIME':
      return isWhole && time({ kind: 'time', precision }, unit);
    case 'TIMESTAMP': {
      const kind = logical.isAdjustedToUTC === false ? 'timestamp' : 'timestamptz';
      return stored === 'INT64' && timestamp({ kind, precision }, unit);
    }
    case 'UUID':
      return width === 16 && copied({ kind: 'uuid' });
    case 'FLOAT16':
      return width === 2 && printed({ kind: 'float32' }, loadFloat16);
    case 'INTERVAL':
      return width === 12 && { type: TEXT, write: writeInterval };
    case 'NULL':
      return { ...plain(element), type: null };
    default:
      return plain(element);
  }
}

function plain({ type }: SchemaElement): Omit<Meaning, 'width'> {
  if (type === 'BOOLEAN') return printed({ kind: 'bool' }, ({ bytes }, start) => one.setUint8(0, bytes[start]));
  if (type === 'INT32' || type === 'INT64') return integer(type === 'INT32' ? 32 : 64, true);
  if (type === 'FLOAT' || type === 'DOUBLE') return copied({ kind: type === 'FLOAT' ? 'float32' : 'float64' });
  if (type !== 'INT96') return { type: { kind: 'bytes' }, write: writeBytes };
  return printed({ kind: 'timestamp', precision: 9 }, ({ view }, start, _, out) => {
    const nanos = int64(view, start);
    const carry = Math.floor(nanos / NANOS_A_DAY);
    return loadMoment(view.getInt32(start + 8, true) - JULIAN_1970 + carry, nanos - carry * NANOS_A_DAY, out);
  });
}

/** A value is printed in full even where its type is narrower, so that reading it finds one that does not fit. */
function integer(bits: number, signed: boolean): Omit<Meaning, 'width'> {
  if (bits === 64 && !signed) return extended({ kind: 'decimal', precision: 20, scale: 0 }, false);
  const needed = bits + Number(!signed);
  const { write } = extended({ kind: 'int64' }, signed);
  return { type: { kind: needed <= 16 ? 'int16' : needed <= 32 ? 'int32' : 'int64' }, write };
}

function decimal(element: SchemaElement, isWhole: boolean): Omit<Meaning, 'width'> | undefined {
  const { precision = 0, scale = 0 } = element.logical_type?.type === 'DECIMAL' ? element.logical_type : element;
  if (!(precision >= 1 && precision <= MOST_DIGITS && scale >= 0 && scale <= precision)) return undefined;
  if (precision > MAX_DECIMAL_DIGITS) return isWhole ? undefined : longDecimal(precision, scale);
  const type = { kind: 'decimal', precision, scale } as const;
  if (isWhole) return extended(type, true);
  return printed(type, ({ bytes }, start, end, out) => {
    const sign = end > start && bytes[start] > 0x7f ? 0xff : 0;
    for (let place = 0; place < 16; place++) data[place] = place < end - start ? bytes[end - 1 - place] : sign;
    let fits = data[15] >> 7 === sign >> 7;
    for (let at = start; at < end - 16; at++) fits &&= bytes[at] === sign;
    if (!fits) out.flaw('d', `0x${bytes.toString('hex', start, Math.min(end, start + 32))}`);
    return fits;
  });
}

function longDecimal(precision: number, scale: number): Omit<Meaning, 'width'> {
  const write: Write = ({ bytes }, start, end, out) => {
    const hex = bytes.toString('hex', start, Math.min(end, start + MOST_DIGITS));
    const value = BigInt.asIntN(4 * hex.length, BigInt(`0x0${hex}`));
    const digits = String(value < 0n ? -value : value);
    if (digits.length > precision || end - start > MOST_DIGITS) out.flaw('d', `0x${hex.slice(0, 64)}`);
    const padded = digits.padStart(scale + 1, '0');
    out.string(`${value < 0n ? '-' : ''}${scale > 0 ? `${padded.slice(0, -scale)}.${padded.slice(-scale)}` : padded}`);
  };
  return { type: { kind: 'number' }, write };
}

/** Exact only below 2^53. */
function int64(view: DataView, at: number): number {
  return view.getInt32(at + 4, true) * 2 ** 32 + view.getUint32(at, true);
}

function isInRange(days: number, out: Out): boolean {
  if (days >= FIRST_DAY && days <= LAST_DAY) return true;
  out.flaw('y', `${days} days from 1970`);
  return false;
}

function loadMoment(days: number, nanos: number, out: Out): boolean {
  one.setFloat64(0, nanos, true);
  one.setInt32(DAYS_AT, days, true);
  one.setInt32(DAYS_AT + 4, 0, true);
  return isInRange(days, out);
}

const loadFloat16: Write = ({ bytes }, start, end) =>
  one.setFloat32(0, parseFloat16(bytes.subarray(start, end)) ?? 0, true);

function date(): Omit<Meaning, 'width'> {
  return printed({ kind: 'date' }, ({ view }, start, _, out) => {
    one.setInt32(0, view.getInt32(start, true), true);
    return isInRange(one.getInt32(0, true), out);
  });
}

function time(type: ColumnType, unit: number): Omit<Meaning, 'width'> {
  return printed(type, ({ view }, start, end, out) => {
    const nanos = unit * (end - start === 4 ? view.getInt32(start, true) : int64(view, start));
    one.setFloat64(0, nanos, true);
    if (nanos >= 0 && nanos < NANOS_A_DAY) return true;
    out.flaw('t', `${nanos / 1e9} seconds`);
    return false;
  });
}

function timestamp(type: ColumnType, unit: number): Omit<Meaning, 'width'> {
  const aDay = NANOS_A_DAY / unit;
  const bigDay = BigInt(aDay);
  return printed(type, ({ view }, start, _, out) => {
    const ticks = int64(view, start);
    const isExact = Math.abs(ticks) < 2 ** 52;
    const big = isExact ? 0n : view.getBigInt64(start, true);
    const days = isExact ? Math.trunc(ticks / aDay) : Number(big / bigDay);
    const rest = isExact ? ticks - days * aDay : Number(big % bigDay);
    return rest < 0 ? loadMoment(days - 1, (rest + aDay) * unit, out) : loadMoment(days, rest * unit, out);
  });
}

export const writeText: Write = ({ bytes }, start, end, out) => out.escaped(bytes, start, end);

const writeBytes: Write = ({ bytes }, start, end, out) => {
  out.reserve(2 * (end - start));
  out.string(`\\x${bytes.toString('hex', start, end)}`);
};

/** Parsing and printing it would round its numbers. */
const writeJson: Write = ({ bytes }, start, end, out) => {
  if (!out.checkText(bytes, start, end)) return;
  const text = bytes.toString('utf8', start, end);
  try {
    JSON.parse(text);
  } catch {
    out.flaw('j', text.slice(0, 100).replace(/\s/g, ' '));
    return;
  }
  out.string(text.replace(STRING_OR_SPACE, '$1'));
};

/** As an ISO 8601 duration. */
const writeInterval: Write = ({ view }, start, _, out) => {
  const [months, days, millis] = [0, 4, 8].map((at) => view.getUint32(start + at, true));
  out.string(`P${months}M${days}DT${millis / 1000}S`);
};
