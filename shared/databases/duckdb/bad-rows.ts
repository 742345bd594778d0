import { nameKey } from '../../buffer/types.ts';
import type { Connection, Move } from '../database.ts';
import { EVERY_ROW } from '../dialect.ts';
import { ALTERED, quote, quoteTable } from '../sql.ts';
import { type Constraint, THIS_TABLE } from './catalog.ts';

/** A query for the `mr_order` and `mr_file` of the rows that break one rule. */
interface Rule {
  readonly rows: string;
  readonly column?: string;
  readonly reason: string;
  /** The rows collide with earlier staged ones, and would not if those went. */
  readonly relative?: boolean;
}

const VOLATILE = /nextval|uuid|random/i;
const NOT_OF_TYPE = 'was refused by the database: it is not a value of the type of the target column';

/** An error ends a DuckDB transaction, and there are no savepoints. So the table's rules are asked of the rows first. */
export async function applyMove(connection: Connection, move: Move, most: number): Promise<void> {
  const rules = await rulesOf(connection, move);
  const remove = async (found: readonly Rule[], firstFileOnly: boolean): Promise<boolean> => {
    if (found.length === 0) return false;
    const all = found
      .map((rule, index) => `SELECT mr_order, mr_file, ${index} AS rule FROM (${rule.rows})`)
      .join(' UNION ALL ');
    const rows = await connection.select<{ order: number; file: number; rule: number }>(
      `SELECT mr_order AS "order", mr_file AS file, min(rule) AS rule FROM (${all}) GROUP BY mr_order, mr_file
        QUALIFY row_number() OVER (PARTITION BY mr_file ORDER BY mr_order) <= ${move.wholeFiles ? 1 : most}
        ORDER BY 1 ${firstFileOnly ? 'LIMIT 1' : ''}`,
    );
    await move.refuse(
      rows.map(({ order, rule }) => ({ order, column: found[rule].column, reason: found[rule].reason })),
    );
    const [column, values] = move.wholeFiles
      ? ['mr_file', rows.map((row) => row.file)]
      : ['mr_order', rows.map((row) => row.order)];
    if (rows.length > 0)
      await connection.run(`DELETE FROM ${move.stage} WHERE ${column} IN (SELECT unnest(CAST($1 AS BIGINT[])))`, [
        JSON.stringify(values),
      ]);
    return rows.length > 0;
  };
  const absolute = rules.filter((rule) => !rule.relative);
  const relative = rules.filter((rule) => rule.relative);
  while (await remove(absolute, false));
  // Taking a file away can clear the rows of a later one, so those files go one at a time.
  while (await remove(relative, move.wholeFiles));
  await move.apply(EVERY_ROW);
}

