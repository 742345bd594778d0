import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { load, parseLines, pieceBytes, runs } from './support.ts';

const widths = { id: 4, name: 8, price: 6 };
const LINES = ['   1Åse 😀     1.50', '   2a|"b"    20.25', '   3'];
const ROWS = [
  { id: 1, name: 'Åse 😀', price: 1.5 },
  { id: 2, name: 'a|"b"', price: 20.25 },
  { id: 3, name: null, price: null },
];
const BODY = LINES.join('\n');

async function read(text, source = {}, more = {}) {
  const result = await load(text, { name: 'in.txt', source: { widths, ...source }, ...more });
  return { ...result, rows: parseLines(result.text) };
}

test.each([
  [BODY, {}],
  [`\ufeff${LINES.join('\r\n')}\r\n\x1a`, {}],
  [`${LINES.join('    \r')}\r\r`, {}],
  [`${LINES.join('~~')}~~\n`, { lineEnd: '~~' }],
  [`${LINES.join('')}${' '.repeat(14)}\r\n`, { lineEnd: 'none' }],
  [`x\ny\n${BODY}`, { skipLines: 2 }],
  [`No  What\n${BODY}`, { header: true }],
])('lines give the same rows however they are saved: %#', async (text, source) => {
  expect(await read(text, source)).toMatchObject({ rows: ROWS, notices: '' });
});

test.each([
  ['ID  Name    Price\n', 'line 1 was taken for a header', 2],
  ['No  Article   Cost\n', 'line 1 was taken for a header', 2],
  ['Stock\n\nID  NAME     PRICE\n--- ------- ------\n', 'lines 1 to 2 were skipped', 5],
  ['Stock on the last day of the month\n\n', 'lines 1 to 2 were skipped', 3],
])('a header and titles are found: %j', async (top, notice, line) => {
  const { rows, notices } = await read(top + BODY, { lineColumn: 'at' });
  expect(rows).toEqual(ROWS.map((row, index) => ({ ...row, at: line + index })));
  expect(notices).toContain(notice);
});

test('a first line that may be data is neither dropped nor loaded in silence', async () => {
  for (const line of ['Stock report', 'NA  Bo      NA']) {
    expect((await read(`${line}\n${BODY}`)).error).toMatchObject({
      line: 1,
      reason: expect.stringContaining('`skipLines`'),
    });
    expect((await read(`${line}\n${BODY}`, { header: false })).count).toBe(4);
  }
  expect(await read(`    Stock\n${BODY}`)).toMatchObject({
    count: 4,
    notices: expect.stringContaining('may be a title'),
  });
});

test('fillers are dropped, the last field may take the rest, and padding may stay', async () => {
  const source = { widths: { code: 5, _1: 2, note: 'rest' }, header: false };
  const text = '0042 xx a long note \n     xxb';
  expect((await read(text, source)).rows).toEqual([
    { code: '0042', note: 'a long note' },
    { code: null, note: 'b' },
  ]);
  expect((await read(text, { ...source, trim: false })).rows[0]).toEqual({ code: '0042 ', note: ' a long note ' });
});

test.each([
  [`${BODY}\n   4Bo        1.00 x`, {}, { line: 4, value: '4|Bo|1.00| x', reason: /longer than `widths`/ }],
  [BODY, { shortRows: 'fail' }, { line: 3, reason: /shorter than `widths`/ }],
  [LINES.join(''), { lineEnd: 'none' }, { line: 3, reason: /shorter than `widths`/ }],
  [BODY, { lineEnd: 'none' }, { line: 2, reason: /line break/ }],
  [Buffer.from('   1a\n   2é', 'latin1'), {}, { line: 2, reason: /`encoding`/ }],
])('a line that does not fit is an error: %#', async (text, source, fault) => {
  expect((await read(text, source)).error).toMatchObject({ ...fault, reason: expect.stringMatching(fault.reason) });
});

test.each(['\r\n', ''])('a file of several chunks loses no record: %j', async (end) => {
  const ids = Array.from({ length: 30_000 }, (_, id) => id);
  const text = ids.map((id) => `${String(id).padStart(6)}${'é'.repeat(30)}${end}`).join('');
  const found = await read(text, { widths: { id: 6, name: 30 }, lineEnd: end ? undefined : 'none' });
  expect(found.text === ids.map((id) => `{"id":${id},"name":"${'é'.repeat(30)}"}\n`).join('')).toBe(true);
});

test('fields are what slicing by characters gives, at any cut', async () => {
  const line = fc.array(fc.constantFrom(...'ab |"\\é😀\x1e'), { maxLength: 6 });
  const property = fc.property(fc.array(line), pieceBytes, async (lines, pieceBytes) => {
    const source = { widths: { a: 1, b: 2, c: 3 }, header: false, totals: 'load' };
    const { rows } = await read(lines.map((each) => each.join('')).join('\n'), source, { sizes: { pieceBytes } });
    const field = (each, from, to) => each.slice(from, to).join('').trim() || null;
    const wanted = lines.map((each) => ({ a: field(each, 0, 1), b: field(each, 1, 3), c: field(each, 3, 6) }));
    expect(rows).toEqual(wanted.filter((row) => row.a || row.b || row.c));
  });
  await fc.assert(property, runs(25));
});

test.each([
  [`${BODY}\n\n(3 rows affected)\n`, {}, 'line 5: skipped as a footer'],
  [`${BODY}\nGrand total  21.75`, {}, 'line 4: skipped as totals'],
  [`\nid  name    price\n            EUR\n${BODY}`, {}, 'line 3: skipped as units'],
  [`id  name    price\n${LINES.join('\nid  name    price\n')}`, {}, 'repeats the header'],
  [`id  name    price\nx   y\n${BODY}`, { skipAfterHeader: 1 }, ''],
  [`# "a\n${BODY}\n# b\nTRL 0000000000000000000003\n`, { comment: '#', footerRows: 1 }, ''],
  [`${BODY}-       -`, { nulls: '-' }, ''],
])('lines that are no data are left out: %#', async (text, source, notice) => {
  expect(await read(text, source)).toMatchObject({ rows: ROWS, notices: expect.stringContaining(notice) });
});

test('a last line that is unlike the others is told of', async () => {
  expect((await read(`${BODY}\nTRL0000003`)).notices).toContain('`footerRows: 1`');
});
