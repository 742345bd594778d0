import { type ColumnType, TEXT } from '../../buffer/types.ts';
import type { LooseText, Move, Table } from '../../databases/database.ts';
import { EVERY_ROW, type Values } from '../../databases/dialect.ts';
import { quote, quoteTable } from '../../databases/sql.ts';
import type { TableAccess } from './access.ts';

export type Columns = Move['columns'];

/** The SQL that the modes share. In it the table is `t`, and staged rows are `s`. */
export class Statements {
  readonly table: string;
  readonly loose: ReadonlyMap<string, LooseText>;
  readonly #access: TableAccess;
  readonly #table: Table;
  readonly #columns: ReadonlyMap<string, Columns[number]>;

  constructor(access: TableAccess, table: Table, columns: Columns, loose: ReadonlyMap<string, LooseText>) {
    this.table = quoteTable(table);
    this.loose = loose;
    this.#access = access;
    this.#table = table;
    this.#columns = new Map(columns.map((column) => [column.field.name, column]));
  }

  has(name: string): boolean {
    return this.#columns.has(name);
  }

  typeOf(name: string): ColumnType {
    return this.#columns.get(name)?.field.type ?? TEXT;
  }

  staged(name: string): string {
    return this.#columns.get(name)?.staged ?? 'NULL';
  }

  /** The staged values of some columns, as a list that is grouped as the table would group them. */
  compared(names: readonly string[]): string {
    return names.map((name) => this.loose.get(name)?.compared(this.#value(name)) ?? this.#value(name)).join(', ');
  }

  matches(key: readonly string[], alias = 't'): string {
    return key.map((name) => `${alias}.${quote(name)} = ${this.compared([name])}`).join(' AND ');
  }

  insert(from: string, where: string, columns: Columns): string {
    const { database, options } = this.#access;
    return database.dialect.insert({
      table: this.#table,
      columns: columns.map((column) => ({ column, value: this.#value(column.field.name) })),
      from: `FROM ${from} s WHERE ${where} ${options.connections === 1 ? 'ORDER BY s.mr_order' : ''}`,
      fastLoad: options.fastLoad,
    });
  }

  /** Updates the rows whose keys the table has, and inserts the others. */
  merge(from: string, where: string, key: readonly string[], written: Columns): string[] {
    const others = written.filter(({ field, identity }) => !key.includes(field.name) && !identity);
    const update = (columns: Columns, condition: string): string[] => {
      const set: Values = columns.map(({ field }) => [quote(field.name), this.#value(field.name)]);
      const on = `${where} AND ${this.matches(key)} AND (${condition})`;
      const match = { table: this.table, alias: 't', from: `${from} s`, on };
      return set.length > 0 ? [this.#access.database.dialect.update(match, set)] : [];
    };
    const differs = others
      .flatMap(({ field, referenced }) =>
        referenced ? `t.${quote(field.name)} IS DISTINCT FROM ${this.#value(field.name)}` : [],
      )
      .join(' OR ');
    const calm = others.filter(({ referenced }) => !referenced);
    const updates =
      differs === '' ? update(others, EVERY_ROW) : [...update(calm, `NOT (${differs})`), ...update(others, differs)];
    const missing = `${where} AND NOT EXISTS (SELECT 1 FROM ${this.table} t WHERE ${this.matches(key)})`;
    return [...updates, this.insert(from, missing, written)];
  }

  /** The staged value of a column, as the table's type. */
  #value(name: string): string {
    return this.#columns.get(name)?.cast?.(this.staged(name)) ?? this.staged(name);
  }
}
