import type { Refusal } from '../../databases/database.ts';
import { quote } from '../../databases/sql.ts';
import { show } from '../../errors.ts';
import type { Staged, Statements } from './statements.ts';

/**
 * The staged rows whose key differs from that of an earlier one, or of a row of the table, although the table takes the
 * two for the same. It returns enough of them to fail their file.
 */
export async function mergedKeys(staged: Staged, sql: Statements, key: readonly string[]): Promise<Refusal[]> {
  const { access, session, stage } = staged;
  const { dialect } = access.database;
  const found = new Map<number, Refusal>();
  for (const name of key.every((each) => sql.has(each)) ? key : []) {
    const loose = sql.loose.get(name);
    if (!loose) continue;
    const [own, held] = [sql.staged(name), `t.${quote(name)}`];
    const { exact = dialect.exact } = loose;
    // A column of fixed length keeps no trace of a value's own trailing spaces.
    const stored = (text: string): string => exact(loose.padded ? `rtrim(${text})` : text);
    const queries = {
      'an earlier row': `SELECT mr_order, mr_file, other FROM (
        SELECT s.mr_order, s.mr_file, ${own} AS own, first_value(${own}) OVER (PARTITION BY ${sql.compared(key)} ORDER BY s.mr_order) AS other
        FROM ${stage.sql} s) w WHERE ${exact('own')} <> ${exact('other')}`,
      'a row of the table': `SELECT s.mr_order, s.mr_file, ${held} AS other FROM ${stage.sql} s
        JOIN ${sql.table} t ON ${sql.matches(key)} WHERE ${stored(own)} <> ${stored(held)}`,
    };
    for (const [whose, query] of Object.entries(queries)) {
      const rows = await session.select<{ mr_order: number; other: string }>(
        `SELECT mr_order, ${dialect.shown('other', sql.typeOf(name))} AS other FROM (
          SELECT mr_order, other, dense_rank() OVER (PARTITION BY mr_file ORDER BY mr_order) AS nth FROM (${query}) m) n
        WHERE nth <= ${(access.flow.rejects?.maxErrors ?? 0) + 1}`,
      );
      for (const { mr_order: order, other } of rows) {
        const reason = `differs from ${show(other)}, the key of ${whose}, but the column's collation or padding makes the two the same; mend the keys, or have the column tell them apart`;
        found.set(order, { order, column: name, reason });
      }
    }
  }
  return [...found.values()];
}
