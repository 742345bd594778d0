/** A column's type. Every one is exact: see docs/types.md. */
export type ColumnType =
  | { readonly kind: PlainKind }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  | {
      readonly kind: 'time' | 'timestamp' | 'timestamptz';
      /** Digits of a second that the column keeps, 0 to 9. */
      readonly precision: number;
    };

/** `number` is a decimal of any size and scale, held as its digits. */
type PlainKind = (typeof PLAIN_KINDS)[number];
export type Kind = ColumnType['kind'];

const PLAIN_KINDS = [
  'bool',
  'int16',
  'int32',
  'int64',
  'float32',
  'float64',
  'number',
  'text',
  'bytes',
  'date',
  'uuid',
  'json',
] as const;

export const MAX_DECIMAL_DIGITS = 38;
export const TEXT: ColumnType = { kind: 'text' };

/** The names that `parseType` takes, for messages and editors. */
export const TYPE_NAMES: readonly string[] = [...PLAIN_KINDS, 'decimal(p,s)', 'time', 'timestamp', 'timestamptz'];

/** Bytes a value, or 0 where values vary in length. The layouts are in column.ts. */
export const WIDTH: Readonly<Record<Kind, number>> = {
  bool: 1,
  int16: 2,
  int32: 4,
  int64: 8,
  float32: 4,
  float64: 8,
  decimal: 16,
  date: 4,
  time: 8,
  timestamp: 16,
  timestamptz: 16,
  uuid: 16,
  number: 0,
  text: 0,
  bytes: 0,
  json: 0,
};

/** Reads a type as users write it, such as `int64` or `decimal(12,2)`. */
export function parseType(name: string): ColumnType | undefined {
  const text = name.toLowerCase().replaceAll(' ', '');
  const plain = PLAIN_KINDS.find((kind) => kind === text);
  if (plain) return { kind: plain };
  const moment = /^(time|timestamp|timestamptz)(?:\((\d)\))?$/.exec(text);
  if (moment) return { kind: moment[1] as 'time', precision: Number(moment[2] ?? 9) };
  const match = /^decimal\((\d+)(?:,(\d+))?\)$/.exec(text);
  if (!match) return undefined;
  const precision = Number(match[1]);
  const scale = Number(match[2] ?? 0);
  const valid = precision >= 1 && precision <= MAX_DECIMAL_DIGITS && scale <= precision;
  return valid ? { kind: 'decimal', precision, scale } : undefined;
}

export function typeName(type: ColumnType): string {
  return type.kind === 'decimal' ? `decimal(${type.precision},${type.scale})` : type.kind;
}

/** As `typeName`, with the digits of a second where that name would stand for more. */
export function fullTypeName(type: ColumnType): string {
  return type.kind !== 'decimal' && 'precision' in type && type.precision < 9
    ? `${type.kind}(${type.precision})`
    : typeName(type);
}

export function sameType(a: ColumnType, b: ColumnType): boolean {
  return typeName(a) === typeName(b) && ('precision' in a ? 'precision' in b && a.precision === b.precision : true);
}

/** The form in which column names are compared: case and padding do not count. */
export function nameKey(name: string): string {
  return name.trim().toLowerCase().normalize();
}

/** The place of the column that has this name, or -1. */
export function indexOfName(columns: readonly { readonly name: string }[], name: string): number {
  const key = nameKey(name);
  return columns.findIndex((column) => nameKey(column.name) === key);
}

const INTEGER_DIGITS: Partial<Record<Kind, number>> = { int16: 5, int32: 10, int64: 19 };

/** The narrowest type that holds the values of both as they are, if there is one of their own family. */
export function commonType(a: ColumnType, b: ColumnType): ColumnType | undefined {
  const [x, y] = [a, b].map((type) =>
    type.kind === 'decimal' ? type : { precision: INTEGER_DIGITS[type.kind], scale: 0 },
  );
  if (x.precision !== undefined && y.precision !== undefined) {
    if (a.kind !== 'decimal' && b.kind !== 'decimal') return x.precision > y.precision ? a : b;
    const scale = Math.max(x.scale, y.scale);
    const precision = Math.max(x.precision - x.scale, y.precision - y.scale) + scale;
    return precision > MAX_DECIMAL_DIGITS ? { kind: 'number' } : { kind: 'decimal', precision, scale };
  }
  if (a.kind === b.kind) return 'precision' in a && 'precision' in b && b.precision > a.precision ? b : a;
  const widens = (from: ColumnType, to: ColumnType): boolean =>
    to.kind === 'number'
      ? from.kind === 'decimal' || from.kind in INTEGER_DIGITS
      : `${from.kind} ${to.kind}` === 'date timestamp' || `${from.kind} ${to.kind}` === 'float32 float64';
  return widens(a, b) ? b : widens(b, a) ? a : undefined;
}
