import type { Field } from '../buffer/column.ts';
import type { Connection, Database, Table, TableColumn } from '../databases/database.ts';
import { quote } from '../databases/sql.ts';
import type { Load } from '../pipeline/model.ts';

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
  session: Connection,
  table: Table,
  load: Load,
): Promise<Twin> {
  const columns = (table.columns ?? []).filter(({ unwritable }) => unwritable === undefined);
  const natives = (await database.declaredTypes?.(session, table)) ?? [];
  const isBrought = (name: string): boolean =>
    columns.some(({ field, hasDefault, identity }) => field.name === name && !hasDefault && !identity);
  const findsRows = load.mode === 'upsert' && load.key.length === 0;
  const key = findsRows || table.primaryKey.every(isBrought) ? table.primaryKey : [];
  const definition = ({ field }: TableColumn): string => {
    const isKey = key.includes(field.name);
    const type = natives.find(({ name }) => name === field.name)?.type ?? database.columnSql(field, isKey);
    return `${quote(field.name)} ${type}`;
  };
  const primary = key.length > 0 ? [`PRIMARY KEY (${key.map(quote).join(', ')})`] : [];
  return {
    definitions: [...columns.map(definition), ...primary].join(', '),
    fields: columns.map(({ field }) => field),
  };
}
