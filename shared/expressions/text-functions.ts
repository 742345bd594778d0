import { pointAt, utf8Length } from '../buffer/code-page.ts';
import { copyBytes } from '../buffer/column.ts';
import { unscaledAt } from './exact.ts';
import { byRow, byValue, type Node, strict } from './node.ts';
import { isAscii } from './text-case.ts';
import { INT, STRING, type Type } from './types.ts';
import type { Vector } from './vector.ts';

const SPACE = 0x20;
const SPLIT = -1;
const SPLITS = 'would be cut inside a character that counts as two, such as an emoji; move the cut by one';
const LONGEST_REPLICATED = 2 ** 26;

/** The type of a text that is no longer than the operand. */
function within({ type }: Node): Type {
  return { ...STRING, maxLength: type.maxLength };
}

function widthAt(data: Uint8Array, at: number): number {
  return data[at] < 0x80 ? 1 : utf8Length(data[at]);
}

/** The UTF-16 units in some bytes of UTF-8. */
function units({ data, view }: Vector, start: number, end: number): number {
  let count = end - start;
  if (isAscii(view, start, end)) return count;
  for (let at = start; at < end; at++) if (data[at] >= 0x80) count += data[at] < 0xc0 ? -1 : +(data[at] >= 0xf0);
  return count;
}

/** Where `count` UTF-16 units from `start` end, or `end`, or `SPLIT`. */
function advance({ data, view }: Vector, start: number, end: number, count: number): number {
  if (count >= end - start) return end;
  let at = start;
  let left = count | 0;
  if (isAscii(view, at, at + left)) return at + left;
  while (left > 0 && at < end) {
    const width = widthAt(data, at);
    at += width;
    left -= width === 4 ? 2 : 1;
  }
  return left < 0 ? SPLIT : at;
}

function slice(out: Vector, row: number, x: Vector, start: number, end: number): string | undefined {
  if (out.data !== x.data) out.borrow(x.data, x.view);
  out.starts[row] = start;
  out.ends[row] = end;
  return start === SPLIT || end === SPLIT ? SPLITS : undefined;
}

export function concatenate(a: Node, b: Node): Node {
  const parts = [...(a.parts ?? [a]), ...(b.parts ?? [b])];
  const node = strict(STRING, parts, ({ rows }, out, ...vectors) => {
    const { nulls, starts, ends } = out;
    let size = 0;
    for (const part of vectors)
      for (let row = 0; row < rows; row++) if (nulls[row] === 0) size += part.ends[row] - part.starts[row];
    out.reserve(size);
    for (let row = 0, at = 0; row < rows; row++) {
      if (nulls[row]) continue;
      starts[row] = at;
      for (const part of vectors) at = copyBytes(part.view, part.starts[row], part.ends[row], out.view, at);
      ends[row] = at;
    }
  });
  return node.constant ? node : { ...node, parts };
}

export function length(a: Node): Node {
  const bytes = a.type.family === 'bytes';
  return strict(INT, [a], ({ rows }, { numbers, nulls }, x) => {
    const { starts, ends } = x;
    for (let row = 0; row < rows; row++)
      if (nulls[row] === 0) numbers[row] = bytes ? ends[row] - starts[row] : units(x, starts[row], ends[row]);
  });
}

export function trim(a: Node, left: boolean, right: boolean): Node {
  return strict(within(a), [a], ({ rows }, out, { data, view, starts, ends, nulls }) => {
    out.borrow(data, view);
    for (let row = 0; row < rows; row++) {
      if (nulls[row]) continue;
      let start = starts[row];
      let end = ends[row];
      while (left && start < end && data[start] === SPACE) start++;
      while (right && end > start && data[end - 1] === SPACE) end--;
      out.starts[row] = start;
      out.ends[row] = end;
    }
  });
}

export function substring(a: Node, position: Node, count: Node): Node {
  return byValue(within(a), [a, position, count], (row, out, x, from, size) => {
    if (from.numbers[row] < 1) return `SUBSTRING cannot start at ${from.numbers[row] + 0}; positions count from 1`;
    if (size.numbers[row] < 0) return `SUBSTRING cannot take the negative length ${size.numbers[row]}`;
    const start = advance(x, x.starts[row], x.ends[row], from.numbers[row] - 1);
    if (start === SPLIT) return SPLITS;
    return slice(out, row, x, start, advance(x, start, x.ends[row], size.numbers[row]));
  });
}

export function side(name: 'LEFT' | 'RIGHT', a: Node, count: Node): Node {
  return byValue(within(a), [a, count], (row, out, x, { numbers }) => {
    if (numbers[row] < 0) return `${name} cannot take the negative length ${numbers[row]}`;
    const start = x.starts[row];
    const end = x.ends[row];
    if (name === 'LEFT') return slice(out, row, x, start, advance(x, start, end, numbers[row]));
    const skipped = Math.max(0, units(x, start, end) - numbers[row]);
    return slice(out, row, x, advance(x, start, end, skipped), end);
  });
}

