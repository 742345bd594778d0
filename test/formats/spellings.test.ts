import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { load, rowsOf, runs } from './support.ts';

const values = async (cells: string[], source: object) =>
  (await rowsOf(`id;v\n${cells.map((cell, id) => `${id};${cell}\n`).join('')}`, { source })).map(({ v }) => v);

test.each([
  ['dd.MM.yy', '31.12.49', '2049-12-31'],
  ['dd.MM.yy', '01.02.50', '1950-02-01'],
  ['M/d/yyyy h:mm tt', '1/2/2031 12:05 am', '2031-01-02T00:05:00'],
  ['ddd, dd MMM yyyy HH:mm:ss zzz', 'Tue, 04 MAR 2031 05:06:07 +0530', '2031-03-04T05:06:07+05:30'],
  ['yyyy-MM-dd-HH.mm.ss.ffffff', '2031-03-04-05.06.07.123456', '2031-03-04T05:06:07.123456'],
  ["HH'h'mm", '09h30', '09:30:00'],
])('the pattern %s reads %s', async (dateFormat, text, value) => {
  expect(await values([text], { dateFormat })).toEqual([value]);
});

test('a pattern of digits alone applies only to a declared column', async () => {
  const dateFormat = 'ddMMyyyy';
  expect(await values(['25122031'], { dateFormat })).toEqual([25122031]);
  expect(await values(['25122031'], { dateFormat, columns: { v: 'date' } })).toEqual(['2031-12-25']);
});

test('a value that its pattern refuses is not read the other way round', async () => {
  const source = { dateFormat: 'MM/dd/yyyy', columns: { v: 'date' } };
  expect((await load('v\n01/02/2031\n25/12/2031\n', { source })).error).toMatchObject({ line: 3 });
});

test.each([
  ['dd/mm/yyyy', 'a month (MM)'],
  ['DD.MM.YYYY', 'DD is not one of'],
  ['yyyy-MM-dd hh:mm', 'hh and tt'],
])('the pattern %s is refused', async (dateFormat, reason) => {
  await expect(load('v\n', { source: { dateFormat } })).rejects.toThrow(reason);
});

test('any date reads back from a pattern', async () => {
  const dates = fc.date({ min: new Date('1950-01-01'), max: new Date('2049-12-31'), noInvalidDate: true });
  await fc.assert(
    fc.asyncProperty(fc.array(dates, { minLength: 1 }), async (all) => {
      const days = all.map((date) => date.toISOString().slice(0, 10));
      const cells = days.map((day) => `${day.slice(2, 4)}/${Number(day.slice(8))}/${day.slice(5, 7)}`);
      expect(await values(cells, { dateFormat: 'yy/d/MM' })).toEqual(days);
    }),
    runs(15),
  );
});

test('words for true and false make a column of booleans, and others are then refused', async () => {
  const booleans = ['Sí', 'no'];
  expect(await values(['SÍ', 'No', ''], { booleans })).toEqual([true, false, null]);
  expect(await values(['sí', 'quizá'], { booleans })).toEqual(['sí', 'quizá']);
  const { error } = await load('v\nyes\n', { source: { booleans, columns: { v: 'bool' } } });
  expect(error?.reason).toContain('sí or no');
});

test.each([
  ['space', ['1 500', '5'], [1500, 5]],
  ['space', ['1,500'], [1.5]],
  ['.', ['1.500'], [1500]],
  [',', ['1,500'], [1500]],
  ["'", ['1’500.5'], [1500.5]],
  ['none', ['1 500'], ['1 500']],
])('with the thousands mark %s, %j are %j', async (thousandsMark, cells, expected) => {
  expect(await values(cells, { thousandsMark })).toEqual(expected);
});

test('markers among numbers stay text, with a notice that names the option', async () => {
  expect((await load('a,b\n1,x\nn/a,NA\n')).notices).toMatch(/^column "a" stays text.*`nulls`[^\n]*$/);
  expect((await load('a\n1\nn/a\nmany\n')).notices).not.toContain('nulls');
});
