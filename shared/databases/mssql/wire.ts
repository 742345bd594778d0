import { MAX, type SqlType } from './types.ts';

export const ROW = 0xd1;
/** In place of a width, for values with two bytes of length before them, and for those that come in chunks. */
export const SHORT = 0;
export const CHUNKED = -1;

/** How a type travels: its TYPE_INFO in MS-TDS 2.2.5.6, without a collation, and the bytes of a value. */
export interface WireType {
  readonly info: readonly number[];
  readonly width: number;
}

/** The forms that can be NULL, whose width tells which type is meant. A server takes them for NOT NULL columns too. */
export const BY_WIDTH: Readonly<Record<number, Readonly<Record<number, string>>>> = {
  36: { 16: 'uniqueidentifier' },
  38: { 1: 'tinyint', 2: 'smallint', 4: 'int', 8: 'bigint' },
  104: { 1: 'bit' },
  109: { 4: 'real', 8: 'float' },
  110: { 4: 'smallmoney', 8: 'money' },
  111: { 4: 'smalldatetime', 8: 'datetime' },
};
export const NAMES: Readonly<Record<number, string>> = {
  34: 'image',
  35: 'text',
  36: 'uniqueidentifier',
  40: 'date',
  41: 'time',
  42: 'datetime2',
  43: 'datetimeoffset',
  98: 'sql_variant',
  99: 'ntext',
  106: 'decimal',
  108: 'numeric',
  165: 'varbinary',
  167: 'varchar',
  173: 'binary',
  175: 'char',
  231: 'nvarchar',
  239: 'nchar',
  240: 'udt',
  241: 'xml',
};

/** The bytes that follow the time of day. */
const AFTER_TIME: Readonly<Record<string, number>> = { time: 0, datetime2: 3, datetimeoffset: 5 };

function numberOf(names: Readonly<Record<number, string>>, name: string): number {
  return Number(Object.entries(names).find(([, each]) => each === name)?.[0]);
}

export function timeBytes(precision: number): number {
  return precision <= 2 ? 3 : precision <= 4 ? 4 : 5;
}

export function wireTypeOf({ name, sizes: [size, scale] }: SqlType): WireType {
  for (const [id, names] of Object.entries(BY_WIDTH)) {
    const width = numberOf(names, name);
    if (width > 0) return { info: [Number(id), width], width };
  }
  const id = numberOf(NAMES, name);
  if (name in AFTER_TIME) return { info: [id, size], width: timeBytes(size) + AFTER_TIME[name] };
  if (name === 'date') return { info: [id], width: 3 };
  // Like Microsoft's own client, this sends all 16 bytes of a decimal, whatever its precision.
  if (name === 'decimal' || name === 'numeric') return { info: [id, 17, size, scale], width: 17 };
  const length = size === MAX ? 0xffff : size * (name.startsWith('n') ? 2 : 1);
  return { info: [id, length & 0xff, length >> 8], width: size === MAX ? CHUNKED : SHORT };
}

/** Where the encoded row that starts at `at` ends. */
export function endOfRow(view: DataView, start: number, widths: readonly number[]): number {
  let at = start + 1;
  for (const width of widths) {
    if (width > 0) {
      at += 1 + view.getUint8(at);
    } else if (width === SHORT) {
      const length = view.getUint16(at, true);
      at += length === 0xffff ? 2 : 2 + length;
    } else if (view.getInt32(at, true) === -1) {
      at += 8;
    } else {
      const length = view.getUint32(at + 8, true);
      at += length === 0 ? 12 : 16 + length;
    }
  }
  return at;
}
