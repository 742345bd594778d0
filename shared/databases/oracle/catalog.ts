import type { ForeignKey, TableName } from '../database.ts';
import type { ResultColumn, Session } from './driver.ts';

/** A column's type, from the catalogue or from a query. */
export interface OracleType {
  /** Without any size: `NUMBER`, `TIMESTAMP WITH TIME ZONE`. */
  readonly type: string;
  readonly precision?: number;
  /** Also the digits of a second. */
  readonly scale?: number;
  /** Of a text or a RAW, in the unit that it was declared in. */
  readonly length?: number;
  readonly inBytes?: boolean;
  /** The most bytes that a value has. */
  readonly bytes?: number;
}

export interface CatalogColumn extends OracleType {
  readonly name: string;
  readonly required?: boolean;
  readonly hasDefault?: boolean;
  readonly virtual?: boolean;
  readonly invisible?: boolean;
  /** It is an identity column that takes no value of a load's. */
  readonly always?: boolean;
  readonly comment?: string;
}

export interface Found extends Required<TableName> {
  /** `TABLE` or `VIEW`. Undefined if there is neither. */
  readonly kind?: string;
}

type Texts = (string | null)[][];

const OWNER = "NVL(:p1, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'))";
const OBJECT = `SELECT ${OWNER}, (SELECT MIN(object_type) FROM all_objects
    WHERE owner = ${OWNER} AND object_name = :p2 AND object_type IN ('TABLE', 'VIEW')) FROM dual`;
/** A login's own synonym comes before a public one. */
const SYNONYM = `SELECT table_owner, table_name FROM all_synonyms
  WHERE synonym_name = :p2 AND db_link IS NULL AND (owner = ${OWNER} OR (owner = 'PUBLIC' AND :p1 IS NULL))
  ORDER BY CASE WHEN owner = 'PUBLIC' THEN 1 ELSE 0 END`;

/** A hidden column that a user made is INVISIBLE. Those that store values are listed, after the others. */
const COLUMNS = `SELECT c.column_name, c.data_type, c.data_precision, c.data_scale, c.char_length, c.char_used, c.data_length,
    c.nullable, c.default_length, c.virtual_column, i.generation_type, m.comments, c.hidden_column
  FROM all_tab_cols c
  LEFT JOIN all_tab_identity_cols i ON i.owner = c.owner AND i.table_name = c.table_name AND i.column_name = c.column_name
  LEFT JOIN all_col_comments m ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
  WHERE c.owner = :p1 AND c.table_name = :p2
    AND (c.hidden_column = 'NO' OR (c.user_generated = 'YES' AND (c.virtual_column = 'NO' OR c.data_type = 'XMLTYPE')))
  ORDER BY c.column_id NULLS LAST, c.internal_column_id`;

const PRIMARY_KEY = `SELECT c.column_name FROM all_constraints k
  JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
  WHERE k.owner = :p1 AND k.table_name = :p2 AND k.constraint_type = 'P' AND k.status = 'ENABLED' ORDER BY c.position`;

const CHILDREN = `SELECT f.owner, f.table_name, f.constraint_name, c.column_name, p.column_name FROM all_constraints k
  JOIN all_constraints f ON f.r_owner = k.owner AND f.r_constraint_name = k.constraint_name
  JOIN all_cons_columns c ON c.owner = f.owner AND c.constraint_name = f.constraint_name
  JOIN all_cons_columns p ON p.owner = k.owner AND p.constraint_name = k.constraint_name AND p.position = c.position
  WHERE k.owner = :p1 AND k.table_name = :p2 AND f.status = 'ENABLED' ORDER BY f.owner, f.constraint_name, c.position`;

/** The scale that a query reports for a NUMBER that has none. */
const NO_SCALE = -127;

export async function texts(session: Session, sql: string, ...params: string[]): Promise<Texts> {
  return (await session.select(sql, params)).rows as Texts;
}

