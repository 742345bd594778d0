import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { load, pieceBytes, runs } from './support.ts';

const LINES = [
  ...[
    'a,b,c',
    '\ufeffa,b,c',
    'A,"b",c',
    'b,a,c',
    'x,y,1',
    'z,"y",2.5',
    '1,2,3',
    'x,"two\nlines",3',
    '"\n",,"""\n"',
    'x\\,y,z\\\n,4',
    'NA,"NA",',
  ],
  ...[
    '',
    ',,',
    '"",""',
    ',,kg',
    '---,---,---',
    '# note',
    '#a,b,c',
    'sep=,',
    'x',
    '"stray',
    '6" nail,é,日',
    'a note here,,',
  ],
  ...['Total,,3', 'Total,y,1', 'North Total,,3', ',,3', '(2 rows affected)', 'End of report,,', '\x1a'],
];
const line = fc.oneof(fc.constantFrom('x,y,1', 'z,"y",2.5', 'x,"two\nlines",3'), fc.constantFrom(...LINES));
const edit = fc.record({
  at: fc.nat(300),
  drop: fc.nat(2),
  add: fc.array(fc.oneof(fc.constantFrom(...Buffer.from('"\\,|~#\r\n \x1a')), fc.nat(255)), { maxLength: 2 }),
});
const sometimes = <T>(...values: T[]) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, fc.constantFrom(...values));
const options = fc.record({
  separator: sometimes(',', ';', '||', '~|~', '¦', ' '),
  lineEnd: sometimes('\r\n', '\n', '\r', '$', '|\r\n', '<>'),
  quote: sometimes('', "'"),
  escape: sometimes('backslash', 'double'),
  header: sometimes(true, false),
  skipLines: sometimes(0, 1, 3),
  skipAfterHeader: sometimes(0, 1, 2),
  footerRows: sometimes(0, 1, 3),
  comment: sometimes('#', 'x,'),
  nulls: sometimes(['NA'], ['', '1']),
  totals: sometimes('skip', 'load'),
  emptyRows: sometimes('load'),
  shortRows: sometimes('pad'),
  trim: sometimes(false),
});

test('any text and options give rows or a data error, the same wherever the text is cut', async () => {
  const content = fc.oneof(fc.uint8Array({ maxLength: 60 }), {
    arbitrary: fc.tuple(fc.array(line, { maxLength: 30, size: 'max' }), fc.nat(2), fc.constantFrom('', '\n')),
    weight: 9,
  });
  const edits = fc.array(edit, { maxLength: 2 });
  const property = fc.asyncProperty(content, edits, options, pieceBytes, async (content, edits, given, pieceBytes) => {
    const spell = ([lines, padding, last]) =>
      (
        ['a,b,c', ...lines, ...Array(padding * 12).fill('x,y,1'), ...lines.slice(0, 3)]
          .slice(lines.length % 4 ? 0 : 1)
          .join(given.lineEnd ?? '\n') + last
      ).replaceAll(',', given.separator ?? ',');
    const bytes = [...(content instanceof Uint8Array ? content : Buffer.from(spell(content)))];
    for (const { at, drop, add } of edits) bytes.splice(at % (bytes.length + 1), drop, ...add);
    const source = { ...JSON.parse(JSON.stringify(given)), lineColumn: 'line' };
    const whole = await load(Uint8Array.from(bytes), { source });
    expect(await load(Uint8Array.from(bytes), { source, sizes: { pieceBytes } })).toEqual(whole);
  });
  await fc.assert(property, runs(120));
});
