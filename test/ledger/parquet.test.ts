import { expect, it } from 'vitest';
import { crafted, made } from '../formats/parquet-files.ts';
import { csv, describeEach, type Kind, openSubject, range, readJsonLines } from './subject.ts';

const typesOf = ({ columns }) => columns.map(({ name, type }) => `${name} ${type}`).sort();

async function open(kind: Kind) {
  const s = await openSubject(kind);
  return { ...s, put: (name: string, bytes: Buffer) => s.write(name, bytes as never) };
}

describeEach(['postgres'], 'Parquet files', (kind) => {
  it('are cut at row groups, with true row numbers and the digest of a whole read', async () => {
    const s = await open(kind);
    // Over a megabyte, so that the digest has blocks that cross the cuts.
    const columnData = [
      { name: 'id', type: 'INT32', data: range(600) },
      { name: 'day', type: 'STRING', data: range(600).map((id) => (id === 450 ? 'never' : '2031-01-02')) },
      { name: 'pad', type: 'STRING', data: range(600).map((id) => String(id).repeat(800)) },
    ];
    const file = crafted({}, [], { schema: undefined, columnData, rowGroupSize: 50, codec: 'UNCOMPRESSED' });
    s.put('a.parquet', file);
    const source = { columns: { day: 'date' }, lineColumn: 'line' };
    const settings = { itemSize: '1500KB', source };
    expect((await s.load(settings)).failures).toMatchObject([{ line: 450, column: 'day' }]);
    const rejects = `${s.home}/bad.jsonl`;
    const run = await s.plan({ ...settings, rejects });
    expect(run.plan.items.length).toBe(4);
    expect(await run.finish()).toMatchObject({ rows: { read: 600, rejected: 1 }, bytes: file.length, rounds: 1 });
    expect(await s.sql('SELECT id, line::int AS line FROM t ORDER BY id')).toEqual(
      range(600).flatMap((id) => (id === 450 ? [] : { id, line: id })),
    );
    expect(readJsonLines(rejects)).toMatchObject([{ line: 450, value: 'never' }]);
    s.put('a.parquet', file);
    expect((await s.load({ ...settings, itemSize: undefined })).files).toEqual({ loaded: 0, skipped: 1, failed: 0 });
  });

  it.each([false, true])('of differing schemas widen in any order, beside CSV (reversed: %s)', async (reversed) => {
    const s = await open(kind);
    // Each is too long for the sample to see the next.
    const files: [string, Buffer][] = [
      ['a.parquet', await made("SELECT 1::INT id, 1.5::DECIMAL(2,1) n, 7 code, repeat('x', 40000) pad")],
      ['b.parquet', await made("SELECT repeat('x', 40000) pad, 0.25::DECIMAL(3,2) n, 5000000000 ID, true flag")],
      ['c.csv', Buffer.from(csv('id,n,code,pad', `3,10.1250,007,${'x'.repeat(40_000)}`))],
    ];
    for (const file of reversed ? files.reverse() : files) s.put(...file);
    const summary = await (await s.plan({ itemSize: reversed ? '1KB' : undefined })).finish();
    expect(typesOf(summary)).toEqual(['code text', 'flag bool', 'id int64', 'n decimal(18,4)', 'pad text']);
    expect(summary.notices.filter((notice) => notice.includes('became text'))).toEqual([
      expect.stringContaining('"code"'),
    ]);
    expect(await s.sql('SELECT id::text AS id, n::text AS n, code, flag FROM t ORDER BY 1')).toEqual([
      { id: '1', n: '1.5000', code: '7', flag: null },
      { id: '3', n: '10.1250', code: '007', flag: null },
      { id: '5000000000', n: '0.2500', code: null, flag: true },
    ]);
  });

  it('go through steps, whose row numbers are true whatever the size of items', async () => {
    const s = await open(kind);
    const columnData = [{ name: 'id', type: 'INT32', data: range(40) }];
    const path = s.put('a.parquet', crafted({}, [], { schema: undefined, columnData, rowGroupSize: 10 }));
    const steps = [{ filter: 'id > 38' }, { derive: { twice: 'id * 2' } }];
    await s.load({ itemSize: 500, source: { lineColumn: 'line', fileColumn: 'file' }, steps });
    expect(await s.rows()).toEqual([`39|${path}|39|78`, `40|${path}|40|80`]);
  });

  it('take the types of a table that the user made', async () => {
    const s = await open(kind);
    await s.sql('CREATE TABLE t (a smallint, b numeric(6,3), c text, d integer DEFAULT 9)');
    s.put('a.parquet', await made("SELECT 1::BIGINT a, 0.1::DOUBLE b, DATE '2031-01-02' c"));
    s.put('b.parquet', await made("SELECT 70000 a, 1 b, 'x' c"));
    expect((await s.load()).failures).toMatchObject([{ line: 1, column: 'a', value: '70000' }]);
    expect(await s.rows()).toEqual(['1|0.100|2031-01-02|9']);
  });
});

describeEach(['postgres', 'duckdb'], 'Parquet deliveries', (kind) => {
  it('widen the table of an earlier delivery, but only without loss', async () => {
    const s = await open(kind);
    s.put('a.parquet', await made('SELECT 1::INT a, 1.5::DECIMAL(2,1) b, 0.5::FLOAT c, 1::SMALLINT d'));
    await s.load();
    s.put('b.parquet', await made('SELECT 5000000000 a, 10.25 b, 0.1::DOUBLE c, 2::SMALLINT d'));
    expect(typesOf(await s.load())).toEqual(['a int64', 'b decimal(38,2)', 'c float64', 'd int16']);
    s.write('c.csv', csv('a,b,c,d', '3,3,3.5,70000'));
    await s.load();
    s.put('d.parquet', await made("SELECT 4 a, '007' b"));
    expect((await s.load()).failures).toMatchObject([{ line: 1, column: 'b', value: '007' }]);
    expect(await s.rows()).toEqual(['1|1.50|0.5|1', '3|3.00|3.5|70000', '5000000000|10.25|0.1|2']);
  });

  if (kind !== 'duckdb') return;
  it('keep their nanoseconds', async () => {
    const s = await open(kind);
    s.put('a.parquet', await made("SELECT '2031-01-02 03:04:05.123456789'::TIMESTAMP_NS v"));
    await s.load();
    expect(await s.rows()).toEqual(['2031-01-02 03:04:05.123456789']);
  });
});
