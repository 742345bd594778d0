import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { connect } from '../../shared/databases/duckdb/connection.ts';
import { history } from '../../shared/index.ts';
import { ALL, csv, describeEach, openSubject } from '../ledger/subject.ts';
import { runCli, spawnCli } from '../support/cli.ts';
import { tempFolder } from '../support/files.ts';

describeEach(ALL, 'history', (kind) => {
  it('lists runs, newest first, with their files', async () => {
    const s = await openSubject(kind);
    const a = s.write('a.csv', csv('id', '1', '2'));
    const first = await s.load();
    const b = s.write('b.csv', csv('id', '3', 'x'));
    const second = await s.load({ source: { columns: { id: 'int64' } }, rejects: join(s.home, 'bad.jsonl') });
    const runs = await s.history();
    expect(runs).toMatchObject([
      { id: second.runId, state: 'done', skipped: 1, files: [{ path: b, size: 7, written: 1, rejected: 1 }] },
      { id: first.runId, mode: 'append', flow: '', errors: [], files: [{ path: a, written: 2, complete: true }] },
    ]);
    expect([await s.history({ limit: 1 }), await s.history({ run: first.runId })]).toEqual([[runs[0]], [runs[1]]]);
  });
});

describeEach(['postgres', 'duckdb'], 'history', (kind) => {
  it('covers all tables unless one is named, and makes no ledger', async () => {
    const s = await openSubject(kind);
    expect(await s.history()).toEqual([]);
    await s.sql('CREATE TABLE u (id int)');
    s.write('a.csv', csv('id', '1'));
    await s.load();
    await s.load({ target: { table: 'u' } });
    await s.sql('DROP TABLE t');
    expect((await history(s.place.connection)).runs).toMatchObject([
      { target: expect.stringMatching(/"u"$/), files: [{ counts: true }] },
      { target: expect.stringMatching(/"t"$/), files: [{ counts: false }] },
    ]);
    expect(await s.history()).toHaveLength(1);
    expect(await history({ ...s.place, ledgerSchema: 'unmade' })).toEqual({ runs: [] });
    await expect(s.sql('DROP SCHEMA unmade')).rejects.toThrow('does not exist');
  });
});

describe('the commands', () => {
  it('show what a load did, and leave the database as it was', async () => {
    const cwd = tempFolder({ 'in/a.csv': csv('id', '1', 'x\x1b'), 'in/b.csv': csv('id', 'p', 'q') });
    const cli = (...args: string[]) => runCli(args, { cwd });
    expect(await cli('history')).toMatchObject({ status: 2, stderr: expect.stringContaining('does not exist') });
    expect(existsSync(join(cwd, 'millrace.duckdb'))).toBe(false);
    const load = ['load', 'in', '--columns', 'id:int32', '--rejects', 'bad.jsonl'];
    expect((await cli(...load, '--max-errors', '1')).status).toBe(1);
    expect((await cli(...load)).status).toBe(0);

    const before = readFileSync(join(cwd, 'millrace.duckdb'));
    const { stdout } = await cli('history');
    expect(stdout).toMatch(
      /done {2}append into "main"."in".*failed.*1 {2}\S+a\.csv {2}\(1 rejected\)\n +error: \S+b\.csv, line 3/s,
    );
    // The source is not read, so its parameter needs no value.
    writeFileSync(
      join(cwd, 'p.yaml'),
      csv(`source: in/\${param:day}`, 'target: { connection: millrace.duckdb, table: in }'),
    );
    expect(JSON.parse((await cli('history', 'p.yaml', '--json', '--limit', '1')).stdout).runs).toMatchObject([
      { skipped: 1 },
    ]);
    expect(readFileSync(join(cwd, 'millrace.duckdb')).equals(before)).toBe(true);
    expect(await cli('history', '--run', 'none')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('no run'),
    });
  });

  it('say why a load is waiting', async () => {
    const cwd = tempFolder({ 'a.csv': csv('id', '1') });
    const holder = await connect(join(cwd, 'millrace.duckdb'), { readOnly: false });
    const { child, result } = spawnCli(['load', 'a.csv'], { cwd });
    await once(child.stderr, 'data');
    await holder.close();
    expect(await result).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/^notice: .*another program.*trying again\n$/),
    });
  });

  it.each([
    [['history', 'out.csv'], 'keeps a ledger'],
    [['history', '--limit', '0'], '--limit'],
    [['ledger-ddl', 'postgres://127.0.0.1/db', '--role', 'r'], '--table'],
    [['ledger-ddl', 'a.duckdb', '--role', 'r'], 'no logins'],
    [['ledger-ddl', 'out/'], 'a database table'],
  ])('refuse %j', async (args, words) => {
    expect(await runCli(args)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(words) });
  });
});
