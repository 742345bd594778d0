import { CodePage, MISSING, pointAt, utf8Length } from '../buffer/code-page.ts';
import { byRow, byValue, type Node, retyped, strict } from './node.ts';
import { printValue } from './print.ts';
import { isAscii } from './text-case.ts';
import { UTF8 } from './type-names.ts';
import { BYTES, isScaled, STRING, scaleOf, type Type, UUID } from './types.ts';
import type { Vector } from './vector.ts';

const BRACED_UUID = 38;

/** From any type to text of a length and code page. */
export function toText(a: Node, type: Type): Node {
  const { maxLength = Number.POSITIVE_INFINITY, codePage } = type;
  const text = printed(a, maxLength);
  if (type.maxLength === undefined && (codePage ?? UTF8) === UTF8) return retyped(text, type);
  const page = codePage === undefined || codePage === UTF8 ? undefined : CodePage.of(codePage);
  const tooLong = `is longer than the ${maxLength} ${codePage ? 'bytes' : 'characters'} of its cast; raise the length, or cut it with LEFT`;
  const missing = `has a character that code page ${codePage} lacks; cast it to DT_WSTR`;
  return strict(type, [text], (frame, out, x) => {
    const { data, starts, ends } = x;
    out.borrow(data, x.view);
    out.starts.set(starts);
    out.ends.set(ends);
    for (let row = 0; row < frame.rows; row++) {
      if (
        out.nulls[row] ||
        (ends[row] - starts[row] <= maxLength && (!page || isAscii(x.view, starts[row], ends[row])))
      )
        continue;
      for (let at = starts[row], size = 0; at < ends[row]; ) {
        const length = data[at] < 0x80 ? 1 : utf8Length(data[at]);
        const code = page && length > 1 ? page.code(pointAt(data, at, length)) : 0;
        size += codePage === UTF8 ? length : code > 0xff || (!page && length === 4) ? 2 : 1;
        if (size > maxLength) {
          out.ends[row] = at;
          frame.truncate(row, tooLong, x.text(row));
          break;
        }
        if (code === MISSING) {
          frame.fail(out, row, missing, x.text(row));
          break;
        }
        at += length;
      }
    }
  });
}

function printed(a: Node, maxLength: number): Node {
  const { type } = a;
  if (type.family === 'text' || type.family === 'number') return a;
  if (type.family === 'uuid' && maxLength < BRACED_UUID) return a;
  return byRow(STRING, [a], (row, out, x) => {
    if (type.family === 'uuid') out.setText(row, `{${x.text(row).toUpperCase()}}`);
    else if (isScaled(type) && !Number.isNaN(x.numbers[row])) printSafe(out, row, x.numbers[row], scaleOf(type));
    else out.setText(row, printValue(x, type, row));
  });
}

/** Writes an unscaled safe integer without making a string. */
function printSafe(out: Vector, row: number, value: number, scale: number): void {
  let rest = Math.abs(value);
  let digits = 1;
  for (let limit = 10; limit <= rest; limit *= 10) digits++;
  digits = Math.max(digits, scale + 1);
  const length = digits + +(scale > 0) + +(value < 0);
  out.reserve(length);
  const { data } = out;
  out.starts[row] = out.used;
  data[out.used] = 0x2d;
  out.used += length;
  out.ends[row] = out.used;
  for (let digit = 0, at = out.used; digit < digits; digit++) {
    if (digit === scale && scale > 0) data[--at] = 0x2e;
    const next = Math.floor(rest / 10);
    data[--at] = 0x30 + (rest - next * 10);
    rest = next;
  }
}

/** From text. With `orText`, what is not a UUID stays as it is, and so equals none. */
export function toUuid(a: Node, orText = false): Node {
  return byValue(UUID, [a], (row, out, x) => {
    const text = x.text(row);
    const bare = text.trim().replace(/^\{(.*)\}$/, '$1');
    const match = /^([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})$/i.exec(bare);
    out.setText(row, match ? match.slice(1).join('-').toLowerCase() : text);
    return match || orText ? undefined : 'is not a UUID of 32 hex digits';
  });
}

/** From hex digits. */
export function textToBytes(a: Node): Node {
  return byValue(BYTES, [a], (row, out, x) => {
    const digits = /^(?:[0\\]x)?([\da-f]*)$/i.exec(x.text(row))?.[1];
    if (digits === undefined || digits.length % 2 === 1) return 'is not bytes; a cast takes two hex digits for each';
    out.setText(row, digits, 'hex');
    return undefined;
  });
}

export function cutBytes(a: Node, type: Type): Node {
  const { maxLength } = type;
  if (maxLength === undefined) return retyped(a, type);
  const tooLong = `is longer than the ${maxLength} bytes of its cast; raise the length`;
  return strict(type, [a], (frame, out, x) => {
    out.borrow(x.data, x.view);
    out.starts.set(x.starts);
    for (let row = 0; row < frame.rows; row++) {
      out.ends[row] = Math.min(x.ends[row], x.starts[row] + maxLength);
      if (out.nulls[row] || out.ends[row] === x.ends[row]) continue;
      frame.truncate(row, tooLong, printValue(x, type, row));
    }
  });
}