async function rulesOf(connection: Connection, { stage, table, columns, key, supplied = [] }: Move): Promise<Rule[]> {
  const params = [table.schema, table.name];
  const constraints = await connection.select<Constraint>(
    `SELECT * FROM duckdb_constraints() WHERE ${THIS_TABLE}`,
    params,
  );
  const indexes = await connection.select<{ name: string; parts: string[] }>(
    `SELECT index_name AS name, CAST(expressions AS VARCHAR[]) AS parts FROM duckdb_indexes() WHERE ${THIS_TABLE} AND is_unique`,
    params,
  );
  const written = new Set(columns.map(({ field }) => nameKey(field.name)));
  const all = await connection.select<{ name: string; type: string; fallback: string | null }>(
    `SELECT column_name AS name, data_type AS type, column_default AS fallback FROM duckdb_columns()
        WHERE ${THIS_TABLE} AND NOT is_generated`,
    params,
  );
  const others = all.filter(({ name }) => !written.has(nameKey(name)));
  // What such a default will be is not known here, so a rule that needs one is left to the database.
  const unknown = new Set(others.filter(({ fallback }) => VOLATILE.test(fallback ?? '')).map(({ name }) => name));
  for (const name of supplied) unknown.add(name);
  const values = [
    ...columns.map(({ cast, staged, field, lackedBy }) => {
      const given = cast?.(staged) ?? staged;
      const { type, fallback } = all.find(({ name }) => name === field.name) ?? {};
      const defaulted = lackedBy.length > 0 && fallback && !VOLATILE.test(fallback) && key.length === 0;
      const value = defaulted
        ? `if(s.mr_file IN (${lackedBy.join(', ')}), CAST(${fallback} AS ${type}), ${given})`
        : given;
      return `${value} AS ${quote(field.name)}`;
    }),
    ...others.map(
      ({ name, type, fallback }) =>
        `CAST(${unknown.has(name) ? 'NULL' : (fallback ?? 'NULL')} AS ${type}) AS ${quote(name)}`,
    ),
  ];
  // Longer than any name in the table, so that the rules can use those as they are.
  const mark = '_'.repeat(Math.max(1, ...[...columns, ...(table.columns ?? [])].map(({ field }) => field.name.length)));
  const tracking = `order${mark} AS mr_order, file${mark} AS mr_file`;
  const rows = `(SELECT s.mr_order AS order${mark}, s.mr_file AS file${mark}, ${values.join(', ')} FROM ${stage} s) n`;
  const where = (condition: string): string => `SELECT ${tracking} FROM ${rows} WHERE ${condition}`;
  const refused = (what: string): string => `was refused by the database: it breaks ${what}`;
  const keyOf = key.length > 0 ? `row(${key.map(quote).join(', ')})` : undefined;
  const unique = (parts: readonly string[], column: string | undefined, what: string): Rule[] => {
    const tuple = `row(${parts.join(', ')})`;
    const whole = parts.map((part) => `${part} IS NOT NULL`).join(' AND ');
    const mine = `(SELECT ${tracking}, ${tuple} AS tuple, ${keyOf ?? `order${mark}`} AS who FROM ${rows} WHERE ${whole})`;
    const theirs = `(SELECT ${tuple} AS tuple${keyOf ? `, ${keyOf} AS who` : ''} FROM ${quoteTable(table)})`;
    const reason = refused(`${what}, as another row has the same value`);
    const withTable = `FROM ${mine} a SEMI JOIN ${theirs} b ON a.tuple = b.tuple ${keyOf ? 'AND a.who <> b.who' : ''}`;
    const withEarlier = `FROM ${mine} QUALIFY who <> first_value(who) OVER (PARTITION BY tuple ORDER BY mr_order)`;
    return [
      { column, reason, rows: withTable },
      { column, reason, rows: withEarlier, relative: true },
    ];
  };
  return [
    ...columns.flatMap(({ cast, alters, staged, field }): Rule[] => {
      const test = (condition: string, reason: string): Rule => ({
        column: field.name,
        reason,
        rows: `FROM ${stage} s WHERE ${staged} IS NOT NULL AND ${condition}`,
      });
      return [
        ...(cast ? [test(`${cast(staged)} IS NULL`, NOT_OF_TYPE)] : []),
        ...(alters ? [test(alters(staged), ALTERED)] : []),
      ];
    }),
    ...constraints.flatMap((constraint): Rule[] => {
      const names = constraint.constraint_column_names;
      const [column] = names;
      const reason = refused(constraint.constraint_text);
      if (names.some((name) => unknown.has(name))) return [];
      switch (constraint.constraint_type) {
        case 'NOT NULL': {
          const { lackedBy = [], hasDefault } = columns.find(({ field }) => field.name === column) ?? {};
          const conditions = [`${quote(column)} IS NULL`];
          if (lackedBy.length > 0) {
            // A row that leaves the column out gets its default, or keeps the value of the row that it updates.
            const same = key.map((name) => `t.${quote(name)} = n.${quote(name)}`).join(' AND ');
            const earlier =
              key.length > 0 &&
              `EXISTS (FROM ${quoteTable(table)} t WHERE ${same}) OR EXISTS (FROM (FROM ${rows}) t WHERE ${same} AND t.order${mark} < n.order${mark} AND t.${quote(column)} IS NOT NULL)`;
            conditions.push(`NOT (file${mark} IN (${lackedBy.join(', ')}) AND (${hasDefault || earlier}))`);
          }
          return [{ column, reason, rows: where(conditions.join(' AND ')) }];
        }
        case 'CHECK':
          return [{ column, reason, rows: where(`NOT (${constraint.expression})`) }];
        case 'PRIMARY KEY':
        case 'UNIQUE':
          return unique(names.map(quote), column, constraint.constraint_text);
        case 'FOREIGN KEY': {
          const parent = quoteTable({ schema: table.schema, name: constraint.referenced_table ?? '' });
          const match = names.map((name, i) => `p.${quote(constraint.referenced_column_names[i])} = n.${quote(name)}`);
          const given = names.map((name) => `${quote(name)} IS NOT NULL`);
          const orphaned = `${given.join(' AND ')} AND NOT EXISTS (FROM ${parent} p WHERE ${match.join(' AND ')})`;
          return [{ column, reason, rows: where(orphaned) }];
        }
        default:
          return [];
      }
    }),
    ...indexes.flatMap(({ name, parts }) =>
      unique(parts, columns.find(({ field }) => parts[0].includes(field.name))?.field.name, `the unique index ${name}`),
    ),
  ];
}
