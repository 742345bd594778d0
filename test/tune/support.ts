import { expect } from 'vitest';
import { runPipeline } from '../../shared/job/run.ts';
import { resolvePipeline } from '../../shared/pipeline/resolve.ts';
import { withTwin } from '../../shared/tune/scratch.ts';
import { queryPostgres } from '../support/postgres-database.ts';

/** Every schema, table, row and sequence, but for the fake Oracle's catalogue. */
export async function contentOf(url: string) {
  const query = (sql: string) => queryPostgres(url, sql);
  const tables = await query(`SELECT table_schema, table_name,
      query_to_xml(format('SELECT * FROM %I.%I t ORDER BY t::text', table_schema, table_name), true, false, '')::text
    FROM information_schema.tables WHERE table_schema NOT IN ('pg_catalog', 'information_schema', 'ora') ORDER BY 1, 2`);
  const schemas = await query("SELECT nspname FROM pg_namespace WHERE nspname NOT LIKE 'pg%' ORDER BY 1");
  return { tables, schemas, sequences: await query('SELECT * FROM pg_sequences ORDER BY 1, 2') };
}

/** One run of a sweep. */
export async function onTwin(input, base, look = async () => {}) {
  return withTwin(await resolvePipeline({ input, base }, {}), async (twin) => {
    const summary = await runPipeline(twin);
    await look(twin.branches[0].load);
    expect(summary.failures).toEqual([]);
    return summary.rows;
  });
}
