import type { Field } from '../buffer/column.ts';
import type { Connection, Database, Table, TableColumn } from '../databases/database.ts';
import type { DatabaseKind } from '../databases/index.ts';
import { columnsOf, declared } from '../databases/oracle/catalog.ts';
import type { OracleConnection } from '../databases/oracle/connection.ts';
import { quote, quoteTable } from '../databases/sql.ts';
import type { Pipeline } from '../pipeline/model.ts';

/** Each gives the columns of a table with their types, as the database itself spells them. */
const NATIVE_TYPES: Partial<Record<DatabaseKind, (session: Connection, table: Table) => Promise<Native[]>>> = {
  postgres: (session, table) =>
    session.select(
      'SELECT attname AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute WHERE attrelid = $1::regclass',
      [quoteTable(table)],
    ),
  duckdb: (session, table) =>
    session.select(`SELECT column_name AS name, column_type AS type FROM (DESCRIBE ${quoteTable(table)})`),
  oracle: async (session, table) =>
    (await columnsOf((session as OracleConnection).session, table)).map((column) => ({
      name: column.name,
      type: declared(column),
    })),
};

interface Native {
  readonly name: string;
  readonly type: string;
}

export interface Twin {
  readonly definitions: string;
  readonly fields: readonly Field[];
}

/**
 * The definitions of a table with the same columns and types, and nothing that reaches the user's other objects: no
 * default, sequence, trigger or foreign key. It keeps the primary key if the rows bring its values.
 */
export async function twinDefinitions(
  database: Database,
  kind: DatabaseKind,
  session: Connection,
  table: Table,
  flow: Pipeline,
): Promise<Twin> {
  const columns = (table.columns ?? []).filter(({ unwritable }) => unwritable === undefined);
  const natives = (await NATIVE_TYPES[kind]?.(session, table)) ?? [];
  const isBrought = (name: string): boolean =>
    columns.some(({ field, hasDefault, identity }) => field.name === name && !hasDefault && !identity);
  const findsRows = flow.mode === 'upsert' && flow.key.length === 0;
  const key = findsRows || table.primaryKey.every(isBrought) ? table.primaryKey : [];
  const definition = ({ field }: TableColumn): string => {
    const isKey = key.includes(field.name);
    const type = natives.find(({ name }) => name === field.name)?.type ?? database.columnSql(field, isKey);
    // A domain may have a default of its own, which may take from a sequence.
    return `${quote(field.name)} ${type}${kind === 'postgres' ? ' DEFAULT NULL' : ''}`;
  };
  const primary = key.length > 0 ? [`PRIMARY KEY (${key.map(quote).join(', ')})`] : [];
  return {
    definitions: [...columns.map(definition), ...primary].join(', '),
    fields: columns.map(({ field }) => field),
  };
}
