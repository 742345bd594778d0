import { createDatabase, type Database } from '../../test/support/postgres-database.ts';
import type { Digest } from './checksum.ts';

/** A PostgreSQL table that the server generates. The same workload gives the same rows on every machine. */
export interface TableWorkload {
  readonly columns: string;
  /** A query for its rows. */
  readonly rows: string;
}

export const TABLE = 'copied';

/** Rows of 40 bytes. */
export function w1(rows: number): TableWorkload {
  return {
    columns: 'id bigint, customer integer, amount numeric(12,2), sold timestamp, code text',
    rows: `SELECT n, n * 7919 % 1000003, n * 104729 % 10000000 * 0.01, timestamp '2020-01-01' + n * interval '1.001 seconds',
      'SKU-' || 10000000 + n * 31 % 90000000 FROM generate_series(1::bigint, ${rows}) n`,
  };
}

/** The megabytes of the large values, by row. */
const LARGE = { 2800: 20, 14000: 50, 27000: 25, 41000: 40, 41001: 50, 58000: 20, 73000: 25, 89000: 40 };
const LINE_BYTES = 64;

/** XML documents of 2 to 6 KB, with a few of up to 50 MB among them. */
export const W2: TableWorkload = {
  columns: 'id integer, document text',
  rows: `SELECT n, (SELECT '<order>' || string_agg('<line sku="' || md5(n || '/' || line) || '" note="Größe 42"/>', '') || '</order>'
      FROM generate_series(1, CASE n ${Object.entries(LARGE)
        .map(([row, megabytes]) => `WHEN ${row} THEN ${(megabytes << 20) / LINE_BYTES}`)
        .join(' ')} ELSE 32 + n % 64 END) line)
    FROM generate_series(1, 90000) n`,
};

/** A new database with the workload's table, empty or filled. */
export async function tableOf(serverUrl: string, { columns, rows }: TableWorkload, filled: boolean): Promise<Database> {
  const database = await createDatabase(serverUrl);
  await database.query(`CREATE TABLE ${TABLE} (${columns})`);
  if (filled) {
    await database.query(`INSERT INTO ${TABLE} ${rows}`);
    // Otherwise the first reader would write to every page.
    await database.query(`VACUUM (FREEZE, ANALYZE) ${TABLE}`);
  }
  await database.query('CHECKPOINT');
  return database;
}

export async function digestOf(database: Database): Promise<Digest> {
  const [{ rows, checksum }] = await database.query(
    `SELECT count(*) AS "rows", sum(hash_record_extended(t, 0)) AS checksum FROM ${TABLE} t`,
  );
  return { rows: Number(rows), checksum: String(checksum) };
}
