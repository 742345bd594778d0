import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { run, tune } from '../../shared/index.ts';
import { runCli, spawnCli } from '../support/cli.ts';
import { queryDuckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/files.ts';
import { describePostgres, freshDatabase } from '../support/postgres.ts';
import { contentOf, onTwin } from './support.ts';

const ROWS = 3000;
const CSV = `n,name\n${Array.from({ length: ROWS }, (_, n) => `${n},name ${n}\n`).join('')}`;

function filesIn(folder) {
  return readdirSync(folder, { recursive: true })
    .sort()
    .map((name) => [name, statSync(join(folder, name)).isFile() && readFileSync(join(folder, name), 'base64')]);
}

describePostgres('tune on PostgreSQL', () => {
  async function shop(csv = CSV) {
    const database = await freshDatabase();
    await database.query(`CREATE SEQUENCE tickets; CREATE DOMAIN ticket AS bigint DEFAULT nextval('tickets');
      CREATE TABLE log (n int);
      CREATE TABLE t (id serial PRIMARY KEY, n smallint UNIQUE, name varchar(20), ticket ticket,
        twice int GENERATED ALWAYS AS (2 * n) STORED);
      CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (1); RETURN NULL; END';
      CREATE TRIGGER logged AFTER INSERT ON t EXECUTE FUNCTION logged()`);
    return { ...database, base: tempFolder({ 'in.csv': csv }), target: { connection: database.url, table: 't' } };
  }

  it('reads what the ledger holds, runs no SQL, and leaves all as it was', async () => {
    const database = await shop(`${CSV}99999,too large for the column\n`);
    const { base, target, url } = database;
    const flow = { name: 'f', source: 'in.csv', target, rejects: { table: 'bad' } };
    await run(flow, { base });
    const before = await contentOf(database.url);
    const sql = { connection: url, statement: 'INSERT INTO log VALUES (?)', columns: ['n'] };
    const tasks = [
      { sql: 'TRUNCATE t', connection: url },
      { ...flow, steps: [{ sql }] },
    ];
    const tuning = await tune({ tasks }, { base, runs: 1 });
    expect(tuning.rows).toMatchObject({ written: ROWS, rejected: 1 });
    expect(tuning.trials.find(({ label }) => label === '1,000 rows').buffers).toBe(3);
    expect(tuning.notices.join()).toContain('sql steps were left out');
    expect(await contentOf(database.url)).toEqual(before);
  });

  it('gives the twin the types of the table, in each mode and past a watermark', async () => {
    const database = await shop();
    const { base, target, url, query } = database;
    await query("CREATE TABLE s AS SELECT n AS id, n, 'x' AS name FROM generate_series(1, 50) n");
    const source = { connection: url, table: 's', cursor: 'n' };
    await run({ source, target });
    const before = await contentOf(database.url);
    const types =
      'SELECT format_type(atttypid, atttypmod) t FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0';
    const look = async ({ targets: [{ table }] }) =>
      expect((await query(types, [table])).map(({ t }) => t)).toEqual([
        'integer',
        'smallint',
        'character varying(20)',
        'ticket',
      ]);
    for (const more of [{}, { mode: 'upsert' }, { mode: 'upsert', key: ['n'] }, { connections: 2 }])
      expect(await onTwin({ source, target: { ...target, ...more } }, base, look)).toMatchObject({ written: 50 });
    for (const more of [{ mode: 'replace' }, { table: 'missing.t' }])
      expect(await onTwin({ source: 'in.csv', target: { ...target, ...more } }, base)).toMatchObject({ written: ROWS });
    expect(await contentOf(database.url)).toEqual(before);
  });

  it('removes its twin after a failure, and after Ctrl-C in the middle of a run', async () => {
    const database = await shop(`${CSV}x,y\n`);
    const { base, target, url, query } = database;
    const before = await contentOf(database.url);
    await expect(tune({ source: 'in.csv', target }, { base })).rejects.toThrow(/loads whole.*in\.csv/);
    const slow = 'SELECT 1 AS n FROM pg_sleep(20)';
    const { child, result } = spawnCli(['tune', url, url, '--query', slow, '--table', 't']);
    const sleeping = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    await expect.poll(() => query(sleeping), { timeout: 15_000 }).toHaveLength(1);
    expect((await contentOf(database.url)).schemas).not.toEqual(before.schemas);
    child.kill('SIGINT');
    expect(await result).toMatchObject({ status: 1, stderr: expect.stringContaining('cancelled by SIGINT') });
    expect(await contentOf(database.url)).toEqual(before);
  });
});

describe('tune on files', () => {
  it('leaves a DuckDB file the same, byte for byte', async () => {
    const base = tempFolder({ 'in.csv': `${CSV}99999,too large\n` });
    const table = "CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'), n smallint PRIMARY KEY, name text)";
    await queryDuckdb(join(base, 'shop.duckdb'), table);
    const flow = { source: 'in.csv', target: { connection: 'shop.duckdb', table: 't' }, rejects: 'bad.jsonl' };
    await run(flow, { base });
    const before = filesIn(base);
    expect(await onTwin(flow, base)).toMatchObject({ written: ROWS, rejected: 1 });
    expect(filesIn(base)).toEqual(before);
  });

  it('diverts the target of every branch', async () => {
    const base = tempFolder({ 'in/a.csv': CSV, 'old.csv': 'kept\n' });
    const before = filesIn(base);
    const branches = {
      a: { target: 'new/deep/' },
      b: { target: { distribute: ['in/x.csv', 'y.csv'] } },
      c: { target: { connection: 'new.duckdb', table: 't' } },
      d: { target: '-' },
    };
    const flow = { source: 'in/a.csv', steps: [{ multicast: ['a', 'b', 'c', 'd'] }], target: 'old.csv', branches };
    expect(await onTwin(flow, base)).toMatchObject({ read: ROWS, written: 5 * ROWS });
    expect(filesIn(base)).toEqual(before);
  });

  it('prints a table, JSON and a page', async () => {
    const cwd = tempFolder({ 'in.csv': CSV, 'p.yaml': 'name: <b>\nsource: in.csv\ntarget: out.csv\n' });
    const text = await runCli(['tune', 'p.yaml', '--runs', '1', '--report', 'tune.html'], { cwd });
    expect(text.status, text.stderr).toBe(0);
    expect(text.stdout).toMatch(/default .* █[\s\S]*16MB .* █[\s\S]*3,000 rows; medians of 1 run/);
    const page = readFileSync(join(cwd, 'tune.html'), 'utf8');
    expect(page).toContain('<h1>Buffer sizes for &#60;b&#62;</h1>');
    const json = await runCli(['tune', 'in.csv', 'out.csv', '--runs', '2', '--buffer-rows', '500', '--json'], { cwd });
    expect(JSON.parse(json.stdout).trials[1]).toMatchObject({ kind: 'own', buffers: 6, times: { length: 2 } });
    expect(readdirSync(cwd).sort()).toEqual(['in.csv', 'p.yaml', 'tune.html']);
  });

  it('refuses a wrong number of runs, and input with no rows', async () => {
    const [flow, base] = [{ source: 'in.csv', target: 'out.csv' }, tempFolder({ 'in.csv': 'a,b\n' })];
    await expect(tune(flow, { base, runs: 0 })).rejects.toThrow('runs: must be');
    await expect(tune(flow, { base })).rejects.toThrow('no rows');
  });
});
