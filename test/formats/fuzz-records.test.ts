import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { load, pieceBytes, runs } from './support.ts';

const RECORDS =
  '{"id":1,"ID":"x","at":{"town":"Åre","n":{"a.b":[1,{}]}}},\n{"id":2.50,"at":null},\n{"at":{},"t":"\\u00e9"}';
const READERS = {
  json: {
    name: 'in.json',
    samples: [`[${RECORDS}]`, RECORDS.replaceAll(',\n', '\n')],
    tokens: [...'{}[]:,"\\\n\r 1.', '"id":', '"at":{', 'null'],
    sources: [{}, { flatten: true }, { flatten: true, format: 'jsonl', nulls: ['x'] }],
  },
  xml: {
    name: 'in.xml',
    samples: [
      '<?xml version="1.0" encoding="utf-8"?>\n<r xmlns:n="urn:n" d="1">\n<p id="1"><a>Å &amp; b</a><n:a/></p>\n<p><a><![CDATA[x]]></a><t>1</t><t>2<b/></t></p><!-- c -->\n</r>',
      '<!DOCTYPE r [<!ENTITY e "x">]><r><p>1</p>\r\n<p>&#65;</p></r>',
    ],
    tokens: [...'<>/&;"\'=: \n\r1', '<p>', '</p>', '<a/>', '<P a="1"/>', '<p><p/></p>', '<!--', ']]>', '<r>', '</r>'],
    sources: [{}, { recordsAt: 'p' }, { recordsAt: 'r/p/t', trim: false }, { flatten: false, nulls: ['1'] }],
  },
  fixed: {
    name: 'in.txt',
    samples: ['Stock\n\nid name  sum\n-- ----- ---\n 1 Åre   1.5\r\n 2 a|"b   20\n 3\n', ' 1 one     1 2 two     2'],
    tokens: [...'\n\r |"#1é-~\x1e\x1a', '   ', 'Total'],
    sources: [
      {},
      { lineEnd: 'none' },
      { lineEnd: '~', header: false },
      { comment: '#', footerRows: 1, trim: false },
    ].map((source) => ({ ...source, widths: { id: 2, _: 1, name: 6, sum: 3 } })),
  },
};

test.each(Object.keys(READERS))('any bytes give rows or a data error, the same at any cut: %s', async (format) => {
  const { name, samples, tokens, sources } = READERS[format];
  const token = fc.oneof(
    { arbitrary: fc.constantFrom(...tokens).map((text) => [...Buffer.from(text)]), weight: 6 },
    fc.array(fc.nat(255), { maxLength: 1 }),
  );
  const edits = fc.array(fc.tuple(fc.nat(400), fc.constantFrom(0, 0, 1, 5), token), { maxLength: 3 });
  const mutated = fc.tuple(fc.constantFrom(...samples), edits).map(([sample, edits]) => {
    const bytes = [...Buffer.from(sample)];
    for (const [at, drop, add] of edits) bytes.splice(at % (bytes.length + 1), drop, ...add);
    return Uint8Array.from(bytes);
  });
  const dense = fc.array(token, { maxLength: 30, size: 'max' }).map((parts) => Uint8Array.from(parts.flat()));
  const content = fc.oneof({ arbitrary: mutated, weight: 6 }, dense, fc.uint8Array());
  const property = fc.property(content, fc.constantFrom(...sources), pieceBytes, async (content, given, pieceBytes) => {
    const options = { name, source: { ...given, lineColumn: 'line' } };
    expect(await load(content, { ...options, sizes: { pieceBytes } })).toEqual(await load(content, options));
  });
  await fc.assert(property, runs(40));
});
