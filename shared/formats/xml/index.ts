import { type Cells, JSON_STRING, QUOTED, QUOTED_EMPTY } from '../../buffer/text/cells.ts';
import type { BadRecord, Format, FormatEntry } from '../format.ts';
import { jsonReader } from '../json/index.ts';
import type { JsonLayout } from '../json/layout.ts';
import { JsonScanner } from '../json/scanner.ts';
import { OPEN_OBJECT } from '../json/tokens.ts';
import { readPreamble } from '../preamble.ts';
import type { ReadOptions } from '../read-options.ts';

/** XML has no types, so its strings are read as delimited text in quotes is: `<n/>` among numbers is then NULL. */
class XmlScanner extends JsonScanner {
  override scan(cells: Cells, bad: BadRecord[]): boolean {
    const more = super.scan(cells, bad);
    const { kinds, starts, ends } = cells;
    for (let index = cells.rows * cells.stride - 1; index >= 0; index--) {
      if (kinds[index] === JSON_STRING) kinds[index] = starts[index] === ends[index] ? QUOTED_EMPTY : QUOTED;
    }
    return more;
  }
}

/** Scans what `rewrite` makes of XML: a JSON object for each record, on the line where its element starts. */
const reader: Format<JsonLayout> = {
  open(head) {
    const [found, first] = readPreamble<ReadOptions>(head);
    const empty = head.final && !head.bytes.subarray(first, head.end).includes(OPEN_OBJECT);
    const named = empty ? undefined : true;
    const start = first - head.start;
    return { start, lines: 0, named, cuttable: true, notices: [], found, shape: 'recast', path: [] };
  },
  guessCut: (...given) => jsonReader.guessCut(...given),
  scanner: (span, layout) => new XmlScanner(span, layout),
};

export const xml: FormatEntry = {
  extensions: /\.xml$/i,
  reader,
  keyed: true,
  async *rewrite(file, options) {
    yield* (await import('./rewrite.ts')).rewrite(file, options);
  },
};
