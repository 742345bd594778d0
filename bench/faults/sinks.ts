import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { queryDuckdb } from '../../test/support/duckdb.ts';
import { queryPostgres } from '../../test/support/postgres-database.ts';
import type { Row } from './scenario.ts';

export type Query = (sql: string) => Promise<Record<string, unknown>[]>;

/** A target, as seen and tampered with from outside Millrace. */
export interface Sink {
  /** A URL or a path. */
  readonly place: string;
  rows(): Promise<Row[]>;
  /** As `file:line`, from the table of rejects. */
  rejects(): Promise<string[]>;
  /** Staging, markers and leases. */
  leftovers(): Promise<string[]>;
  /** Has the effect of waiting until every lease has run out. */
  expireLeases(): Promise<void>;
  /** Returns whether any rows were staged. */
  loseStaging(how: 'drop' | 'empty'): Promise<boolean>;
}

export function postgresSink(url: string, schema: string): Sink {
  return tableSink(url, (sql) => queryPostgres(url, sql), schema, schema);
}

export function duckdbSink(path: string, schema: string): Sink {
  // Opening a file that is missing would create it.
  return tableSink(path, async (sql) => (existsSync(path) ? queryDuckdb(path, sql) : []), schema, 'millrace_ledger');
}

function tableSink(place: string, query: Query, schema: string, ledger: string): Sink {
  const tables = async (): Promise<string[]> => {
    const sql = `SELECT table_schema || '.' || table_name AS name FROM information_schema.tables WHERE table_schema IN ('${schema}', '${ledger}')`;
    return (await query(sql)).map(({ name }) => String(name));
  };
  const ifThere = async (table: string, sql: string): ReturnType<Query> =>
    (await tables()).includes(table) ? query(sql) : [];
  const stages = (names: readonly string[]): string[] => names.filter((name) => name.includes('.millrace_stage_'));
  const runs = `${ledger}.millrace_runs`;
  return {
    place,
    async rows() {
      const found = await ifThere(`${schema}.t`, `SELECT id, amount, note FROM ${schema}.t`);
      return found.map(({ id, amount, note }) => [String(id), String(amount), String(note)]);
    },
    async rejects() {
      const found = await ifThere(`${schema}.bad`, `SELECT file, line FROM ${schema}.bad`);
      return found.map(({ file, line }) => `${file}:${line}`);
    },
    async leftovers() {
      const names = await tables();
      const sql = `SELECT 'the lease of ' || id AS what FROM ${runs} WHERE state = 'running'
        UNION ALL SELECT 'a marker of ' || run FROM ${ledger}.millrace_items WHERE item >= 0`;
      return [...stages(names), ...(names.includes(runs) ? await query(sql) : []).map(({ what }) => String(what))];
    },
    async expireLeases() {
      await ifThere(runs, `UPDATE ${runs} SET lease_until = 0`);
    },
    async loseStaging(how) {
      const [stage] = stages(await tables());
      if (!stage || (await query(`SELECT 1 FROM ${stage} LIMIT 1`)).length === 0) return false;
      await query(how === 'drop' ? `DROP TABLE ${stage}` : `DELETE FROM ${stage} WHERE mr_order % 7 = 0`);
      return true;
    },
  };
}

/** The paths of all that is in a folder, at any depth. */
export function below(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder, { recursive: true }).map((name) => join(folder, String(name))) : [];
}

export function folderSink(folder: string): Sink {
  const staged = join(folder, '_millrace', 'staged');
  const isPart = (path: string): boolean => /part-[^/]*$/.test(path);
  return {
    place: `${folder}/`,
    rows: async () =>
      below(folder)
        .filter((path) => isPart(path) && !path.startsWith(staged))
        .flatMap((path) => parse(readFileSync(path), { from: 2 }))
        .map(([id, amount, note]) => [id, amount, note]),
    rejects: async () => [],
    leftovers: async () => below(staged),
    async expireLeases() {
      for (const run of existsSync(staged) ? readdirSync(staged) : [])
        writeFileSync(join(staged, run, 'lease.json'), JSON.stringify({ until: 0 }));
    },
    async loseStaging(how) {
      const parts = below(staged).filter(isPart);
      for (const path of how === 'drop' ? [staged] : parts.slice(-1)) rmSync(path, { recursive: true });
      return parts.length > 0;
    },
  };
}
