import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { check, preview } from '../../shared/index.ts';
import { csv, DATABASES, describeEach, openSubject, range } from '../ledger/subject.ts';
import { pair } from '../sources/table/subject.ts';
import { queryDuckdb } from '../support/duckdb.ts';
import { describePostgres } from '../support/postgres.ts';
import { ORDERS, workshop } from './flows.ts';

describe('a straight line of steps', () => {
  it("runs the design's pipeline", async () => {
    const out = await workshop().through([
      { derive: { gross: 'amount * 1.25' } },
      { filter: 'amount > 0' },
      { count: 'kept' },
    ]);
    expect([...out]).toEqual([
      'id,customer,amount,gross',
      '1,ann,10.50,13.1250',
      '3,,7.00,8.7500',
      '4,ann,1200.00,1500.0000',
    ]);
    expect(out.summary).toMatchObject({
      rows: { read: 4, written: 3, rejected: 0, filtered: 1 },
      counted: { kept: 3 },
    });
  });

  it('gives a name of the input its value before the step, and a new one its own', async () => {
    const out = await workshop().through([
      { derive: { id: 'amount', amount: 'id', twice: 'id * 2', more: 'twice + 1' } },
      { rename: { customer: 'who' } },
      { drop: 'twice' },
      { select: ['more', 'WHO', 'amount', 'id'] },
    ]);
    expect(out.slice(0, 2)).toEqual(['more,who,amount,id', '3,ann,1,10.50']);
  });

  it('shows its rows in a preview', async () => {
    const { base } = workshop();
    const shown = await preview(
      { source: 'orders.csv', steps: [{ filter: 'id == 2' }, { select: 'customer' }], target: '-' },
      { base },
    );
    expect(shown.rows).toEqual([['bob']]);
  });

  it('finds a mistake before any row moves, and in check where types are declared', async () => {
    const shop = workshop();
    await expect(shop.through([{ derive: { x: 'amuont + 1' } }])).rejects.toThrow(
      /steps\[0\]\.derive: .*amount.*\namuont \+ 1\n\^/s,
    );
    await expect(shop.through([{ filter: 'id + 1' }])).rejects.toThrow('must be true or false');
    expect(shop.lines('out.csv')).toBeUndefined();
    const mistakes = await check({
      source: { path: 'a.csv', columns: { a: 'date' } },
      steps: [{ filter: 'b > 1 && a * 2 > 1' }],
      target: '-',
    });
    expect(mistakes).toMatchObject([{ option: 'steps[0].filter', reason: expect.stringContaining('^') }]);
  });

  it('reads again when a late value changes a type that a step uses', async () => {
    const shop = workshop({ 'orders.csv': csv('id,v', ...range(60_000).map((id) => `${id},5`), '0,0.5') });
    const out = await shop.through([{ derive: { half: 'v / 2' } }], { workers: 2 });
    expect([out.length, Number(out[1].split(',')[2])]).toEqual([60_002, 2.5]);
  });

  it('takes a key that the sample lacks, and a column with no value', async () => {
    const shop = workshop({ 'a.jsonl': `${'{"id":1,"none":null}\n'.repeat(5000)}{"id":2,"late":4}\n` });
    const out = await shop.through([{ filter: 'late > 1' }, { derive: { n: 'REPLACENULL(none, 0) + late' } }], {
      source: 'a.jsonl',
    });
    expect(out[1]).toBe('2,,4,4');
  });

  it('gives the rows of the same query in DuckDB, however the input is cut', async () => {
    const row = fc.tuple(fc.option(fc.integer({ min: -50, max: 50 })), fc.option(fc.constantFrom('a', 'Bé', 'c c')));
    const settings = fc.record({
      workers: fc.nat(1),
      itemSize: fc.constantFrom('1KB', '1MB'),
      buffer: fc.record({ maxRows: fc.integer({ min: 1, max: 90 }) }),
    });
    const property = fc.asyncProperty(
      fc.array(row, { minLength: 300, maxLength: 400 }),
      settings,
      async (rows, keys) => {
        const shop = workshop({ 'orders.csv': csv('id,n,t', ...rows.map((each, id) => [id, ...each].join())) });
        const steps = [
          { filter: 'n > 0 || t == "a"' },
          { derive: { m: 'n / 7 + id', u: 'UPPER(t) + "!"' } },
          { filter: 'id % 3 != 0' },
          { drop: 't' },
        ];
        const out = await shop.through(steps, keys);
        const expected = await queryDuckdb(
          ':memory:',
          `SELECT concat(id, ',', n, ',', n // 7 + id, ',', upper(t) || '!') AS line FROM '${shop.base}/orders.csv' WHERE (n > 0 OR t = 'a') AND id % 3 <> 0`,
        );
        expect(out.slice(1)).toEqual(expected.map(({ line }) => line));
        expect(out.summary.rows).toMatchObject({ read: rows.length, filtered: rows.length - expected.length });
      },
    );
    await fc.assert(property, { numRuns: 5, endOnFailure: true });
  });
});

