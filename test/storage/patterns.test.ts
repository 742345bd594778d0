import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { localStorage } from '../../shared/storage/local/source.ts';
import { literalPrefix } from '../../shared/storage/s3/path.ts';
import { matcherOf } from '../../shared/storage/s3/pattern.ts';
import { tempFolder } from '../support/files.ts';

const kindOf = (pattern: string, key: string) => matcherOf(`s3://shop/${pattern}`)(`s3://shop/${key}`);

test.each([
  ['in/a.csv', 'in/a.csv', 'file'],
  ['in/a[1].csv', 'in/a[1].csv', 'file'],
  ['in', 'in/deep/a.csv', 'folder'],
  ['', 'a.csv', 'folder'],
  ['in', 'inbox/a.csv', undefined],
  ['in/', 'in/deep/', undefined],
  ['in/', 'in/_temporary/a.csv', undefined],
  ['in/', 'in/.a.csv', undefined],
  ['in/*.csv', 'in/a.csv', 'glob'],
  ['in/*.csv', 'in/deep/a.csv', undefined],
  ['in/**/*.csv', 'in/a.csv', 'glob'],
  ['in/**/*.csv', 'in/two\nlines/a.csv', 'glob'],
  ['in/{a,b}[0-9]?.csv', 'in/b1x.csv', 'glob'],
  ['in/data[1]/*.csv', 'in/data[1]/a.csv', 'glob'],
  ['in/[^a].csv', 'in/b.csv', 'glob'],
  ['in/a|b*.csv', 'in/a', undefined],
  ['out/**/*.csv', 'out/_millrace/staged/run/part-1.csv', undefined],
])('%j takes %j as %s', (pattern, key, kind) => {
  expect(kindOf(pattern, key)).toBe(kind);
});

test('what is no wildcard stands for itself, before a wildcard and after', () => {
  const text = fc.string({ unit: fc.constantFrom(...'a ()|"\'+@!^$\\%#&=,.é'), minLength: 1, maxLength: 5 });
  return fc.assert(
    fc.property(text, text, text, (folder, head, tail) => {
      const [pattern, key] = ['*', 'middle'].map((part) => `${folder}/${head}${part}${tail}`);
      expect(kindOf(pattern, key)).toBe('glob');
      expect(kindOf(pattern, `${key}z`)).toBeUndefined();
      expect(literalPrefix(`s3://shop/${pattern}`)).toBe(`${folder}/${head}`);
    }),
    { numRuns: 3000 },
  );
});

test('a glob on disk does not take the parts that a target has staged either', async () => {
  const folder = tempFolder({ 'out/part-1.csv': '', 'out/_millrace/staged/run/part-2.csv': '' });
  const { files } = await localStorage.list('**/*.csv', folder);
  expect(files.map(({ path }) => path)).toEqual([join(folder, 'out/part-1.csv')]);
});