/** The first place from `from` in a row of `x` that has the bytes of that row of `sought`, or -1. */
function find({ data, ends }: Vector, row: number, from: number, sought: Vector): number {
  const start = sought.starts[row];
  const size = sought.ends[row] - start;
  for (let at = from; size > 0 && at + size <= ends[row]; at++) {
    let same = 0;
    while (same < size && data[at + same] === sought.data[start + same]) same++;
    if (same === size) return at;
  }
  return -1;
}

export function findString(...operands: Node[]): Node {
  return byRow(INT, operands, (row, out, x, sought, { numbers }) => {
    if (numbers[row] < 1) return `FINDSTRING cannot find occurrence ${numbers[row] + 0}; they count from 1`;
    let at = find(x, row, x.starts[row], sought);
    for (let found = 1; at >= 0 && found < numbers[row]; found++) at = find(x, row, at + 1, sought);
    out.numbers[row] = at < 0 ? 0 : units(x, x.starts[row], at) + 1;
    return undefined;
  });
}

export function replace(...operands: Node[]): Node {
  return byRow(STRING, operands, (row, out, x, sought, other) => {
    let from = x.starts[row];
    out.starts[row] = out.used;
    for (let at = find(x, row, from, sought); at >= 0; at = find(x, row, from, sought)) {
      out.append(x.view, from, at);
      out.append(other.view, other.starts[row], other.ends[row]);
      from = at + sought.ends[row] - sought.starts[row];
    }
    out.append(x.view, from, x.ends[row]);
    out.ends[row] = out.used;
  });
}

export function replicate(...operands: Node[]): Node {
  return byRow(STRING, operands, (row, out, x, { numbers }) => {
    if (numbers[row] < 0) return `REPLICATE cannot repeat a text ${numbers[row]} times`;
    const size = (x.ends[row] - x.starts[row]) * numbers[row];
    if (size > LONGEST_REPLICATED) return 'REPLICATE would make a text of over 64 MB';
    out.reserve(size);
    out.starts[row] = out.used;
    out.ends[row] = out.used + size;
    while (out.used < out.ends[row]) out.append(x.view, x.starts[row], x.ends[row]);
    return undefined;
  });
}

export function reverse(a: Node): Node {
  return byRow(within(a), [a], (row, out, { data, starts, ends }) => {
    out.reserve(ends[row] - starts[row]);
    out.starts[row] = out.used;
    out.used += ends[row] - starts[row];
    out.ends[row] = out.used;
    for (let at = starts[row], to = out.used; at < ends[row]; ) {
      const width = widthAt(data, at);
      to -= width;
      for (let byte = 0; byte < width; byte++) out.data[to + byte] = data[at++];
    }
  });
}

function pointOf(data: Uint8Array, at: number): number {
  return data[at] < 0x80 ? data[at] : pointAt(data, at, utf8Length(data[at]));
}

/** Moves from `from` past the characters that are delimiters, or past those that are not. */
function skip(x: Vector, row: number, from: number, { data, starts, ends }: Vector, delimiters: boolean): number {
  let at = from;
  for (; at < x.ends[row]; at += widthAt(x.data, at)) {
    const point = pointOf(x.data, at);
    let other = starts[row];
    while (other < ends[row] && pointOf(data, other) !== point) other += widthAt(data, other);
    if (other < ends[row] !== delimiters) break;
  }
  return at;
}

export function token(...operands: Node[]): Node {
  return byRow(within(operands[0]), operands, (row, out, x, delimiters, { numbers }) => {
    if (numbers[row] < 1) return `TOKEN cannot find token ${numbers[row] + 0}; they count from 1`;
    let start = x.starts[row];
    let end = start;
    for (let found = 0; found < numbers[row] && start < x.ends[row]; found++) {
      start = skip(x, row, end, delimiters, true);
      end = skip(x, row, start, delimiters, false);
    }
    return slice(out, row, x, start, end);
  });
}

export function tokenCount(...operands: Node[]): Node {
  return byRow(INT, operands, (row, out, x, delimiters) => {
    let count = 0;
    for (let at = skip(x, row, x.starts[row], delimiters, true); at < x.ends[row]; count++)
      at = skip(x, row, skip(x, row, at, delimiters, false), delimiters, true);
    out.numbers[row] = count;
  });
}

export function codePoint(a: Node): Node {
  return byRow(INT, [a], (row, out, { data, starts, ends }) => {
    if (starts[row] === ends[row]) return 'CODEPOINT needs a character, and the text is empty';
    out.numbers[row] = pointOf(data, starts[row]);
    return undefined;
  });
}

export function hex(a: Node): Node {
  return byRow(STRING, [a], (row, out, x) => {
    const bits = BigInt.asUintN(a.type.bits ?? 64, unscaledAt(x, row));
    out.setText(row, bits.toString(16).toUpperCase());
  });
}
