import { describe, expect, it } from 'vitest';
import { csv, range } from '../ledger/subject.ts';
import { pair } from '../sources/table/subject.ts';
import { describePostgres } from '../support/postgres.ts';
import { workshop } from '../transforms/flows.ts';

const ROWS = csv('id,v', ...range(25_000).map((id) => `${id},some text`));

describe('statistics', () => {
  it.each([
    [{ maxRows: 10_000 }, { rows: 2, bytes: 0, end: 1 }],
    [{ maxBytes: 21 * 12_000 }, { rows: 0, bytes: 2, end: 1 }],
  ])('say why each buffer closed, with %j', async (buffer, closed) => {
    const { summary } = await workshop({ 'orders.csv': ROWS }).through([], { buffer });
    expect(summary.statistics?.closed).toEqual({ wait: 0, large: 0, ...closed });
  });

  it('merge across work items', async () => {
    const { summary } = await workshop({ 'orders.csv': ROWS }).through([{ filter: 'id % 5 == 0' }], {
      itemSize: '100KB',
    });
    const { items = [], rowsAfter, commits, closed = {}, stages = {} } = summary.statistics ?? {};
    expect([items.length, items.length > 2]).toEqual([summary.items, true]);
    expect(items.flatMap(({ samples }) => samples).reduce((sum, { rows }) => sum + rows, 0)).toBe(5000);
    expect([rowsAfter, commits]).toEqual([{ 'steps[0]': 5000 }, { count: 1, rows: 5000, least: 5000, most: 5000 }]);
    expect(Object.values(closed).reduce((a, b) => a + b)).toBe(summary.buffers);
    for (const { busy } of Object.values(stages)) expect(busy).toBeGreaterThan(0);
  });

  it('count the rows after each step and into each branch', async () => {
    const { statistics } = await workshop().flow({
      steps: [{ split: { b: 'amount < 0' } }, { aggregate: { by: 'customer' } }],
      target: 'a.csv',
      branches: { b: { target: 'b.csv' } },
    });
    expect(statistics?.rowsAfter).toEqual({ 'steps[0]': 3, '>b': 1, 'steps[1]': 2 });
  });
});

describePostgres('statistics of a database', () => {
  it('name a slow source, whose rows are written while it pauses', async () => {
    const db = await pair('SELECT 1');
    const query = "SELECT i, repeat('x', 9000) AS v, pg_sleep(0.3)::text AS pause FROM generate_series(1, 4) i";
    const { statistics } = await db.load({ source: { query }, target: { path: db.folder } });
    expect(statistics?.bottleneck).toMatch(/^The source was the bottleneck/);
    expect(statistics?.closed.wait).toBeGreaterThan(0);
    expect(statistics?.stages.write.starved).toBeGreaterThan(statistics?.stages.write.busy);
  });

  it('name a slow target, and give large values and commits', async () => {
    const db = await pair(
      "CREATE TABLE t AS SELECT i, repeat('x', CASE i WHEN 7 THEN 3000000 ELSE 9 END) AS v FROM generate_series(1, 10) i",
    );
    await db.to.query(`CREATE TABLE t (i int, v text CHECK (pg_sleep(0.15)::text = ''))`);
    const { statistics } = await db.load();
    expect(statistics).toMatchObject({
      bottleneck: expect.stringMatching(/^The target was the bottleneck/),
      largeValues: { count: 1, largest: [{ item: 0, row: 7, bytes: 3_000_000 }] },
      commits: { count: 1, most: 10 },
    });
  });
});
