import { CR, LF } from '../lines.ts';
import { type Dialect, separatorOf } from './splitter.ts';

/** The quote that seems to be still open at `cut`, or -1. A quote that starts a field and does not end one opens. */
export function openQuoteBefore(bytes: Buffer, start: number, cut: number, dialect: Dialect): number {
  const { quote, lineEnd = '' } = dialect;
  const window = bytes.subarray(start, cut);
  const edges = Buffer.from(separatorOf(dialect) + lineEnd);
  const atEdge = (byte: number | undefined): boolean =>
    byte === undefined || byte === LF || byte === CR || edges.includes(byte);
  for (let last = window.lastIndexOf(quote); last >= 0; ) {
    let first = last;
    while (window[first - 1] === quote) first--;
    // An even run is an empty value or escaped quotes, and leaves the state as it was.
    if ((last - first) % 2 === 0) return atEdge(window[first - 1]) && !atEdge(window[last + 1]) ? start + first : -1;
    last = first > 0 ? window.lastIndexOf(quote, first - 1) : -1;
  }
  return -1;
}

export function hasOddQuotes(bytes: Buffer, start: number, end: number, quote: number): boolean {
  let odd = false;
  for (let at = start; at < end; at++) if (bytes[at] === quote) odd = !odd;
  return odd;
}
