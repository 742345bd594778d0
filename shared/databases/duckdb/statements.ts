import { respell } from '../../buffer/text/value.ts';
import { TEXT } from '../../buffer/types.ts';
import { RunError } from '../../errors.ts';
import type { SourceBatch } from '../source.ts';
import { firstOf, type Statements, standardStatements, type Value } from '../statements.ts';
import type { DuckdbConnection } from './connection.ts';
import { Decoder } from './decoder.ts';
import { sourceColumn } from './source-types.ts';
import { syntax } from './syntax.ts';

export const statements: Statements = {
  ...standardStatements(syntax),
  // A statement that writes cannot be described before it runs, so the types come with the values.
  async firstRow(connection, { text, params }) {
    const sql = `WITH "millrace result" AS (\n${text}\n) SELECT CAST(to_json([*COLUMNS(*)]) AS VARCHAR)
      FROM (SELECT typeof(COLUMNS(*)), CAST(COLUMNS(*) AS VARCHAR), alias(COLUMNS(*)) FROM "millrace result" LIMIT 1)`;
    async function* batches(): AsyncGenerator<SourceBatch> {
      const decoder = new Decoder([TEXT]);
      for await (const chunk of (connection as DuckdbConnection).stream(sql, params)) yield* decoder.read(chunk);
      yield decoder.batch.take();
    }
    const json = (await firstOf(batches(), [{ name: '', type: TEXT }]))?.[0].text;
    if (!json) return undefined;
    const list: string[] = JSON.parse(json);
    const width = list.length / 3;
    return list
      .slice(0, width)
      .map((type, index) => ({ ...valueAt(index, type, list[width + index]), name: list[2 * width + index] }));
  },
};

function valueAt(index: number, sqlType: string, text: string | null): Value {
  const { field } = sourceColumn('', sqlType, false);
  // DuckDB's text for a list or a struct is not JSON.
  const type = field.type.kind === 'json' && sqlType !== 'JSON' ? TEXT : field.type;
  if (text === null) return { type, text };
  if (type.kind === 'bytes') {
    const hex = text.replace(/\\x(..)|./gs, (sign, digits?: string) => digits ?? sign.charCodeAt(0).toString(16));
    return { type, text: `\\x${hex.toLowerCase()}` };
  }
  const read = respell(text, type);
  if ('reason' in read) throw new RunError(`column ${index + 1} of the result ${read.reason}`);
  return { type, ...read };
}
