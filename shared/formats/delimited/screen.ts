import { BARE, type Cells, NULL } from '../../buffer/text/cells.ts';
import { afterBom, standsAt } from '../lines.ts';
import type { DelimitedLayout } from './scanner.ts';
import { FIRST_BYTES, judgeTotals, LAST_BYTES, mayBeLabelled, type Verdict } from './totals.ts';

const REPEATED: Verdict = { action: 'skip', text: 'skipped, as it repeats the header' };
const NOTE = 'may be a note below the table; `footerRows: 1` leaves it out, and `footerRows: 0` says that it is data';

/** Tells the rows that may not be data from the others. */
export class Screen {
  readonly #layout: DelimitedLayout;
  readonly #closing: number;
  readonly #headings: readonly Buffer[];

  /** `closing` is where the file's last row starts, or -1. */
  constructor(layout: DelimitedLayout, closing: number) {
    this.#layout = layout;
    this.#closing = closing;
    this.#headings = layout.headings?.map((text) => Buffer.from(text)) ?? [];
  }

  /** The first row from this one on that needs judging, or the number of rows. */
  next(cells: Cells, from: number): number {
    const { bytes, rows, rowStarts, rowEnds, starts, ends, stride } = cells;
    const totals = this.#layout.totals !== 'load';
    const closing = this.#closing;
    const [first = -1, second = -1, third = -1] = this.#headings.map((heading) => heading[0]);
    for (let row = from, index = from * stride; row < rows; row++, index += stride) {
      const start = rowStarts[row];
      const byte = bytes[start];
      const end = ends[index];
      const plain = starts[index] === start && end > start;
      if (start === closing) return row;
      if ((!plain || (FIRST_BYTES[byte] | LAST_BYTES[bytes[end - 1]]) !== 0) && totals && mayBeLabelled(cells, row))
        return row;
      if (
        (byte === first || byte === second || byte === third || byte === 0xef) &&
        this.#repeats(bytes, start, rowEnds[row])
      )
        return row;
    }
    return rows;
  }

  judge(cells: Cells, row: number): Verdict | undefined {
    const { bytes, stride, kinds, starts, ends } = cells;
    const { totals, footerRows, shapes = '' } = this.#layout;
    if (this.#repeats(bytes, cells.rowStarts[row], cells.rowEnds[row])) return REPEATED;
    const closing = cells.rowStarts[row] === this.#closing;
    const first = row * stride;
    const isEmpty = (index: number): boolean => kinds[index] === NULL || starts[index] === ends[index];
    const sparse = closing && stride > 1 && (isEmpty(first) || isEmpty(first + 1));
    if (!sparse && !mayBeLabelled(cells, row)) return undefined;
    const texts = Array.from({ length: stride }, (_, slot) => (isEmpty(first + slot) ? '' : cells.text(first + slot)));
    const verdict = totals === 'load' ? undefined : judgeTotals(texts, closing, { ...this.#layout, shapes });
    if (verdict || !sparse || footerRows !== undefined || mayBeLabelled(cells, row)) return verdict;
    const alone = /\p{L}[:,.]? \S/u.test(texts[0]) && texts.every((text, slot) => slot === 0 || text === '');
    if (!alone || !/^.+[nt]/.test(shapes)) return undefined;
    return shapes[0] === 'n' ? { action: 'fail', text: NOTE } : { action: 'load', text: `loaded, though it ${NOTE}` };
  }

  /** Each of the files that were joined into one may have had a byte-order mark. */
  #repeats(bytes: Buffer, start: number, end: number): boolean {
    const from = afterBom(bytes, start, end);
    for (const heading of this.#headings)
      if (heading.length === end - from && standsAt(bytes, from, end, heading)) return true;
    return false;
  }
}

/** Makes NULL of the cells that are one of the markers. Only an empty marker matches inside quotes, unless `quoted`. */
export function markNulls(cells: Cells, markers: readonly Buffer[], quoted: boolean): void {
  const { bytes, starts, ends, kinds } = cells;
  for (const marker of markers) {
    const { length } = marker;
    for (let index = 0, stop = cells.rows * cells.stride; index < stop; index++) {
      if (ends[index] - starts[index] !== length) continue;
      if (length === 0 || ((quoted || kinds[index] === BARE) && standsAt(bytes, starts[index], ends[index], marker)))
        kinds[index] = NULL;
    }
  }
}
