import { DataError } from '../../errors.ts';
import { HEAD_BYTES } from '../format.ts';
import { afterBom, afterBreak, CR, LF } from '../lines.ts';

const MAX_LINE_BYTES = 16 << 20;
/** The last batch has at least so many, if the file has. */
export const LAST_RECORDS = 8;
/** DOS and mainframe transfers end a file with it. */
const END_OF_FILE = 0x1a;
/** What must follow a line's end before its break is surely whole. */
const LOOK_AHEAD = 5;

/** Whole records: the start and the end of each. It is valid until the next is asked for. */
export interface Batch {
  readonly bytes: Buffer;
  readonly bounds: readonly number[];
  /** The number of records in earlier batches. */
  readonly above: number;
  readonly last: boolean;
}

/** The place that is `count` characters on, or `end`. */
export function advance(bytes: Uint8Array, start: number, end: number, count: number): number {
  let at = start;
  for (let left = count; left > 0 && at < end; left--) {
    at++;
    while (at < end && (bytes[at] & 0xc0) === 0x80) at++;
  }
  return at;
}

/** Cuts text into records. The first batch holds the file's head. `width` is that of a record with no line end. */
export async function* recordsOf(
  chunks: AsyncIterable<Uint8Array>,
  lineEnd: string | undefined,
  width: number,
): AsyncIterable<Batch> {
  let memory = Buffer.allocUnsafe(1 << 14);
  let filled = 0;
  let wanted = HEAD_BYTES;
  let lines = 0;
  /** The bytes of a record that has not ended. */
  let waiting = 0;
  let held = 0;
  const cut = (final: boolean): [Batch, number] => {
    if (final && memory[filled - 1] === END_OF_FILE) filled--;
    const bytes = memory.subarray(0, filled);
    const bounds: number[] = [];
    const start = lines === 0 ? afterBom(bytes, 0, filled) : 0;
    const rest =
      lineEnd === undefined
        ? byBreaks(bytes, start, final, bounds)
        : lineEnd === ''
          ? byWidth(bytes, start, final, bounds, width, lines)
          : byText(bytes, start, final, bounds, Buffer.from(lineEnd));
    const kept = final ? [] : bounds.splice(-2 * LAST_RECORDS);
    const [next = rest] = kept;
    held = kept.length / 2;
    const batch = { bytes, bounds, above: lines, last: final };
    lines += bounds.length / 2;
    waiting = filled - rest;
    return [batch, bounds.length > 0 ? next : 0];
  };
  for await (const chunk of chunks) {
    if (filled + chunk.length > memory.length) memory = Buffer.concat([memory], 2 * (filled + chunk.length));
    memory.set(chunk, filled);
    filled += chunk.length;
    if (filled < wanted) continue;
    const [batch, rest] = cut(false);
    if (batch.bounds.length > 0) yield batch;
    filled = memory.copy(memory, 0, rest, filled);
    if (waiting > MAX_LINE_BYTES) {
      const reason = `has a line of more than ${MAX_LINE_BYTES >> 20} MB; if nothing stands between the records, set \`lineEnd: none\``;
      throw new DataError({ line: lines + held + 1, reason });
    }
    // A long line is searched again only when it has doubled.
    wanted = Math.min(2 * filled, filled - waiting + MAX_LINE_BYTES + 1);
  }
  yield cut(true)[0];
}

function byBreaks(bytes: Buffer, start: number, final: boolean, bounds: number[]): number {
  const { length } = bytes;
  const find = (byte: number, from: number): number => {
    const found = bytes.indexOf(byte, from);
    return found < 0 ? length : found;
  };
  let at = start;
  for (let feed = -1, carriage = -1; at < length; ) {
    if (feed < at) feed = find(LF, at);
    if (carriage < at) carriage = find(CR, at);
    const end = Math.min(feed, carriage);
    if (!final && end + LOOK_AHEAD > length) break;
    bounds.push(at, end);
    at = afterBreak(bytes, end, length);
  }
  return at;
}

function byText(bytes: Buffer, start: number, final: boolean, bounds: number[], mark: Buffer): number {
  let at = start;
  for (let end = bytes.indexOf(mark, at); end >= 0; end = bytes.indexOf(mark, at)) {
    bounds.push(at, end);
    at = end + mark.length;
  }
  if (final && beforeBreaks(bytes) > at) bounds.push(at, beforeBreaks(bytes));
  return at;
}

function byWidth(bytes: Buffer, start: number, final: boolean, bounds: number[], width: number, above: number): number {
  const length = beforeBreaks(bytes);
  const breaks = [LF, CR].map((byte) => bytes.indexOf(byte, start)).filter((at) => at >= 0);
  const firstBreak = Math.min(length, ...breaks);
  let at = start;
  while (at < length) {
    const end = advance(bytes, at, length, width);
    if (end > firstBreak) {
      const reason = 'holds a line break, which would shift every field after it; leave out `lineEnd` if it has lines';
      throw new DataError({ line: above + bounds.length / 2 + 1, reason });
    }
    if (!final && end + LOOK_AHEAD > length) break;
    bounds.push(at, end);
    at = end;
  }
  return at;
}

/** An editor ends a file with a line break, whatever ends its records. */
function beforeBreaks(bytes: Buffer): number {
  let end = bytes.length;
  while (bytes[end - 1] === LF || bytes[end - 1] === CR) end--;
  return end;
}
