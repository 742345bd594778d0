export const LF = 0x0a;
export const CR = 0x0d;

/** Where the line break at `at` ends. A break is LF after any number of CRs, or one CR alone. */
export function afterBreak(bytes: Uint8Array, at: number, end: number): number {
  let next = at;
  // The cap keeps a long run of lone CRs from being walked again for each of them.
  while (next < end && next - at < 4 && bytes[next] === CR) next++;
  return next < end && bytes[next] === LF ? next + 1 : at + 1;
}

export function standsAt(bytes: Uint8Array, at: number, end: number, text: Uint8Array): boolean {
  if (bytes[at] !== text[0] || at + text.length > end) return false;
  for (let i = 1; i < text.length; i++) if (bytes[at + i] !== text[i]) return false;
  return true;
}

/** The start of the line after the one that `at` is on, or `end`. With `lineEnd`, nothing else ends a line. */
export function nextLine(bytes: Uint8Array, at: number, end: number, lineEnd?: Uint8Array): number {
  let i = at;
  if (lineEnd) {
    while (i < end && !standsAt(bytes, i, end, lineEnd)) i++;
    return Math.min(end, i + lineEnd.length);
  }
  while (i < end && bytes[i] !== LF && bytes[i] !== CR) i++;
  return i < end ? afterBreak(bytes, i, end) : end;
}

export function countLines(bytes: Uint8Array, start: number, end: number): number {
  let lines = 0;
  for (let at = start; at < end; ) {
    at = nextLine(bytes, at, end);
    if (bytes[at - 1] === LF || bytes[at - 1] === CR) lines++;
  }
  return lines;
}

/** The last place after `start` and up to `end` where a line starts, or -1. */
export function lastLineStart(bytes: Buffer, start: number, end: number, lineEnd?: Uint8Array): number {
  const window = bytes.subarray(start, end);
  if (lineEnd) {
    const last = window.lastIndexOf(lineEnd);
    return last < 0 ? -1 : start + last + lineEnd.length;
  }
  const feed = window.lastIndexOf(LF);
  if (feed >= 0) return start + feed + 1;
  // CRs at the very end may belong to an LF that follows.
  let last = window.length - 1;
  while (last >= 0 && window[last] === CR) last--;
  const lone = last < 0 ? -1 : window.lastIndexOf(CR, last);
  return lone < 0 ? -1 : start + lone + 1;
}

/** Where the text starts, after a byte-order mark if it has one. */
export function afterBom(bytes: Uint8Array, start: number, end: number): number {
  return end - start >= 3 && bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf
    ? start + 3
    : start;
}
