import { expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { openSite, rowsOf, table, toBoth } from './site.ts';

describePostgres('what two parts of a flow share', () => {
  it.each([
    ['postgres', 'public.T'],
    ['duckdb', 'MAIN.T'],
  ] as const)('is found to be one table in %s, however it is spelled', async (kind, spelling) => {
    const s = await openSite();
    const [t, same] = [table(s[kind], 't'), table(s[kind], spelling)];
    const source = await s.source('file', 2);
    await expect(s.load({ source, ...toBoth(t, same) })).rejects.toThrow('is a target twice');
    await s.load({ source, steps: [{ multicast: 'copy' }, { union: 'copy' }], target: t.keys });
    await expect(s.load({ source: t.keys, ...toBoth(s.file('o.csv'), same) })).rejects.toThrow('both the source');
    expect(await t.rows()).toEqual(rowsOf([1, 1, 2, 2]));
  });

  it('counts as one file', async () => {
    const s = await openSite();
    const [source, t] = [await s.source('file', 2), table(s.postgres, 't')];
    const pipeline = { source, steps: [{ union: 'again' }], target: t.keys, branches: { again: { source } } };
    expect(await s.load(pipeline)).toMatchObject({ files: { loaded: 1 }, rows: { written: 4 } });
    await s.load(pipeline);
    expect(await t.rows()).toEqual(rowsOf([1, 1, 2, 2]));
  });

  it('runs once if it is a sql step, though only one target has commit.rows', async () => {
    const s = await openSite();
    await s.other.query('CREATE TABLE log (id bigint)');
    const [t, folder] = [table(s.postgres, 't'), s.folder('out')];
    const { notices } = await s.load({
      source: await s.source('file', 3),
      steps: [
        { sql: { connection: s.other.url, statement: 'INSERT INTO log VALUES (?)', columns: ['id'] } },
        { multicast: 'b' },
      ],
      target: { ...t.keys, commit: { rows: 2 } },
      branches: { b: { target: folder.keys } },
    });
    expect(await table(s.other, 'log').rows()).toEqual(['1', '2', '3']);
    expect([await t.rows(), await folder.rows()]).toEqual([rowsOf([1, 2, 3]), rowsOf([1, 2, 3])]);
    expect(notices).toContainEqual(expect.stringContaining('there is one commit'));
  });

  it('reaches an appending branch once, where a replace of many tables takes two passes', async () => {
    const s = await openSite();
    const tables = 'CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p)';
    await s.other.query(`${tables}; INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1)`);
    await s.postgres.query(`${tables}; INSERT INTO p VALUES (1), (2), (3); INSERT INTO c VALUES (1, 3)`);
    const { failures } = await s.load({
      source: { connection: s.other.url, tables: 'public.*' },
      steps: [{ multicast: 'b' }],
      target: { connection: s.postgres.url, mode: 'replace' },
      branches: { b: { target: 'out/' } },
    });
    expect(failures).toEqual([]);
    expect(await table(s.postgres, 'p').rows()).toEqual(['1', '2']);
    expect((await Promise.all(s.names('out').map((name) => s.folder(`out/${name}`).rows()))).flat()).toEqual([
      '1,1',
      '1',
      '2',
    ]);
  });

  it('is one key if it is 0 and -0', async () => {
    const s = await openSite();
    const tables = ['a', 'b', 'c'].map((name) => table(s.postgres, name));
    const target = { distribute: tables.map(({ keys }) => keys), mode: 'upsert', key: 'id' };
    for (const id of ['0', '-0']) {
      s.write('a.csv', `id,name\n${id},n${id}\n`);
      await s.load({ source: { path: 'a.csv', columns: { id: 'float64' } }, target });
    }
    expect((await Promise.all(tables.map(({ rows }) => rows()))).flat()).toEqual([expect.stringContaining('n-0')]);
  });
});
