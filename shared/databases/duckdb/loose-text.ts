import type { Connection, LooseText, Table } from '../database.ts';
import { tokensOf } from '../lexer.ts';
import { THIS_TABLE } from './catalog.ts';
import { syntax } from './syntax.ts';

/** Only a table's definition tells the collations of its columns. */
export async function looseText(connection: Connection, { schema, name }: Table): Promise<Map<string, LooseText>> {
  const [{ sql }] = await connection.select<{ sql: string }>(`SELECT sql FROM duckdb_tables() WHERE ${THIS_TABLE}`, [
    schema,
    name,
  ]);
  const loose = new Map<string, LooseText>();
  const tokens = tokensOf(sql, syntax);
  let [depth, start] = [0, 0];
  for (const [index, { text, at }] of tokens.entries()) {
    depth += text === '(' ? 1 : text === ')' ? -1 : 0;
    if (depth !== 1) continue;
    // The definition of a column starts after each of these.
    if (text === '(' || text === ',') start = index + 1;
    if (text !== 'COLLATE' || tokens[start + 1].text !== 'VARCHAR') continue;
    const collation = /^COLLATE "?([\w.]+)/.exec(sql.slice(at))?.[1];
    const column = tokens[start].text.replace(/^"(.*)"$/s, '$1').replaceAll('""', '"');
    loose.set(column, { compared: (value) => `(${value} COLLATE ${collation})` });
  }
  return loose;
}
