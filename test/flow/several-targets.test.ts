import { describe, expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { csvOf, idsTo, openSite, rowsOf, select, sorted, table, toBoth } from './site.ts';

describePostgres('several targets', () => {
  describe.each(['one database', 'two databases'])('of an upsert, in %s', (where) => {
    it.each(['round-robin', 'least-busy'])('each keep their keys from run to run: %s', async (policy) => {
      const s = await openSite();
      const places = [table(s.postgres, 'a'), table(where === 'one database' ? s.postgres : s.other, 'b')];
      const target = { distribute: places.map(({ keys }) => keys), policy, mode: 'upsert', key: 'id' };
      const deliver = async (name: string, ids: number[], maxRows: number) => {
        s.write(`in/${name}.csv`, `id,name\n${ids.map((id) => `${id},${name}\n`).join('')}`);
        expect((await s.load({ source: 'in/*.csv', buffer: { maxRows }, target })).failures).toEqual([]);
        return Promise.all(places.map((place) => place.rows()));
      };
      const before = await deliver('old', [...idsTo(40), 1, 2, 3], 3);
      expect(sorted(before.flat())).toEqual(idsTo(40).map((id) => `${id},old`));
      expect(before.map((rows) => rows.length > 0)).toEqual([true, true]);
      const after = await deliver('new', idsTo(50).reverse(), 7);
      expect(sorted(after.flat())).toEqual(idsTo(50).map((id) => `${id},new`));
      for (const [index, rows] of before.entries())
        expect(after[index]).toEqual(expect.arrayContaining(rows.map((row) => row.replace('old', 'new'))));
    });
  });

  it.each(['postgres', 'duckdb'] as const)('of distribute share a table of rejects: %s', async (kind) => {
    const s = await openSite();
    const [a, b] = [table(s[kind], 'a'), table(s[kind], 'b')];
    for (const name of ['a', 'b']) await s[kind].query(`CREATE TABLE ${name} (id bigint CHECK (id > 0), name text)`);
    s.write('a.csv', csvOf([1, -1, 2, -2, 'x', 3, 4]));
    const target = { distribute: [a.keys, b.keys] };
    const pipeline = { source: 'a.csv', buffer: { maxRows: 2 }, target, rejects: { table: 'bad' } };
    expect(await s.load(pipeline)).toMatchObject({ rows: { read: 7, written: 4, rejected: 3 }, failures: [] });
    expect((await s.load(pipeline)).files).toEqual({ loaded: 0, skipped: 1, failed: 0 });
    expect(sorted([...(await a.rows()), ...(await b.rows())])).toEqual(rowsOf(idsTo(4)));
    const bad = (await select(s[kind], 'bad')).map(({ line, text }) => `${line}: ${text}`);
    expect(sorted(bad)).toEqual(['3: -1,n-1', '5: -2,n-2', '6: x,nx']);
  });

  it.each(['a branch', 'the main line'])('share a table of rejects, though %s ends in a file', async (where) => {
    const s = await openSite();
    const [a, file] = [table(s.postgres, 'a'), s.file('out.csv')];
    s.write('a.csv', csvOf([1, 'x', 2]));
    const summary = await s.load({
      source: { path: 'a.csv', columns: { id: 'int64' } },
      ...(where === 'a branch' ? toBoth(a, file) : toBoth(file, a)),
      rejects: { table: 'bad' },
    });
    expect(summary).toMatchObject({ rows: { read: 3, written: 4, rejected: 1 }, failures: [] });
    expect([await a.rows(), await file.rows()]).toEqual([rowsOf([1, 2]), rowsOf([1, 2])]);
    expect(await select(s.postgres, 'bad')).toMatchObject([{ line: '3', column: 'id', text: 'x,nx' }]);
  });

  it('keep the rows that fail in the steps of a branch to a file in the table of rejects', async () => {
    const s = await openSite();
    const [a, file] = [table(s.postgres, 'a'), s.file('out.csv')];
    await s.load({
      source: await s.source('file', 3),
      ...toBoth(a, file),
      branches: { second: { steps: [{ derive: { share: '6 / (id - 2)' } }], target: file.keys } },
      rejects: { table: 'bad' },
    });
    expect([await a.rows(), await file.rows()]).toEqual([rowsOf([1, 2, 3]), ['1,n1,-6', '3,n3,6']]);
    expect(await select(s.postgres, 'bad')).toMatchObject([{ line: '3', text: '2,n2' }]);
  });

  it.each([0, 2])('get each row once when integers turn to text after the sample, with %i workers', async (workers) => {
    const s = await openSite();
    const ids = idsTo(30_000);
    const rowOf = (id: number) => `${id},${id === ids.length - 1 ? 'A7' : id * 3}`;
    s.write('a.csv', `id,code\n${ids.map((id) => `${rowOf(id)}\n`).join('')}`);
    const places = [table(s.postgres, 'a'), s.file('b.csv'), s.folder('c')];
    const summary = await s.load({
      source: 'a.csv',
      workers,
      buffer: { maxRows: 500 },
      steps: [{ count: 'n' }, { split: { b: 'id % 3 == 1', c: 'id % 3 == 2' } }],
      target: places[0].keys,
      branches: { b: { target: places[1].keys }, c: { target: places[2].keys } },
    });
    const all = ids.length;
    expect(summary).toMatchObject({ rows: { read: all, written: all }, counted: { n: all }, failures: [] });
    for (const [rest, place] of places.entries())
      expect(await place.rows()).toEqual(ids.filter((id) => id % 3 === rest).map(rowOf));
    // The table gets no text itself, and has the column's type all the same.
    expect(await s.postgres.query('SELECT DISTINCT pg_typeof(code)::text FROM a')).toEqual([{ pg_typeof: 'text' }]);
    expect(s.names('.')).toEqual(['a.csv', 'b.csv', 'c']);
  });
});
