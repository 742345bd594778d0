import { expect, it } from 'vitest';
import { ALL, csv, describeEach, openSubject, range } from './subject.ts';

describeEach(ALL, 'a loaded file that grows', (kind) => {
  it.each([
    ['a.csv', 'id,v\n1,"a\nb"\n', '2,c\n', '3,d', ['1|a\nb|2', '2|c|4', '3|d|5']],
    ['a.csv', 'id,v\r\n1,a', '\r\n2,b', '\r\n3,c\r\n', ['1|a|2', '2|b|3', '3|c|4']],
    ['a.jsonl', '{"id":1}\n', '{"id":2}\n', '{"id":3}\n', ['1|1', '2|2', '3|3']],
  ])('loads its new rows: %s %j', async (name, first, second, third, rows) => {
    const s = await openSubject(kind);
    for (const content of [first, first + second, first + second + third]) {
      s.write(name, content);
      expect((await s.load({ source: { lineColumn: 'line' } })).rows.written).toBe(1);
    }
    expect((await s.load()).files.skipped).toBe(1);
    expect(await s.rows()).toEqual(rows);
  });

  it('loads its new rows when it is large, and the work is cut into items', async () => {
    const s = await openSubject(kind);
    const lines = range(30_000).map((id) => `${id},${'x'.repeat(100)}\n`);
    s.write('a.csv', `id,v\n${lines.slice(0, 20_000).join('')}`);
    await s.load();
    s.write('b.csv', csv('id,v', '0,x'));
    s.write('a.csv', `id,v\n${lines.join('')}`);
    expect((await (await s.plan({ itemSize: '1MB' })).finish()).rows.written).toBe(10_001);
    expect((await s.rows()).map((row) => Number.parseInt(row, 10))).toEqual(range(30_001, 0));
  });

  it('fails if its earlier rows have changed too', async () => {
    const s = await openSubject(kind);
    s.write('a.csv', csv('id,v', '1,a'));
    await s.load();
    s.write('a.csv', csv('id,v', '1,b', '2,c'));
    expect((await s.load()).failures[0].reason).toContain('changedFiles');
  });

  it('fails if its last row goes on, and names repairs that work', async () => {
    const s = await openSubject(kind);
    s.write('a.csv', 'id,v\n2,20');
    await s.load();
    const path = s.write('a.csv', 'id,v\n2,2000\n');
    expect((await s.load()).failures[0].reason).toMatch(/inside a row.*--reload.*--mode replace/);
    if (kind !== 'folder') {
      await s.sql('DELETE FROM t');
      await s.load({ source: { path }, reload: true });
      expect(await s.rows()).toEqual(['2|2000']);
    }
    await s.load({ target: { mode: 'replace' } });
    expect(await s.rows()).toEqual(['2|2000']);
  });
});
