import { viewOf } from '../../buffer/column.ts';
import { BARE, type Cells, NULL, QUOTED, QUOTED_EMPTY } from '../../buffer/text/cells.ts';
import type { Span } from '../format.ts';
import { afterBreak, CR, countLines, LF, nextLine, standsAt } from '../lines.ts';
import { nextOf } from './plain-rows.ts';

export interface Dialect {
  /** -1 where it is more than one byte. */
  readonly separator: number;
  readonly longSeparator?: string;
  readonly lineEnd?: string;
  readonly comment?: string;
  /** -1 where nothing is quoted. */
  readonly quote: number;
  readonly backslash: boolean;
  readonly trim: boolean;
}

export function separatorOf({ separator, longSeparator }: Dialect): string {
  return longSeparator ?? String.fromCharCode(separator);
}

/** What `record` returns in place of a number of fields. */
export const UNFINISHED = -1;
export const MALFORMED = -2;
export const COMMENT = -3;

const SPACE = 0x20;
const TAB = 0x09;
const BACKSLASH = 0x5c;
const PADDING = [SPACE, TAB, CR, LF];

/** The texts of a dialect that the usual loops cannot read. */
interface Marks {
  readonly separator: Buffer;
  readonly lineEnd?: Buffer;
  readonly comment?: Buffer;
  /** Rows end with something other than a line break, and each counts as a line. */
  readonly unlined: boolean;
}

/** Splits records into cells. */
export class RecordSplitter {
  at: number;
  lines = 0;
  /** How many fields of the last record remain once the empty ones at its end are left out. */
  filled = 0;
  /** Where the last record ends, without its line break. */
  recordEnd = 0;
  protected readonly span: Span;
  protected scratch: number;
  protected readonly marks: Marks | undefined;
  readonly #dialect: Dialect;
  readonly #view: DataView;
  /** What `#quoted` found besides its end. */
  #escaped = false;
  #breaks = false;

  constructor(span: Span, dialect: Dialect) {
    this.span = span;
    this.at = span.start;
    this.scratch = span.scratch;
    this.#dialect = dialect;
    this.#view = viewOf(span.bytes);
    const { longSeparator, lineEnd, comment, backslash } = dialect;
    if (longSeparator || lineEnd || comment || backslash) {
      this.marks = {
        separator: Buffer.from(separatorOf(dialect)),
        lineEnd: lineEnd ? Buffer.from(lineEnd) : undefined,
        comment: comment ? Buffer.from(comment) : undefined,
        unlined: /^[^\r\n]+$/.test(lineEnd ?? ''),
      };
    }
    // The loops stop here without looking at the length.
    span.bytes[span.end] = LF;
  }

  /** Splits the record at `at` into the cells from `first`, of which it uses no more than a stride. */
  record(cells: Cells, first: number): number {
    if (this.marks) return this.#markedRecord(cells, first, this.marks);
    const { bytes, end } = this.span;
    const { starts, ends, kinds, stride } = cells;
    const { separator, quote, trim } = this.#dialect;
    const view = this.#view;
    const separators = Math.imul(separator, 0x01010101);
    let at = this.at;
    let count = 0;
    let filled = 0;
    let breaks = 0;
    let malformed = false;
    for (;;) {
      let start = at;
      let byte = bytes[at];
      if (trim) while (byte <= SPACE && (byte === SPACE || byte === TAB) && byte !== separator) byte = bytes[++at];
      let stop: number;
      let kind = BARE;
      if (byte === quote) {
        start = at + 1;
        stop = this.#quoted(start);
        if (stop < 0) return UNFINISHED;
        if (this.#breaks) breaks += countLines(bytes, start, stop);
        at = stop + 1;
        for (byte = bytes[at]; byte !== separator && byte !== LF && byte !== CR; byte = bytes[++at]) {
          malformed ||= byte !== SPACE && byte !== TAB;
        }
        kind = start === stop ? QUOTED_EMPTY : QUOTED;
        if (this.#escaped) {
          const to = this.scratch;
          stop = this.#unescape(start, stop);
          start = to;
        }
      } else {
        start = at;
        while (byte !== separator && byte !== LF && byte !== CR) {
          at = nextOf(view, at + 1, separators);
          byte = bytes[at];
        }
        stop = at;
        if (stop === start) kind = NULL;
        else if (trim) while (bytes[stop - 1] === SPACE || bytes[stop - 1] === TAB) stop--;
      }
      if (count < stride) {
        starts[first + count] = start;
        ends[first + count] = stop;
        kinds[first + count] = kind;
      }
      count++;
      if (stop > start) filled = count;
      if (byte !== separator) break;
      at++;
    }
    this.filled = filled;
    this.recordEnd = at;
    this.lines += at < end ? breaks + 1 : breaks;
    this.at = at >= end ? end : bytes[at] === LF ? at + 1 : afterBreak(bytes, at, end);
    return malformed ? MALFORMED : count;
  }