describe('error outputs', () => {
  const divide = { derive: { part: '10 / (id - 2)' } };
  const shorten = { convert: { customer: 'text(2)' } };

  it('fail by default, with file, line, column and step', async () => {
    const { summary } = await workshop().through([divide]);
    expect(summary.failures[0].message).toMatch(/orders.csv, line 3, column "part".*zero.*\(in steps\[0\]\)/);
  });

  it('ignore an error as NULL and a truncation as what is left', async () => {
    const out = await workshop().through([
      { ...divide, onError: 'ignore' },
      { ...shorten, onTruncation: 'ignore' },
    ]);
    expect(out.slice(1, 3)).toEqual(['1,an,10.50,-10', '2,bo,-3.00,']);
  });

  it('redirect to the rejects, with the line as it was read', async () => {
    const shop = workshop({ 'orders.csv': `${ORDERS}5,x\n` });
    const out = await shop.through([{ filter: 'id > 1' }, divide, shorten], { rejects: 'bad.jsonl' });
    expect(out.summary.rows).toEqual({ read: 5, written: 1, rejected: 3, filtered: 1 });
    expect(shop.rejects().map(({ line, column, text }) => [line, column, text])).toEqual([
      [3, 'part', '2,bob,-3'],
      [5, 'customer', '4,ann,1200'],
      [6, null, '5,x'],
    ]);
    const failed = await shop.through([{ ...divide, onError: 'fail' }], { rejects: 'bad.jsonl' });
    expect(failed.summary.files.failed).toBe(1);
  });

  it('give no match to integers beside, between and far beyond the keys of a reference', async () => {
    const keys = ['-3', '-2', '-1', '0', '1', '2', '4294967297', '-4294967298', ''];
    const shop = workshop({ 'orders.csv': `k,x\n${keys.join(',x\n')},x\n`, 'a.csv': 'k,v\n1,a\n-2,b\n1,c\n0,d\n' });
    const out = await shop.through([{ lookup: { from: 'a.csv', on: 'k', noMatch: null } }]);
    expect(out.slice(1).map((line) => line.split(',')[2])).toEqual(['', 'b', '', 'd', 'a', '', '', '', '']);
  });

  it('take the types of a reference from all its rows', async () => {
    const shop = workshop({
      'orders.csv': ORDERS,
      'a.csv': csv('id,v', ...range(20_000, 2).map((id) => `${id},5`), '1,007'),
    });
    const out = await shop.through([{ lookup: { from: 'a.csv', on: 'id' } }, { select: 'v' }]);
    expect([...out]).toEqual(['v', '007', '5', '5', '5']);
  });

  it('cascade through lookups', async () => {
    const shop = workshop({
      'orders.csv': ORDERS,
      'people.csv': 'name,city\nann,1\nbob,2\n',
      'cities.csv': 'city,land\n1,Norway\n',
    });
    const out = await shop.through(
      [
        { lookup: { from: 'people.csv', on: { customer: 'name' } } },
        { lookup: { from: 'cities.csv', on: 'city', noMatch: null } },
        { select: ['id', 'land'] },
      ],
      { rejects: 'bad.jsonl', workers: 1 },
    );
    expect([...out]).toEqual(['id,land', '1,Norway', '2,', '4,Norway']);
    expect(shop.rejects()).toMatchObject([{ line: 4, column: 'customer' }]);
  });
});

