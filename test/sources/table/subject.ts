import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { run } from '../../../shared/index.ts';
import { tempFolder } from '../../support/files.ts';
import { freshDatabase } from '../../support/postgres.ts';

let shared: Promise<Awaited<ReturnType<typeof freshDatabase>>[]> | undefined;

/** A source database and a target one, emptied for each test. */
export async function pair(sql: string) {
  shared ??= Promise.all([freshDatabase(), freshDatabase()]);
  const [from, to] = await shared;
  for (const database of [from, to])
    await database.query('DROP SCHEMA IF EXISTS public, sales, dw CASCADE; CREATE SCHEMA public');
  await from.query(sql);
  const pipelineOf = ({
    source,
    target,
    ...keys
  }: {
    source?: object;
    target?: object;
    [key: string]: unknown;
  } = {}) => ({
    source: {
      connection: from.url,
      ...(source && ('query' in source || 'tables' in source) ? {} : { table: 't' }),
      ...source,
    },
    target: { ...(target && 'path' in target ? {} : { connection: to.url }), ...target },
    ...keys,
  });
  const rowsOf = async (database: typeof from, table: string) =>
    (await database.query(`SELECT r::text AS row FROM ${table} r`)).map(({ row }) => row as string).sort();
  return {
    from,
    to,
    pipelineOf,
    folder: join(tempFolder(), 'out/'),
    load: (settings?: Parameters<typeof pipelineOf>[0], options = {}) => run(pipelineOf(settings), options),
    source: (table = 't') => rowsOf(from, table),
    target: (table = 't') => rowsOf(to, table),
    /** A transaction on the source that stays open until it is told to commit. */
    async begin(statement: string) {
      const client = new pg.Client(from.url);
      await client.connect();
      onTestFinished(() => client.end());
      await client.query(`BEGIN; ${statement}`);
      return (last = '') => client.query(`${last}; COMMIT`);
    },
  };
}
