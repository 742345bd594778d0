import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { inAnyCase, inOneCase } from '../../shared/storage/any-case.ts';
import { literalPrefix } from '../../shared/storage/s3/path.ts';
import { matcherOf } from '../../shared/storage/s3/pattern.ts';

test.each([
  ['Clients_*.csv', 'in/CLIENTS_1.CSV', true],
  ['Clients_*.csv', 'IN/Clients_1.csv', false],
  ['**/É?.{csv,txt}', 'in/deep/é1.TXT', true],
  ['[a-c][[:digit:]]x*', 'in/b1X', true],
  ['[a-c]*', 'in/B', false],
  ['a[[]b]*', 'in/A[B]', true],
  ['Clients.csv', 'in/CLIENTS.CSV', false],
])('in/%s in any case takes %s: %s', (name, key, takes) => {
  expect(matcherOf(inAnyCase(`s3://shop/in/${name}`))(`s3://shop/${key}`) !== undefined).toBe(takes);
});

test('a name in any case is matched, lies under the watched prefix, and can be shown as written', () => {
  const text = fc.string({ unit: fc.constantFrom(...'aBéÜ日1_ ()+!'), minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(text, text, (head, tail) => {
      const written = `s3://shop/In/${head}*${tail}`;
      const pattern = inAnyCase(written);
      for (const key of [`In/${head.toUpperCase()}1${tail.toLowerCase()}`, `In/${head.toLowerCase()}1${tail}`]) {
        expect(matcherOf(pattern)(`s3://shop/${key}`)).toBe('glob');
        expect(key.startsWith(literalPrefix(pattern))).toBe(true);
      }
      expect(inOneCase(pattern)).toBe(written);
    }),
  );
});
