import { expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { definitionOf, openSite, scriptOf, table } from './site.ts';

async function scripted(output: object, rows: object[], options: object, keys: object = {}) {
  const s = await openSite();
  s.write('rows.ts', scriptOf(output, JSON.stringify(rows)));
  const a = table(s.postgres, 'a');
  return { s, a, summary: await s.load({ source: { script: 'rows.ts', ...options }, target: a.keys, ...keys }) };
}

describePostgres('a script as the source', () => {
  it('takes the types in `columns`, and a value that does not fit is a bad row', async () => {
    const { s, a, summary } = await scripted(
      { id: 'int32', amount: 'text' },
      ['1.5', 'much', '20'].map((amount, index) => ({ id: index + 1, amount })),
      { columns: { id: 'int64', amount: 'decimal(8,2)' } },
      { rejects: 'bad.jsonl' },
    );
    expect(summary.rows).toMatchObject({ read: 3, written: 2, rejected: 1 });
    expect(await definitionOf(s.postgres, 'a')).toEqual(['id bigint', 'amount numeric(8,2)']);
    expect(await a.rows()).toEqual(['1,1.50', '3,20.00']);
    expect(s.lines('bad.jsonl').map((line) => JSON.parse(line))).toMatchObject([{ line: 2, column: 'amount' }]);
  });

  it('numbers its rows in `lineColumn`, across buffers and before any step', async () => {
    const { a } = await scripted(
      { name: 'text' },
      [...'abcde'].map((name) => ({ name })),
      { lineColumn: 'line' },
      { buffer: { maxRows: 2 }, steps: [{ filter: 'name != "b"' }] },
    );
    expect(await a.rows()).toEqual(['a,1', 'c,3', 'd,4', 'e,5']);
  });

  it.each(['text', 'timestamp'])('reads a %s with no offset in `timeZone`', async (type) => {
    const { a } = await scripted({ at: type }, [{ at: '2024-01-15T12:00:00' }, { at: '2024-07-15T12:00:00' }], {
      columns: { at: 'timestamptz' },
      timeZone: 'Europe/Oslo',
    });
    expect(await a.rows()).toEqual(['2024-01-15 11:00:00+00', '2024-07-15 10:00:00+00']);
  });
});
