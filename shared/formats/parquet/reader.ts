import { BARE, type Cells, JSON_NESTED, NULL, QUOTED } from '../../buffer/text/cells.ts';
import type { ColumnType } from '../../buffer/types.ts';
import { DataError } from '../../errors.ts';
import type { BadRecord, Format, Layout, Scanner, Span } from '../format.ts';
import { CR, LF, lastLineStart } from '../lines.ts';

/*
 * A Parquet file is scanned as a line of JSON with its columns, and then a line for each row, with tabs between the
 * values. `\N` is NULL, text has `\t`, `\n`, `\r` and `\\`, and `\!` with a key of `FLAWS` starts a value that is bad.
 */

export const TAB = 0x09;
export const BACKSLASH = 0x5c;

export const FLAWS = {
  y: 'is outside the years 1 to 9999',
  t: 'is not a time of day from 00:00:00 to before 24:00:00',
  u: 'is not valid UTF-8, as Parquet needs its text to be',
  j: 'is not valid JSON, which its type says it is',
  d: 'has more digits than its type says',
};

export interface Columns {
  readonly names: readonly string[];
  /** Null for a column of the type that has no values. */
  readonly types: readonly (ColumnType | null)[];
  readonly notices: readonly string[];
}

export interface ParquetLayout extends Layout, Columns {}

/** The first line is not counted, so that a row's line is its number. */
export function layoutOf(columns: Columns, start: number): ParquetLayout {
  return { ...columns, start, lines: 0, named: true, cuttable: true };
}

export const reader: Format<ParquetLayout> = {
  open({ bytes, start, end }) {
    const length = bytes.subarray(start, end).indexOf(LF);
    if (length < 0) throw new DataError({ reason: 'has column names of more than 1 MB in all' });
    return layoutOf(JSON.parse(bytes.toString('utf8', start, start + length)), length + 1);
  },
  guessCut: (bytes, start, end) => lastLineStart(bytes, start, end),
  scanner: (span, layout) => new RowScanner(span, layout),
};

class RowScanner implements Scanner {
  at: number;
  lines = 0;
  readonly #span: Span;
  readonly #layout: ParquetLayout;
  readonly #kinds: Uint8Array;

  constructor(span: Span, layout: ParquetLayout) {
    this.at = span.start;
    this.#span = span;
    this.#layout = layout;
    this.#kinds = Uint8Array.from(layout.types, (type) =>
      type?.kind === 'text' ? QUOTED : type?.kind === 'json' ? JSON_NESTED : BARE,
    );
  }

  scan(cells: Cells, bad: BadRecord[]): boolean {
    const { bytes, end } = this.#span;
    const { names, types } = this.#layout;
    const slotKinds = this.#kinds;
    cells.reset(bytes, names.length);
    Object.assign(cells, { names, types, commaLocale: false });
    const { starts, ends, kinds, stride, capacity } = cells;
    let { scratch } = this.#span;
    let { at } = this;
    while (at < end && cells.rows + bad.length < capacity) {
      const rowStart = at;
      let flawed = -1;
      for (let slot = 0, index = cells.rows * stride; slot < stride; slot++, index++, at++) {
        const start = at;
        let escaped = false;
        for (let byte = bytes[at]; byte > LF || byte < TAB; byte = bytes[++at]) if (byte === BACKSLASH) escaped = true;
        starts[index] = start;
        ends[index] = at;
        kinds[index] = slotKinds[slot];
        if (!escaped) continue;
        const mark = bytes[start] === BACKSLASH ? bytes[start + 1] : 0;
        if (mark === 0x4e) kinds[index] = NULL;
        else if (mark === 0x21) flawed = flawed < 0 ? index : flawed;
        else if (slotKinds[slot] === QUOTED) {
          starts[index] = scratch;
          scratch = unescapeTo(bytes, start, at, scratch);
          ends[index] = scratch;
        }
      }
      if (flawed >= 0) {
        const text = cells.text(flawed);
        const fault = { column: names[flawed % stride], value: text.slice(3), reason: FLAWS[text[2] as 'y'] };
        bad.push({ ...fault, line: this.lines++, start: rowStart, end: at - 1 });
        continue;
      }
      cells.lines[cells.rows] = this.lines++;
      cells.rowStarts[cells.rows] = rowStart;
      cells.rowEnds[cells.rows++] = at - 1;
    }
    this.at = at;
    return at < end;
  }
}

function unescapeTo(bytes: Uint8Array, start: number, end: number, from: number): number {
  let to = from;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] === BACKSLASH ? -bytes[++at] : bytes[at];
    bytes[to++] = byte === -0x74 ? TAB : byte === -0x6e ? LF : byte === -0x72 ? CR : Math.abs(byte);
  }
  return to;
}