  /** Does the work of `record` for any dialect, a byte at a time. */
  #markedRecord(cells: Cells, first: number, marks: Marks): number {
    const { bytes, end, final } = this.span;
    const { separator, lineEnd, comment, unlined } = marks;
    const { quote, trim, backslash } = this.#dialect;
    let at = this.at;
    if (unlined) while (at < end && (bytes[at] === CR || bytes[at] === LF)) at++;
    const commented = comment !== undefined && standsAt(bytes, at, end, comment);
    let count = 0;
    let filled = 0;
    let malformed = false;
    if (commented) while (!this.#endsRow(at, lineEnd)) at++;
    for (let more = !commented; more; count++) {
      while (trim && (bytes[at] === SPACE || bytes[at] === TAB) && !this.#endsField(at, marks)) at++;
      let start = at;
      let stop: number;
      let kind: number;
      if (bytes[at] === quote) {
        stop = this.#quoted(++start);
        if (stop < 0) return UNFINISHED;
        for (at = stop + 1; !this.#endsField(at, marks); at++) malformed ||= !PADDING.includes(bytes[at]);
        kind = start === stop ? QUOTED_EMPTY : QUOTED;
        if (this.#escaped) [start, stop] = [this.scratch, this.#unescape(start, stop)];
      } else {
        let escapes = false;
        while (!this.#endsField(at, marks)) {
          const escaped = backslash && bytes[at] === BACKSLASH ? this.#escapedAt(at + 1, separator) : 0;
          escapes ||= escaped > 0;
          at += 1 + escaped;
        }
        stop = at;
        // An editor ends the last row with a line break, whatever ends the others.
        if (at >= end && lineEnd) while (stop > start && (bytes[stop - 1] === LF || bytes[stop - 1] === CR)) stop--;
        if (escapes) [start, stop] = [this.scratch, this.#unescapeBare(start, stop, separator)];
        kind = stop === start ? NULL : BARE;
        const tabs = !escapes || separator[0] !== TAB;
        while (trim && stop > start && (bytes[stop - 1] === SPACE || (tabs && bytes[stop - 1] === TAB))) stop--;
      }
      if (count < cells.stride) {
        cells.starts[first + count] = start;
        cells.ends[first + count] = stop;
        cells.kinds[first + count] = kind;
      }
      if (stop > start) filled = count + 1;
      more = !this.#endsRow(at, lineEnd);
      if (more) at += separator.length;
    }
    if (at >= end && !final) return UNFINISHED;
    const next = nextLine(bytes, at, end, lineEnd);
    this.filled = filled;
    this.recordEnd = at;
    this.lines += unlined ? 1 : countLines(bytes, this.at, next);
    this.at = next;
    return commented ? COMMENT : malformed ? MALFORMED : count;
  }

  #endsRow(at: number, lineEnd: Buffer | undefined): boolean {
    const { bytes, end } = this.span;
    return at >= end || (lineEnd ? standsAt(bytes, at, end, lineEnd) : bytes[at] === LF || bytes[at] === CR);
  }

  #endsField(at: number, { separator, lineEnd }: Marks): boolean {
    return this.#endsRow(at, lineEnd) || standsAt(this.span.bytes, at, this.span.end, separator);
  }

  /** How many bytes a backslash before `at` escapes, outside quotes. */
  #escapedAt(at: number, separator: Buffer): number {
    const { bytes, end, final } = this.span;
    if (at >= end) return 0;
    if (bytes[at] === LF) return final && at + 1 === end ? 0 : 1;
    if (bytes[at] === BACKSLASH || bytes[at] === this.#dialect.quote) return 1;
    return standsAt(bytes, at, end, separator) ? separator.length : 0;
  }

  #unescapeBare(start: number, stop: number, separator: Buffer): number {
    const { bytes } = this.span;
    for (let at = start; at < stop; ) {
      const escaped = bytes[at] === BACKSLASH ? this.#escapedAt(at + 1, separator) : 0;
      if (escaped > 0) at++;
      for (let left = escaped || 1; left > 0; left--) bytes[this.scratch++] = bytes[at++];
    }
    return this.scratch;
  }

  /** Finds the quote that closes a value, or returns -1. */
  #quoted(start: number): number {
    const { bytes, end } = this.span;
    const { quote } = this.#dialect;
    const escaper = this.#dialect.backslash ? BACKSLASH : quote;
    this.#escaped = false;
    this.#breaks = false;
    const quotes = Math.imul(quote, 0x01010101);
    for (let at = start; ; at++) {
      if (escaper === quote) at = nextOf(this.#view, at, quotes);
      const byte = bytes[at];
      if (byte === quote) {
        if (bytes[at + 1] !== quote) return at;
        this.#escaped = true;
        at++;
      } else if (byte <= CR) {
        if (at >= end) return -1;
        this.#breaks = true;
      } else if (byte === escaper && (bytes[at + 1] === quote || bytes[at + 1] === BACKSLASH)) {
        this.#escaped = true;
        at++;
      }
    }
  }

  /** Copies a value to the scratch space without its escapes, and returns where it ends. */
  #unescape(start: number, stop: number): number {
    const { bytes } = this.span;
    const { quote, backslash } = this.#dialect;
    let to = this.scratch;
    for (let at = start; at < stop; at++) {
      const next = bytes[at + 1];
      if (bytes[at] === quote || (backslash && bytes[at] === BACKSLASH && (next === quote || next === BACKSLASH))) at++;
      bytes[to++] = bytes[at];
    }
    this.scratch = to;
    return to;
  }
}
