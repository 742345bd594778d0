import type { Field } from '../../buffer/column.ts';
import type { Reading } from '../../buffer/text/reading.ts';
import { type ColumnType, type Kind, TEXT } from '../../buffer/types.ts';
import type { TableColumn } from '../database.ts';

export const MAX = -1;
const FINEST = 7;
const LONGEST_BYTES = 8000;
/** A clustered index's key holds 900 bytes. */
const KEY_BYTES = 900;
const UTF8 = 65_001;
/** Compares by code point, so no two different keys are taken for one, but for spaces at their ends. */
export const KEY_COLLATION = 'Latin1_General_100_BIN2';

/** A column's type as a bulk load declares it. */
export interface SqlType {
  readonly name: string;
  /** A length (or `MAX`), a time's precision, or a decimal's precision and scale. */
  readonly sizes: readonly number[];
  readonly collation?: string;
}

const PLAIN: Readonly<Partial<Record<Kind, string>>> = {
  bool: 'bit',
  int16: 'smallint',
  int32: 'int',
  int64: 'bigint',
  float32: 'real',
  float64: 'float',
  date: 'date',
  uuid: 'uniqueidentifier',
};
const TIMED = { time: 'time', timestamp: 'datetime2', timestamptz: 'datetimeoffset' } as const;

/**
 * The type of the column that a field is loaded into. A field from the catalogue has that in `wire`, as SQL. For any
 * other it is the type that `columnSql` creates.
 */
export function sqlTypeOf({ type, wire, maxLength = Infinity }: Omit<Field, 'name'>): SqlType {
  const [, name, sizes, collation] = /^(\w+)(?:\((.+)\))?(?: COLLATE (\w+))?$/.exec(wire ?? '') ?? [];
  if (name)
    return { name, sizes: sizes?.split(',').map((size) => (size === 'max' ? MAX : Number(size))) ?? [], collation };
  if (type.kind === 'decimal') return { name: 'decimal', sizes: [type.precision, type.scale] };
  if ('precision' in type) return { name: TIMED[type.kind], sizes: [Math.min(type.precision, FINEST)] };
  const plain = PLAIN[type.kind];
  if (plain) return { name: plain, sizes: [] };
  const [varying, longest] = type.kind === 'bytes' ? ['varbinary', LONGEST_BYTES] : ['nvarchar', LONGEST_BYTES / 2];
  return { name: varying, sizes: [maxLength <= longest ? Math.max(maxLength, 1) : MAX] };
}

export function spell({ name, sizes, collation }: SqlType): string {
  const size = sizes.length > 0 ? `(${sizes.map((size) => (size === MAX ? 'max' : size)).join(',')})` : '';
  return `${name}${size}${collation ? ` COLLATE ${collation}` : ''}`;
}

export function typeSql(type: ColumnType): string {
  return spell(sqlTypeOf({ type }));
}

/** The type of a column that is created for a field, in a target table or a staging table. */
export function columnSql(field: Field, isKey = false): string {
  const type = sqlTypeOf(isKey ? holdKey(field) : field);
  if (type.name !== 'nvarchar') return spell(type);
  // A temporary table would take the collation of tempdb.
  return spell({ ...type, collation: isKey ? KEY_COLLATION : (type.collation ?? 'DATABASE_DEFAULT') });
}

/** The field of a column that is created as part of a key, which cannot be of unbounded length. */
export function holdKey(field: Field): Field {
  const { kind } = field.type;
  if (kind !== 'text' && kind !== 'bytes') return field;
  const maxLength = Math.min(field.maxLength ?? Infinity, kind === 'text' ? KEY_BYTES / 2 : KEY_BYTES);
  const wire = kind === 'text' ? spell({ name: 'nvarchar', sizes: [maxLength], collation: KEY_COLLATION }) : undefined;
  return { ...field, maxLength, wire };
}

export function hold(name: string, { type }: Reading): Field {
  // No type here holds more than 38 digits, and text keeps them all.
  if (type.kind === 'number' || type.kind === 'json') return { name, ...demandsOf(TEXT) };
  // Values that show microseconds or less are often followed by some with all seven digits.
  const finest = type.kind !== 'decimal' && 'precision' in type && type.precision >= 6;
  return { name, ...demandsOf(finest ? { ...type, precision: FINEST } : type) };
}

function demandsOf(type: ColumnType): Omit<Field, 'name'> {
  if (type.kind === 'text') return { type, utf16: true };
  if (type.kind === 'float32' || type.kind === 'float64') return { type, finite: true };
  if (type.kind === 'timestamptz') return { type, steps: 'digits', range: ['0001-01-01', '9999-12-31'] };
  return type.kind === 'time' || type.kind === 'timestamp' ? { type, steps: 'digits' } : { type };
}

/** A column's type as sys.columns has it, with an alias type followed down to what it is made of. */
export interface CatalogType {
  readonly type: string;
  /** In bytes, or `MAX`. */
  readonly length: number;
  readonly precision: number;
  readonly scale: number;
  readonly collation: string | null;
  readonly codePage: number | null;
}

