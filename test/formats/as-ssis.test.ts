import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { run } from '../../shared/index.ts';
import { succeeded } from '../ssis/build-ends.ts';
import { tempFolder } from '../support/files.ts';

async function copied(text: string, source: object, more: object = {}, target: object = {}) {
  const base = tempFolder({ 'a.csv': text });
  const pipeline = { source: { path: 'a.csv', header: false, separator: ',', ...source }, ...more };
  succeeded(await run({ ...pipeline, target: { path: 'b.csv', ...target }, workers: 0 }, { base }));
  return readFileSync(join(base, 'b.csv'), 'utf8');
}

const columns = { t: 'text', n: 'number', i: 'int32', day: 'date', at: 'timestamptz', id: 'uuid' };
const ZEROES = ['""', '0', '0', '1753-01-01', '1753-01-01T00:00:00Z', '00000000-0000-0000-0000-000000000000'];
const VALUES = ['a', '1.25', '7', '2031-01-02', '2031-01-02T03:04:05+01:00', '11111111-2222-3333-4444-555555555555'];

it('gives zeroes to empty and missing cells, wherever buffers are cut', async () => {
  const row = fc.array(fc.boolean(), { minLength: 1, maxLength: VALUES.length });
  await fc.assert(
    fc.asyncProperty(
      fc.array(row, { minLength: 1, maxLength: 60 }),
      fc.integer({ min: 1, max: 9 }),
      async (rows, maxRows) => {
        const text = rows.map((has) => `${has.map((each, at) => (each ? VALUES[at] : '')).join(',')}\n`).join('');
        const source = {
          columns,
          emptyCells: 'zero',
          emptyRows: 'load',
          shortRows: 'pad',
          footerRows: 0,
          skipLines: 0,
        };
        expect(await copied(text, source, { buffer: { maxRows } })).toBe(
          rows.map((has) => `${ZEROES.map((zero, at) => (has[at] ? VALUES[at] : zero)).join(',')}\n`).join(''),
        );
      },
    ),
    { seed: 9, numRuns: 25 },
  );
});

it('pads to the declared columns though the first rows are all short', async () => {
  const source = { columns: { a: 'int32', b: 'int32' }, shortRows: 'pad' };
  expect(await copied(`${'1\n'.repeat(50)}1,2\n`, source)).toBe(`${'1,\n'.repeat(50)}1,2\n`);
});

it('takes a file of nothing but its skipped header for a table with no rows', async () => {
  const source = { columns: { a: 'int32' }, skipLines: 1 };
  const more = { steps: [{ rename: { a: 'b' } }] };
  expect(await copied('x\n', source, more, { mode: 'replace', header: true })).toBe('b\n');
  await expect(copied('', source, more, { mode: 'replace' })).rejects.toThrow(/not even a header/);
});

it('drops extra digits only when asked, and never those of what steps give', async () => {
  const text = '0.99960016123,-0.009,2031-01-02 23:59\n';
  const source = { columns: { f: 'float32', d: 'decimal(3,2)', day: 'date' } };
  await expect(copied(text, source)).rejects.toThrow(/more digits/);
  const dropping = { ...source, extraDigits: 'drop' };
  expect(await copied(text, dropping)).toBe('0.9996002,0.00,2031-01-02\n');
  await expect(copied('1e39,0,\n', dropping)).rejects.toThrow(/float32/);
  await expect(copied('0,10.001,\n', dropping)).rejects.toThrow(/out of range/);
  await expect(copied(text, dropping, { steps: [{ convert: { f: 'decimal(3,2)' } }] })).rejects.toThrow(/rounded/);
});

it('quotes as needed, always or never', async () => {
  const written = (quoting: string) => copied('a,"b,""",c,d,e\nx,"y,""","",,1\n', { header: true }, {}, { quoting });
  expect(await written('needed')).toBe('a,"b,""",c,d,e\nx,"y,""","",,1\n');
  expect(await written('always')).toBe('"a","b,""","c","d","e"\n"x","y,""","","","1"\n');
  expect(await written('never')).toBe('a,b,",c,d,e\nx,y,",,,1\n');
});

it('reads as SSIS does with one option, which the others override', async () => {
  const text = 'Title\n a ,1.239\n\n"b",\nTotal,1.23\n';
  const source = {
    defaults: 'ssis',
    header: undefined,
    separator: undefined,
    columns: { t: 'text', n: 'decimal(5,2)' },
  };
  expect(await copied(text, source)).toBe('Title,0.00\n" a ",1.23\n"",0.00\n"""b""",0.00\nTotal,1.23\n');
  const others = { skipLines: 1, trim: true, quote: '"', emptyRows: 'skip', emptyCells: 'nulls' };
  expect(await copied(text, { ...source, ...others })).toBe('a,1.23\nb,\nTotal,1.23\n');
});

it('keeps a line whole with no separator', async () => {
  expect(await copied('a;none\nb;c\n', { separator: 'none', columns: { t: 'text' } })).toBe('a;none\nb;c\n');
});

it("ignores a glob's case only with SSIS's defaults, and names the glob as it was written", async () => {
  expect(await copied('x\n', { path: 'A*.CSV', defaults: 'ssis', columns: { t: 'text' } })).toBe('x\n');
  await expect(copied('x\n', { path: 'A*.CSV' })).rejects.toThrow('matches no file');
  await expect(copied('x\n', { path: 'Z*.csv', defaults: 'ssis' })).rejects.toThrow('Z*.csv matches no file');
});
