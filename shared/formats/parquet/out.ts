import { isUtf8 } from 'node:buffer';
import { SLACK, viewOf } from '../../buffer/column.ts';
import { DataError } from '../../errors.ts';
import { CR, LF } from '../lines.ts';
import { BACKSLASH, type FLAWS, TAB } from './reader.ts';

/** More than any value of fixed width prints to, with the marks around it. */
export const SHORT_BYTES = 64;
/** As for any row. */
const MOST_BYTES = 64 << 20;
const SHOWN_BYTES = 60;

/** The text of rows, as it is being written. */
export class Out {
  bytes: Buffer = Buffer.allocUnsafe(1 << 19);
  view: DataView = viewOf(this.bytes);
  at = 0;
  /** Stands in for the cell that is being written, once a value in it was found to be bad. */
  flawed: string | undefined;

  /** It may replace `bytes` and `view`. */
  reserve(length: number): void {
    const needed = this.at + length + SHORT_BYTES + SLACK;
    if (needed <= this.bytes.length) return;
    if (needed > 2 * MOST_BYTES || this.at > MOST_BYTES)
      throw new DataError({ reason: `has a row of more than ${MOST_BYTES >> 20} MB` });
    const old = this.bytes;
    this.bytes = Buffer.allocUnsafe(Math.max(needed, 2 * old.length));
    this.view = viewOf(this.bytes);
    old.copy(this.bytes, 0, 0, this.at);
  }

  /** Leaves room for a value of fixed width. */
  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.at++] = value;
  }

  string(text: string): void {
    this.reserve(Buffer.byteLength(text));
    this.at += this.bytes.write(text, this.at);
  }

  flaw(kind: keyof typeof FLAWS, value: string): void {
    this.flawed ??= `\\!${kind}${value}`;
  }

  /** Whether some bytes are UTF-8. If not, the cell is flawed. */
  checkText(bytes: Buffer, start: number, end: number): boolean {
    const valid = isUtf8(bytes.subarray(start, end));
    if (!valid) this.flaw('u', `0x${bytes.toString('hex', start, Math.min(end, start + SHOWN_BYTES))}`);
    return valid;
  }

  /** Writes text as a cell of its own. */
  escaped(source: Buffer, start: number, end: number): void {
    this.reserve(2 * (end - start));
    const { bytes } = this;
    let { at } = this;
    let all = 0;
    for (let from = start; from < end; from++) {
      const byte = source[from];
      all |= byte;
      if (byte === BACKSLASH || (byte <= CR && (byte === TAB || byte === LF || byte === CR))) {
        bytes[at++] = BACKSLASH;
        bytes[at++] = byte === TAB ? 0x74 : byte === LF ? 0x6e : byte === CR ? 0x72 : byte;
      } else bytes[at++] = byte;
    }
    this.at = at;
    if (all > 0x7f) this.checkText(source, start, end);
  }
}
