import { BufferBuilder } from '../../buffer/builder.ts';
import { type Field, SLACK, sizeOfRows, viewOf } from '../../buffer/column.ts';
import type { NewFile } from '../../storage/storage.ts';
import { createEncoder } from '../parquet-pages.ts';
import type { Sink } from '../sink.ts';
import { rowsIn } from './write-blocks.ts';
import { Chunk } from './write-chunk.ts';
import { type ColumnChunk, footerOf, MAGIC, stored } from './write-metadata.ts';

/** The pages of all columns end at the same row: the one that reaches either limit. So do row groups. */
const PAGE_ROWS = 1 << 14;
const PAGE_BYTES = 8 << 20;
const GROUP_ROWS = 1 << 17;
const GROUP_BYTES = 64 << 20;

/** The sink holds one row group at a time, compressed. */
export async function open(file: NewFile, given: readonly Field[]): Promise<Sink> {
  await file.write(MAGIC);
  const fields = given.map(stored);
  const encoder = createEncoder({ name: 'parquet', fields });
  const groups: { columns: ColumnChunk[]; rows: number }[] = [];
  const page = new BufferBuilder(fields);
  let pageBytes = 0;
  let group: { chunks: Chunk[]; rows: number; bytes: number } | undefined;
  let scratch = new Uint8Array(0);
  let size = MAGIC.length;

  async function write(block: Uint8Array, rows: number): Promise<void> {
    const buffer = rowsIn(block, fields, rows);
    for (let from = 0; from < rows; ) {
      let count = Math.min(rows - from, PAGE_ROWS - page.rows);
      const total = (): number => pageBytes + sizeOfRows(buffer, fields, from, from + count);
      while (count > 1 && total() >= PAGE_BYTES) count >>= 1;
      pageBytes = total();
      page.append(buffer, from, from + count);
      from += count;
      if (page.rows === PAGE_ROWS || pageBytes >= PAGE_BYTES) await endPage();
    }
  }

  async function finish(): Promise<void> {
    if (page.rows > 0) await endPage();
    await endGroup();
    await file.write(footerOf(fields, groups));
    await file.finish();
  }

  async function endPage(): Promise<void> {
    group ??= { chunks: fields.map((field) => new Chunk(field)), rows: 0, bytes: 0 };
    const bound = encoder.bound(page) + SLACK;
    if (scratch.length < bound) scratch = new Uint8Array(bound + (bound >> 3));
    encoder.encode(page, scratch);
    let at = 0;
    for (const [index, chunk] of group.chunks.entries()) {
      const start = at + 4;
      at = start + viewOf(scratch).getInt32(at, true);
      chunk.add(scratch.subarray(start, at), page.columns[index], page.rows);
    }
    group.rows += page.rows;
    group.bytes += pageBytes;
    [page.rows, pageBytes] = [0, 0];
    if (group.rows >= GROUP_ROWS || group.bytes >= GROUP_BYTES) await endGroup();
  }

  async function endGroup(): Promise<void> {
    if (!group) return;
    const { chunks, rows } = group;
    group = undefined;
    const columns = [];
    for (const chunk of chunks) {
      const start = size;
      for (const page of chunk.pages) {
        await file.write(page);
        size += page.length;
      }
      columns.push(chunk.describe(start, size - start));
    }
    groups.push({ columns, rows });
  }

  return { write, finish, discard: () => file.discard() };
}