/** What a name stands for, by way of a synonym if it is one. */
export async function find(session: Session, { schema = '', name }: TableName, synonyms = true): Promise<Found> {
  const [[owner, kind]] = await texts(session, OBJECT, schema, name);
  const [other] = kind === null && synonyms ? await texts(session, SYNONYM, schema, name) : [];
  const meant = other && (await find(session, { schema: other[0] ?? '', name: other[1] ?? '' }, false));
  return meant?.kind ? meant : { schema: owner ?? '', name, kind: kind ?? undefined };
}

export async function columnsOf(session: Session, { schema, name }: Found): Promise<CatalogColumn[]> {
  const rows = await texts(session, COLUMNS, schema, name);
  const count = (text: string | null): number | undefined => (text === null ? undefined : Number(text));
  return rows.map(
    ([name, type, precision, scale, length, unit, bytes, nullable, preset, virtual, identity, note, hidden]) => ({
      name: name ?? '',
      type: (type ?? '').replace(/\(\d+\)/g, ''),
      precision: count(precision),
      scale: count(scale),
      length: count(type === 'RAW' ? bytes : unit === null ? null : length),
      inBytes: unit === 'B',
      bytes: count(bytes),
      required: nullable === 'N',
      hasDefault: Number(preset) > 0 || identity !== null,
      // An XMLTYPE is listed as virtual, being kept in a hidden column.
      virtual: virtual === 'YES' && type !== 'XMLTYPE',
      invisible: hidden === 'YES' || undefined,
      always: identity === 'ALWAYS',
      comment: note ?? undefined,
    }),
  );
}

/** A query's column, as the catalogue would have it. Its length is no less than its characters. */
export function columnOfQuery(column: ResultColumn): CatalogColumn {
  const { name, dbTypeName: type = '', precision, scale, byteSize } = column;
  if (type.startsWith('TIMESTAMP')) return { name, type, scale: precision };
  if (type !== 'NUMBER') return { name, type: type.replace(/^SYS\./, ''), length: byteSize || undefined };
  if (!precision) return { name, type };
  return scale === NO_SCALE ? { name, type: 'FLOAT', precision } : { name, type, precision, scale };
}

export async function primaryKeyOf(session: Session, { schema, name }: Found): Promise<string[]> {
  return (await texts(session, PRIMARY_KEY, schema, name)).flat() as string[];
}

export async function childrenOf(session: Session, { schema, name }: Found): Promise<ForeignKey[]> {
  const keys = new Map<string, { table: TableName; columns: string[]; parentColumns: string[] }>();
  const rows = (await texts(session, CHILDREN, schema, name)) as string[][];
  for (const [owner, table, constraint, column, parentColumn] of rows) {
    const id = `${owner}"${constraint}`;
    const key = keys.get(id) ?? { table: { schema: owner, name: table }, columns: [], parentColumns: [] };
    key.columns.push(column);
    key.parentColumns.push(parentColumn);
    keys.set(id, key);
  }
  return [...keys.values()];
}

/** The type as it is declared. */
export function declared({ type, precision, scale, length, inBytes }: OracleType): string {
  if (type === 'NUMBER') return scale === undefined ? type : `NUMBER(${precision ?? 38}${scale ? `,${scale}` : ''})`;
  if (type === 'FLOAT') return `FLOAT(${precision})`;
  if (type.startsWith('TIMESTAMP')) return type.replace('TIMESTAMP', `TIMESTAMP(${scale ?? 9})`);
  if (type === 'INTERVAL DAY TO SECOND') return `INTERVAL DAY(${precision ?? 9}) TO SECOND(${scale ?? 9})`;
  if (type === 'INTERVAL YEAR TO MONTH') return `INTERVAL YEAR(${precision ?? 9}) TO MONTH`;
  if (!/CHAR|^RAW$/.test(type)) return type;
  return `${type}(${length ?? 1}${/^(VARCHAR2|CHAR)$/.test(type) ? (inBytes ? ' BYTE' : ' CHAR') : ''})`;
}

/** As in SQL, a plain word stands for its capitals. */
export function fold(word: string): string {
  return word.toUpperCase();
}
