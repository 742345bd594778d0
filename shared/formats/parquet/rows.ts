import { DataError } from '../../errors.ts';
import type { Bytes } from '../../storage/storage.ts';
import type { Stored } from '../format.ts';
import { LF } from '../lines.ts';
import { unpackerOf } from './codecs.ts';
import { Cursor } from './cursor.ts';
import { damage, type Footer, type Group, readFooter } from './footer.ts';
import { nestedWriter } from './nested.ts';
import { Out } from './out.ts';
import { BACKSLASH, layoutOf, type ParquetLayout, TAB } from './reader.ts';
import { isFlat } from './schema.ts';

const CHUNK_BYTES = 128 << 10;
/** Small row groups are read together, up to this much. */
const READ_BYTES = 16 << 20;

/** Where a file can be cut: the starts of its row groups. None if those are not stored in order. */
export async function groupStarts(file: Bytes): Promise<{ layout: ParquetLayout; starts: number[] }> {
  const { columns, groups } = await readFooter(file);
  const inOrder = groups.every(({ start }, index) => index === 0 || start > groups[index - 1].start);
  return { layout: layoutOf(columns, 0), starts: inOrder ? groups.map(({ start }) => start) : [] };
}

/** The text that reader.ts scans. */
export async function* rowsOf(file: Stored): AsyncIterable<Uint8Array> {
  const { range } = file;
  const footer = await readFooter(file);
  if (!range) yield Buffer.from(`${JSON.stringify(footer.columns)}\n`);
  const groups = footer.groups.filter(({ start }) => !range || (start >= range.start && start < range.end));
  const out = new Out();
  let above = 0;
  for (const { start, end, members } of readsOf(groups)) {
    const bytes = await footer.bytes(start, end);
    for (const group of members) {
      const held = { bytes: 0 };
      const cursors: Cursor[] = [];
      for (const [index, chunk] of group.chunks.entries()) {
        const pages = bytes.subarray(chunk.start - start, chunk.end - start);
        cursors.push(new Cursor(footer.leaves[index], pages, chunk.count, await unpackerOf(chunk.codec), held));
      }
      const writer = new RowWriter(footer, cursors, out);
      while (writer.rows < group.rows) {
        const fault = writer.fill(group.rows);
        // The rows before a fault may hold an earlier one.
        yield out.bytes.subarray(0, out.at);
        if (fault) throw new DataError({ ...fault, line: above + writer.rows + 1 });
      }
      if (!cursors.every(({ done }) => done)) throw damage('a column has more values than there are rows');
      above += group.rows;
    }
  }
}

function readsOf(groups: readonly Group[]): { start: number; end: number; members: Group[] }[] {
  const reads: ReturnType<typeof readsOf> = [];
  for (const group of groups) {
    const last = reads.at(-1);
    if (last && group.start >= last.end && group.end - last.start <= READ_BYTES) {
      last.end = group.end;
      last.members.push(group);
    } else reads.push({ start: group.start, end: group.end, members: [group] });
  }
  return reads;
}

/** Writes the rows of one row group. */
class RowWriter {
  rows = 0;
  readonly #out: Out;
  readonly #names: readonly string[];
  readonly #cells: readonly (() => void)[];

  constructor({ columns, fields, leaves }: Footer, cursors: readonly Cursor[], out: Out) {
    this.#out = out;
    this.#names = columns.names;
    this.#cells = fields.map((field) => {
      if (!isFlat(field)) return nestedWriter(field, leaves, cursors, out);
      const [cursor, { type, write }] = [cursors[field.first], leaves[field.first].meaning];
      const known = type ? write : undefined;
      return () => {
        if (cursor.take(known, out)) return;
        out.bytes[out.at++] = BACKSLASH;
        out.bytes[out.at++] = 0x4e;
      };
    });
  }

  /** Fills the text anew with whole rows. Returns what keeps the next one from being read, if anything does. */
  fill(most: number): DataError['fault'] | undefined {
    const out = this.#out;
    const cells = this.#cells;
    let [rowStart, slot] = [0, 0];
    try {
      for (out.at = 0; this.rows < most && out.at < CHUNK_BYTES; this.rows++) {
        rowStart = out.at;
        for (slot = 0; slot < cells.length; slot++) {
          const start = out.at;
          cells[slot]();
          if (out.flawed !== undefined) {
            out.at = start;
            out.string(out.flawed);
            out.flawed = undefined;
          }
          out.byte(slot === cells.length - 1 ? LF : TAB);
        }
      }
      return undefined;
    } catch (error) {
      out.at = rowStart;
      return { ...damage(error).fault, column: this.#names[slot] };
    }
  }
}