type Mapping = Pick<TableColumn, 'cast' | 'bulk' | 'unwritable'> & { readonly field: Omit<Field, 'name'> };

const money = (precision: number): ColumnType => ({ kind: 'decimal', precision, scale: 4 });
const OWN_FORMS: Readonly<Record<string, Omit<Field, 'name'>>> = {
  tinyint: { type: { kind: 'int16' }, range: ['0', '255'] },
  money: { type: money(19), range: ['-922337203685477.5808', '922337203685477.5807'] },
  smallmoney: { type: money(10), range: ['-214748.3648', '214748.3647'] },
  datetime: { type: { kind: 'timestamp', precision: 3 }, steps: '300ths', range: ['1753-01-01', '9999-12-31'] },
  smalldatetime: { type: { kind: 'timestamp', precision: 0 }, steps: 'minutes', range: ['1900-01-01', '2079-06-06'] },
};
const SHORT_TEXT = { type: TEXT, utf16: true, maxLength: LONGEST_BYTES / 2 } as const;
/** These are staged as the types that replaced them, which the server assigns to them with no loss. */
const SUCCESSORS: Readonly<Record<string, string>> = { text: 'varchar', ntext: 'nvarchar', image: 'varbinary' };

/** How values reach a column. Those of a type with no encoder here are staged as text, for the server to read. */
export function mapType(column: CatalogType): Mapping {
  const { type: name, length, precision, scale, codePage } = column;
  const direct = (field: Omit<Field, 'name'>, ...sizes: number[]): Mapping => ({
    field: { ...field, wire: spell({ name, sizes, collation: column.collation ?? undefined }) },
    bulk: true,
  });
  const bounded = (size: number): number | undefined => (length === MAX ? undefined : size);
  const kindIn = (names: object): Kind | undefined =>
    Object.entries(names).find(([, sql]) => sql === name)?.[0] as Kind;
  if (Object.hasOwn(OWN_FORMS, name)) return direct(OWN_FORMS[name]);
  if (Object.hasOwn(SUCCESSORS, name))
    return { ...mapType({ ...column, type: SUCCESSORS[name], length: MAX }), bulk: false };
  if (kindIn(PLAIN)) return direct(demandsOf({ kind: kindIn(PLAIN) } as ColumnType));
  if (kindIn(TIMED)) return direct(demandsOf({ kind: kindIn(TIMED), precision: scale } as ColumnType), scale);
  const cast = (value: string): string => `CAST(${value} AS ${name})`;
  // These types are read as bytes, which arrive here as \x and hex digits. No text form of theirs starts so.
  const fromBytesOrText = (value: string): string =>
    `CASE WHEN LEFT(${value}, 2) = N'\\x' THEN ${cast(`CONVERT(varbinary(max), STUFF(${value}, 1, 1, N'0'), 1)`)} ELSE ${cast(value)} END`;
  switch (name) {
    case 'decimal':
    case 'numeric':
      return direct({ type: { kind: 'decimal', precision, scale } }, precision, scale);
    case 'char':
    case 'varchar': {
      const page = codePage === UTF8 ? undefined : (codePage ?? undefined);
      return direct({ type: TEXT, maxLength: bounded(length), maxBytes: bounded(length), codePage: page }, length);
    }
    case 'nchar':
    case 'nvarchar':
      return direct({ type: TEXT, utf16: true, maxLength: bounded(length / 2) }, bounded(length / 2) ?? MAX);
    case 'sysname':
      return mapType({ ...column, type: 'nvarchar', length: 256 });
    case 'binary':
    case 'varbinary':
      return direct(
        { type: { kind: 'bytes' }, maxLength: bounded(length), padded: name === 'binary' || undefined },
        length,
      );
    case 'xml':
      // Style 1 keeps white space. The server stores no declaration, and refuses one that names another encoding than UTF-16.
      return {
        field: { type: TEXT },
        bulk: false,
        cast: (value) =>
          `CONVERT(xml, CASE WHEN LEFT(${value}, 14) = N'<?xml version=' THEN STUFF(${value}, 1, CHARINDEX(N'?>', ${value}) + 1, N'') ELSE ${value} END, 1)`,
      };
    case 'sql_variant':
      return { field: SHORT_TEXT, bulk: false, cast };
    case 'hierarchyid':
      return { field: SHORT_TEXT, bulk: false, cast: fromBytesOrText };
    case 'geometry':
    case 'geography':
      return { field: { type: TEXT }, bulk: false, cast: fromBytesOrText };
    case 'json':
      return { field: { type: TEXT }, bulk: false, cast };
    case 'timestamp':
    case 'rowversion':
      return { field: { type: { kind: 'bytes' } }, bulk: false, unwritable: 'is a rowversion, which the server sets' };
    default:
      return { field: { type: TEXT }, bulk: false, unwritable: `has the type ${name}, which Millrace cannot write` };
  }
}
