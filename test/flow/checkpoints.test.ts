import { describe, expect, it } from 'vitest';
import { check } from '../../shared/index.ts';
import { describePostgres } from '../support/postgres.ts';
import { behindProxy } from './interrupt.ts';
import { csvOf, type Database, idsTo, openSite, rowsOf, sorted, table } from './site.ts';

const IDS = idsTo(20);
const commit = { rows: 3 };
const into = (database: Database, name: string) => ({ ...table(database, name).keys, commit });
const straight = (database: Database) => ({ target: into(database, 'a') });

/** Each has its source, the rest of its pipeline, and the rows that the tables `a` and `b` end with. */
const FLOWS = {
  'a file': { from: 'file', keys: straight, a: rowsOf(IDS), b: [] },
  'a file with steps': {
    from: 'file',
    keys: (database: Database) => ({
      steps: [{ filter: 'id % 4 != 2' }, { derive: { name: 'UPPER(name)' } }],
      ...straight(database),
    }),
    a: IDS.filter((id) => id % 4 !== 2).map((id) => `${id},N${id}`),
    b: [],
  },
  'a file that is split into two tables': {
    from: 'file',
    keys: (database: Database) => ({
      steps: [{ split: { even: 'id % 2 == 0' } }],
      ...straight(database),
      branches: { even: { target: into(database, 'b') } },
    }),
    a: rowsOf(IDS.filter((id) => id % 2 === 1)),
    b: rowsOf(IDS.filter((id) => id % 2 === 0)),
  },
  'a table': { from: 'table', keys: straight, a: rowsOf(IDS), b: [] },
  'a table with a cursor': { from: 'table with a cursor', keys: straight, a: rowsOf(IDS), b: [] },
  'a script': { from: 'script', keys: straight, a: rowsOf(IDS), b: [] },
} as const;

describePostgres('commit.rows', () => {
  describe.each(Object.entries(FLOWS))('resumes %s', (_, flow) => {
    it.each(['a refused row', 'a kill'])('after %s', async (fault) => {
      const s = await openSite();
      const proxy = await behindProxy(s.postgres);
      const [a, b] = [table(s.postgres, 'a'), table(s.postgres, 'b')];
      await s.postgres.query(`CREATE TABLE a (id bigint CONSTRAINT unlucky CHECK (id <> 13), name text);
        CREATE TABLE b (id bigint, name text)`);
      const pipeline = { source: await s.source(flow.from, IDS.length), ...flow.keys(proxy) };
      expect(await check(pipeline, { base: s.base })).toEqual([]);
      if (fault === 'a kill') {
        const { child, result } = s.start(pipeline);
        proxy.kill(child, a.hasCommitted);
        expect(await result).toMatchObject({ signal: 'SIGKILL' });
      } else expect(await s.fails(pipeline)).toBe(true);
      const kept = sorted([...(await a.rows()), ...(await b.rows())]);
      const all = sorted([...flow.a, ...flow.b]);
      expect(kept.length).toBeGreaterThan(0);
      expect(kept).toEqual(all.slice(0, kept.length));

      await s.postgres.query('ALTER TABLE a DROP CONSTRAINT unlucky');
      expect(await s.load(pipeline)).toMatchObject({ rows: { written: all.length - kept.length }, failures: [] });
      expect([await a.rows(), await b.rows()]).toEqual([flow.a, flow.b]);
    });
  });

  it('leaves a watermark once a resumed read has ended', async () => {
    const s = await openSite();
    await s.postgres.query('CREATE TABLE a (id bigint CONSTRAINT unlucky CHECK (id <> 8), name text)');
    const pipeline = { source: await s.source('table with a cursor', 10), ...straight(s.postgres) };
    expect(await s.fails(pipeline)).toBe(true);
    await s.postgres.query('ALTER TABLE a DROP CONSTRAINT unlucky');
    await s.other.query("INSERT INTO origin VALUES (11, 'n11')");
    await s.load(pipeline);
    await s.other.query("INSERT INTO origin VALUES (12, 'n12')");
    await s.load(pipeline);
    expect((await s.load(pipeline)).rows.written).toBe(0);
    expect(await table(s.postgres, 'a').rows()).toEqual(rowsOf(idsTo(12)));
  });

  it.each([
    ['a derive', [], {}],
    ['a derive and a sort', [{ sort: 'id desc' }], {}],
    ['a derive and a sort, and commit.rows still set', [{ sort: 'id desc' }], { commit }],
  ])('puts the rest of a half-loaded file through the steps of the rerun: %s', async (_, later, keys) => {
    const s = await openSite();
    const a = table(s.postgres, 'a');
    const source = { path: 'a.csv', columns: { id: 'int64' } };
    s.write('a.csv', csvOf([1, 2, 3, 4, 'x', 6]));
    expect(await s.fails({ source, ...straight(s.postgres) })).toBe(true);
    s.write('a.csv', csvOf(idsTo(6)));
    const steps = [{ derive: { name: '"masked"' } }, ...later];
    expect((await s.load({ source, steps, target: { ...a.keys, ...keys } })).failures).toEqual([]);
    expect(await a.rows()).toEqual([...rowsOf([1, 2, 3]), '4,masked', '5,masked', '6,masked']);
  });
});
