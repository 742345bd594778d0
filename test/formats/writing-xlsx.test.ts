import { readdirSync } from 'node:fs';
import ExcelJS from 'exceljs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { open } from '../../shared/formats/xlsx/write-book.ts';
import { quoted, runs } from './support.ts';
import { write } from './written.ts';

async function sheetOf(csv: string, columns?: object, target = {}) {
  const { path, error } = await write(csv, { path: 'o.xlsx', ...target }, { source: { path: 'in.csv', columns } });
  expect(error).toBeUndefined();
  return (await new ExcelJS.Workbook().xlsx.readFile(path)).worksheets[0];
}

const SAME = Symbol('the same text');
const CELLS: [type: string, text: string, value: unknown, format?: string][] = [
  ['bool', 'false', false],
  ['int64', '-999999999999999', -999999999999999, '0'],
  ['int64', '1000000000000000', SAME],
  ['decimal(38,4)', '12345678901234.5000', 12345678901234.5, '0.0000'],
  ['decimal(38,2)', '12345678901234.56', SAME],
  ['number', '0.00000000000000000125', 1.25e-18],
  ['number', '0.1234567890123456', SAME],
  ['float32', '0.1', 0.1],
  ['float64', '1.5e+300', 1.5e300],
  ['float64', '0.30000000000000004', SAME],
  ['float64', 'NaN', SAME],
  ['float64', '-Infinity', SAME],
  ['float64', '-0', SAME],
  ['float64', '5e-324', SAME],
  ['date', '1900-03-01', new Date('1900-03-01'), 'yyyy-mm-dd'],
  ['date', '1900-02-28', SAME],
  ['time', '23:59:59', new Date('1899-12-30T23:59:59Z'), 'hh:mm:ss'],
  ['time', '10:00:00.0001', SAME],
  ['timestamp', '9999-12-31T23:59:59.999', new Date('9999-12-31T23:59:59.999Z'), 'yyyy-mm-dd hh:mm:ss.000'],
  ['timestamp', '2031-01-02T03:04:05.000006', SAME],
  ['timestamptz', '2031-01-02T03:04:05+05:30', SAME],
  ['uuid', '00000000-0000-4000-8000-0000000000ab', SAME],
  ['bytes', '\\x00ff', SAME],
  ['json', '{"a":"<b>"}', SAME],
  ['text', '=1+1', SAME],
  ['text', '0042', SAME],
  ['text', ' a\r\n', SAME],
];

test('a value is a number or a date only if Excel holds it as it is', async () => {
  const columns = Object.fromEntries(CELLS.map(([type], index) => [`c${index}`, type]));
  const csv = `${Object.keys(columns)}\n${CELLS.map(([, text]) => quoted(text))}\n`;
  const sheet = await sheetOf(csv, columns, { sheet: 'R&D "1"' });
  expect(sheet.name).toBe('R&D "1"');
  expect(sheet.getRow(1).values).toEqual([undefined, ...Object.keys(columns)]);
  for (const [index, [, text, value, format]] of CELLS.entries()) {
    const cell = sheet.getCell(2, index + 1);
    expect([cell.value, cell.numFmt]).toEqual(value === SAME ? [text, '@'] : [value, format]);
    if (format) expect(sheet.getColumn(index + 1).width).toBeGreaterThan(text.length);
  }
});

test('any text reads back, and NULL is no cell', async () => {
  const unit = fc.constantFrom(...'=+@ <&"\t\r\n\0\x01\x1fé😀\uffff\ufeff_', '_x0041_', '_x005F', 'x0041', ']]>');
  const texts = fc.array(fc.option(fc.string({ unit, maxLength: 5 })), { minLength: 30, maxLength: 40 });
  // exceljs leaves the escapes of ECMA-376 in an inline string.
  const unescaped = (text) =>
    text?.replace(/_x([\dA-F]{4})_/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))) ?? null;
  const property = fc.property(texts, async (values) => {
    const rows = values.map((value, index) => `${value === null ? '' : quoted(value)},${index}\n`);
    const sheet = await sheetOf(`t,n\n${rows.join('')}`, { t: 'text' });
    expect(values.map((_, index) => unescaped(sheet.getCell(index + 2, 1).value))).toEqual(values);
  });
  await fc.assert(property, runs(5));
});

test('no rows give a header alone', async () => {
  expect((await sheetOf('a,b\n')).getSheetValues()).toEqual([undefined, [undefined, 'a', 'b']]);
});

test('a text that no cell holds is a bad row', async () => {
  const { error, folder } = await write(`t\n${'é'.repeat(32_767)}\n${'😀'.repeat(16_384)}\n`, { path: 'o.xlsx' });
  expect(error).toMatch(/line 3, column "t".*has 32768 characters/);
  expect(readdirSync(folder)).toEqual(['in.csv']);
});

test('a sheet takes no more rows or columns than Excel does', async () => {
  const file = { write: async () => {}, finish: async () => {}, discard: async () => {} };
  const field = { name: 'a', type: { kind: 'bool' } } as const;
  const options = { kind: 'file', path: 'o.xlsx', format: 'xlsx', separator: ',', header: true } as const;
  await expect(open(file, Array(16_385).fill(field), options)).rejects.toThrow('more than 16,384 columns');
  const sink = await open(file, [field], options);
  await sink.write(new Uint8Array(0), 1_048_575);
  await expect(sink.write(new Uint8Array(0), 1)).rejects.toThrow('o.xlsx would have more than 1,048,576 rows');
  await sink.discard();
});
