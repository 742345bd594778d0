import { describe, expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { failingAtCommit } from './interrupt.ts';
import { idsTo, openSite, rowsOf, table, toBoth } from './site.ts';

const ALL = rowsOf(idsTo(6));
const TABLES = 'CREATE TABLE a (id bigint, name text); CREATE TABLE b (id bigint, name text)';

describePostgres('two tables in one database', () => {
  describe.each(['postgres', 'duckdb'] as const)('%s', (kind) => {
    it.each(['file', 'table'] as const)(
      'get no row of a %s if the second refuses one, and then each once',
      async (from) => {
        const s = await openSite();
        const [a, b] = [table(s[kind], 'a'), table(s[kind], 'b')];
        await s[kind].query('CREATE TABLE a (id bigint, name text); CREATE TABLE b (id bigint PRIMARY KEY, name text)');
        await s[kind].query("INSERT INTO b VALUES (5, 'in the way')");
        const pipeline = { source: await s.source(from, 6), ...toBoth(a, b) };
        expect(await s.fails(pipeline)).toBe(true);
        expect([await a.rows(), await b.rows()]).toEqual([[], ['5,in the way']]);
        await s[kind].query('DELETE FROM b');
        expect(await s.load(pipeline)).toMatchObject({ rows: { read: 6, written: 12 }, failures: [] });
        expect([await a.rows(), await b.rows()]).toEqual([ALL, ALL]);
      },
    );

    it('keep the old rows of the first if the second cannot be replaced', async () => {
      const s = await openSite();
      await s[kind].query(`CREATE TABLE a (id bigint, name text); INSERT INTO a VALUES (0, 'old');
        CREATE TABLE b (id bigint CHECK (id <> 5), name text)`);
      const [a, b] = ['a', 'b']
        .map((name) => table(s[kind], name))
        .map((place) => ({ ...place, keys: { ...place.keys, mode: 'replace' } }));
      expect(await s.fails({ source: await s.source('file', 6), ...toBoth(a, b) })).toBe(true);
      expect([await a.rows(), await b.rows()]).toEqual([['0,old'], []]);
    });

    it('load a child after its parent, though its rows come first in the input', async () => {
      const s = await openSite();
      await s[kind].query(`CREATE TABLE parent (id bigint PRIMARY KEY, name text);
        CREATE TABLE child (id bigint, name text, parent bigint REFERENCES parent (id))`);
      const [parent, child] = [table(s[kind], 'parent'), table(s[kind], 'child')];
      const summary = await s.load({
        source: await s.source('file', 6),
        buffer: { maxRows: 1 },
        steps: [{ split: { children: 'id <= 3' } }],
        target: parent.keys,
        branches: { children: { steps: [{ derive: { parent: 'id + 3' } }], target: child.keys } },
      });
      expect(summary.failures).toEqual([]);
      expect([await parent.rows(), await child.rows()]).toEqual([rowsOf([4, 5, 6]), ['1,n1,4', '2,n2,5', '3,n3,6']]);
    });
  });

  it.each(['multicast', 'distribute'])('are written by one transaction: %s', async (shape) => {
    const s = await openSite();
    const [a, b] = [table(s.postgres, 'a'), table(s.postgres, 'b')];
    await s.postgres.query(TABLES);
    const keys = shape === 'multicast' ? toBoth(a, b) : { target: { distribute: [a.keys, b.keys] } };
    await s.load({ source: await s.source('file', 6), buffer: { maxRows: 2 }, ...keys });
    const writers = (name: string) => s.postgres.query(`SELECT DISTINCT xmin::text FROM ${name}`);
    expect(await writers('a')).toHaveLength(1);
    expect(await writers('b')).toEqual(await writers('a'));
  });

  it('leave no new first table if the commit fails for the second', async () => {
    const s = await openSite();
    const [a, b] = [table(s.postgres, 'a'), table(s.postgres, 'b')];
    const mend = await failingAtCommit(s.postgres, 'b');
    const pipeline = { source: await s.source('file', 6), ...toBoth(a, b) };
    expect(await s.fails(pipeline)).toBe(true);
    expect(await s.postgres.query("SELECT to_regclass('a') AS found")).toEqual([{ found: null }]);
    await mend();
    await s.load(pipeline);
    expect([await a.rows(), await b.rows()]).toEqual([ALL, ALL]);
  });
});
