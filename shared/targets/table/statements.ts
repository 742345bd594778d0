import { type ColumnType, TEXT } from '../../buffer/types.ts';
import type { LooseText, Move } from '../../databases/database.ts';
import { EVERY_ROW, type Values } from '../../databases/dialect.ts';
import { oneOf, quote, quoteTable } from '../../databases/sql.ts';
import type { UnitResult } from '../../ledger/unit.ts';
import type { Publication } from './publication.ts';
import type { Stage } from './staging.ts';

export type Columns = Move['columns'];

/** A publication whose rows are in a staging table. */
export interface Staged extends Publication {
  readonly stage: Stage;
  readonly columns: Columns;
  readonly groups: readonly UnitGroup[];
}

/** Staged files that have the same columns, so that one statement can write their rows. */
interface UnitGroup {
  /** The condition for their rows in the staging table `s`. */
  readonly rows: string;
  readonly columns: Columns;
}

/** With `inOrder`, only neighbours share a group, so that writing group after group keeps the input order. */
export function groupUnits(units: readonly UnitResult[], columns: Columns, inOrder: boolean): UnitGroup[] {
  if (columns.every(({ lackedBy }) => lackedBy.length === 0)) return [{ rows: EVERY_ROW, columns }];
  const groups: { units: number[]; lacks: readonly number[] }[] = [];
  const latest = new Map<string, (typeof groups)[number]>();
  for (const { unit, lacks = [] } of units.filter(({ rows }) => rows > 0).sort((a, b) => a.unit - b.unit)) {
    let group = latest.get(lacks.join());
    if (!group || (inOrder && group !== groups.at(-1))) {
      group = { units: [], lacks };
      groups.push(group);
      latest.set(lacks.join(), group);
    }
    group.units.push(unit);
  }
  return groups.map(({ units, lacks }) => ({
    rows: oneOf('s.mr_file', units),
    // An INSERT needs a column.
    columns: lacks.length === columns.length ? columns : columns.filter((_, index) => !lacks.includes(index)),
  }));
}

/** The SQL that the modes share. In it the table is `t`, and staged rows are `s`. */
export function statementsOf({ access, table, columns }: Staged, loose: ReadonlyMap<string, LooseText>) {
  const { dialect } = access.database;
  const tableSql = quoteTable(table);
  const byName = new Map(columns.map((column) => [column.field.name, column]));
  const has = (name: string): boolean => byName.has(name);
  const typeOf = (name: string): ColumnType => byName.get(name)?.field.type ?? TEXT;
  const staged = (name: string): string => byName.get(name)?.staged ?? 'NULL';
  /** The staged value of a column, as the table's type. */
  const value = (name: string): string => byName.get(name)?.cast?.(staged(name)) ?? staged(name);

  /** The staged values of some columns, as a list that is grouped as the table would group them. */
  function compared(names: readonly string[]): string {
    return names.map((name) => loose.get(name)?.compared(value(name)) ?? value(name)).join(', ');
  }

  function matches(key: readonly string[], alias = 't'): string {
    return key.map((name) => `${alias}.${quote(name)} = ${compared([name])}`).join(' AND ');
  }

  function insert(from: string, where: string, columns: Columns): string {
    const { options } = access;
    return dialect.insert({
      table,
      columns: columns.map((column) => ({ column, value: value(column.field.name) })),
      from: `FROM ${from} s WHERE ${where} ${options.connections === 1 ? 'ORDER BY s.mr_order' : ''}`,
      fastLoad: options.fastLoad,
    });
  }

  /** Updates the rows whose keys the table has, and inserts the others. */
  function merge(from: string, where: string, key: readonly string[], written: Columns): string[] {
    const others = written.filter(({ field, identity }) => !key.includes(field.name) && !identity);
    const update = (columns: Columns, condition: string): string[] => {
      const set: Values = columns.map(({ field }) => [quote(field.name), value(field.name)]);
      const on = `${where} AND ${matches(key)} AND (${condition})`;
      const match = { table: tableSql, alias: 't', from: `${from} s`, on };
      return set.length > 0 ? [dialect.update(match, set)] : [];
    };
    const differs = others
      .flatMap(({ field, referenced }) =>
        referenced ? `t.${quote(field.name)} IS DISTINCT FROM ${value(field.name)}` : [],
      )
      .join(' OR ');
    const calm = others.filter(({ referenced }) => !referenced);
    const updates =
      differs === '' ? update(others, EVERY_ROW) : [...update(calm, `NOT (${differs})`), ...update(others, differs)];
    const missing = `${where} AND NOT EXISTS (SELECT 1 FROM ${tableSql} t WHERE ${matches(key)})`;
    return [...updates, insert(from, missing, written)];
  }

  return { table: tableSql, loose, has, typeOf, staged, compared, matches, insert, merge };
}

export type Statements = ReturnType<typeof statementsOf>;
