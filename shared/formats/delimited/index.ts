import type { Format, FormatEntry } from '../format.ts';
import { CR, LF, lastLineStart } from '../lines.ts';
import { type DelimitedLayout, DelimitedScanner } from './scanner.ts';
import { sniff } from './sniff.ts';

export const delimited: Format<DelimitedLayout> = {
  open: sniff,
  guessCut,
  scanner: (span, layout) => new DelimitedScanner(span, layout),
};

export const csv: FormatEntry = {
  extensions: /\.(csv|tsv|psv|tab|txt|dat)$/i,
  reader: delimited,
  encoder: () => import('./encoder.ts'),
};

/** A quote further back than this is taken to say nothing about a line break. */
const LOOK_BACK = 1 << 16;
const ATTEMPTS = 8;

/** The last line start that does not seem to be inside a quoted value. */
function guessCut(bytes: Buffer, start: number, end: number, layout: DelimitedLayout): number {
  const last = lastLineStart(bytes, start, end);
  let cut = last;
  for (let attempt = 0; attempt < ATTEMPTS && cut > 0 && layout.quote >= 0; attempt++) {
    const opening = openQuoteBefore(bytes, Math.max(start, cut - LOOK_BACK), cut, layout);
    if (opening < 0) return cut;
    cut = lastLineStart(bytes, start, opening);
  }
  return last;
}

/** The quote that seems to be still open at `cut`, or -1. A quote that starts a field and does not end one opens. */
function openQuoteBefore(bytes: Buffer, start: number, cut: number, { quote, separator }: DelimitedLayout): number {
  const window = bytes.subarray(start, cut);
  const atEdge = (byte: number | undefined): boolean =>
    byte === undefined || byte === separator || byte === LF || byte === CR;
  for (let last = window.lastIndexOf(quote); last >= 0; ) {
    let first = last;
    while (window[first - 1] === quote) first--;
    // An even run is an empty value or escaped quotes, and leaves the state as it was.
    if ((last - first) % 2 === 0) return atEdge(window[first - 1]) && !atEdge(window[last + 1]) ? start + first : -1;
    last = first > 0 ? window.lastIndexOf(quote, first - 1) : -1;
  }
  return -1;
}