describeEach(DATABASES, 'steps before a table', (kind) => {
  const steps = [{ derive: { twice: 'v * 2' } }];

  it('load the good files once, and widen what they made', async () => {
    const subject = await openSubject(kind);
    subject.write('a.csv', csv('id,v', '1,2'));
    subject.write('b.csv', csv('id,v', '2,3', '3,9223372036854775807'));
    expect((await subject.load({ steps })).files).toEqual({ loaded: 1, skipped: 0, failed: 1 });
    subject.write('b.csv', csv('id,v', '2,0.25'));
    expect((await subject.load({ steps })).files).toEqual({ loaded: 1, skipped: 1, failed: 0 });
    expect((await subject.rows()).map((row) => row.split('|').map(Number).join())).toEqual(['1,2,4', '2,0.25,0.5']);
  });

  it("read an untouched column as the table's type, keep one that a file lacks, and name a refused row", async () => {
    const subject = await openSubject(kind);
    await subject.sql(
      "CREATE TABLE t (id int PRIMARY KEY, code text, note text, twice int CHECK (twice < 9)); INSERT INTO t VALUES (1, '', 'kept', 0)",
    );
    subject.write('a.csv', csv('id,v,sku', '1,2,1.5', '7,7,0', '8,0,1'));
    subject.write('b.csv', csv('id,v,sku,note', '2,3,2.25,new'));
    const rejects = join(subject.home, 'bad.jsonl');
    const all = [...steps, { filter: 'v > 0' }, { rename: { sku: 'code' } }, { drop: 'v' }];
    expect((await subject.load({ steps: all, rejects, target: { mode: 'upsert' } })).rows).toEqual({
      read: 4,
      written: 2,
      rejected: 1,
      filtered: 1,
    });
    expect(await subject.rows()).toEqual(['1|1.5|kept|4', '2|2.25|new|6']);
  });

  it("swap a changed file's rows", async () => {
    const subject = await openSubject(kind);
    const settings = {
      steps: [{ rename: { f: 'file' } }, { filter: 'id > 0' }],
      source: { fileColumn: 'f' },
      target: { changedFiles: 'replace' },
    };
    const path = subject.write('a.csv', csv('id', '1'));
    await subject.load(settings);
    subject.write('a.csv', csv('id', '22'));
    await subject.load(settings);
    expect(await subject.rows()).toEqual([`22|${path}`]);
    subject.write('b.csv', csv('id', '3'));
    await expect(subject.load({ ...settings, steps: [{ drop: 'f' }] })).rejects.toThrow('must hand that on');
  });
});

describePostgres('steps after a table', () => {
  it('keep its key and types, in partitions and from a watermark', async () => {
    const db =
      await pair(`CREATE TABLE t (id int PRIMARY KEY, v varchar(5), k int); INSERT INTO t SELECT i, 'v', i % 2 FROM generate_series(1, 100) i;
      CREATE TABLE kinds (k smallint, kind text); INSERT INTO kinds VALUES (0, 'even'), (1, 'odd')`);
    const steps = [
      { rename: { id: 'n' } },
      { filter: 'n > 97' },
      { lookup: { from: { connection: db.from.url, table: 'kinds' }, on: 'k' } },
      { drop: 'k' },
    ];
    const load = () => db.load({ steps, source: { cursor: 'id', partitions: 2 }, target: { mode: 'upsert' } });
    expect((await load()).rows).toMatchObject({ read: 100, written: 3, filtered: 97 });
    await db.from.query("INSERT INTO t VALUES (101, 'w', 1)");
    expect((await load()).rows).toMatchObject({ read: 1, written: 1 });
    expect(await db.target()).toEqual(['(100,v,even)', '(101,w,odd)', '(98,v,even)', '(99,v,odd)']);
    await expect(db.to.query("INSERT INTO t VALUES (1, 'too long')")).rejects.toThrow('varying(5)');
  });
});
