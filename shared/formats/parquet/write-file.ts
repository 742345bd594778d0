import { BufferBuilder } from '../../buffer/builder.ts';
import { type Field, SLACK, sizeOfRows, viewOf } from '../../buffer/column.ts';
import type { Encoder } from '../../buffer/encoder.ts';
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

export async function open(file: NewFile, fields: readonly Field[]): Promise<Sink> {
  await file.write(MAGIC);
  return new ParquetFile(file, fields.map(stored));
}

/** Holds one row group at a time, compressed. */
class ParquetFile implements Sink {
  readonly #file: NewFile;
  readonly #fields: readonly Field[];
  readonly #encoder: Encoder;
  readonly #groups: { columns: ColumnChunk[]; rows: number }[] = [];
  readonly #page: BufferBuilder;
  #pageBytes = 0;
  #group: { chunks: Chunk[]; rows: number; bytes: number } | undefined;
  #scratch = new Uint8Array(0);
  #size = MAGIC.length;

  constructor(file: NewFile, fields: readonly Field[]) {
    this.#file = file;
    this.#fields = fields;
    this.#encoder = createEncoder({ name: 'parquet', fields });
    this.#page = new BufferBuilder(fields);
  }

  async write(block: Uint8Array, rows: number): Promise<void> {
    const buffer = rowsIn(block, this.#fields, rows);
    for (let from = 0; from < rows; ) {
      let count = Math.min(rows - from, PAGE_ROWS - this.#page.rows);
      const total = (): number => this.#pageBytes + sizeOfRows(buffer, this.#fields, from, from + count);
      while (count > 1 && total() >= PAGE_BYTES) count >>= 1;
      this.#pageBytes = total();
      this.#page.append(buffer, from, from + count);
      from += count;
      if (this.#page.rows === PAGE_ROWS || this.#pageBytes >= PAGE_BYTES) await this.#endPage();
    }
  }

  async finish(): Promise<void> {
    if (this.#page.rows > 0) await this.#endPage();
    await this.#endGroup();
    await this.#file.write(footerOf(this.#fields, this.#groups));
    await this.#file.finish();
  }

  discard(): Promise<void> {
    return this.#file.discard();
  }

  async #endPage(): Promise<void> {
    const page = this.#page;
    this.#group ??= { chunks: this.#fields.map((field) => new Chunk(field)), rows: 0, bytes: 0 };
    const group = this.#group;
    const bound = this.#encoder.bound(page) + SLACK;
    if (this.#scratch.length < bound) this.#scratch = new Uint8Array(bound + (bound >> 3));
    this.#encoder.encode(page, this.#scratch);
    let at = 0;
    for (const [index, chunk] of group.chunks.entries()) {
      const start = at + 4;
      at = start + viewOf(this.#scratch).getInt32(at, true);
      chunk.add(this.#scratch.subarray(start, at), page.columns[index], page.rows);
    }
    group.rows += page.rows;
    group.bytes += this.#pageBytes;
    [page.rows, this.#pageBytes] = [0, 0];
    if (group.rows >= GROUP_ROWS || group.bytes >= GROUP_BYTES) await this.#endGroup();
  }

  async #endGroup(): Promise<void> {
    if (!this.#group) return;
    const { chunks, rows } = this.#group;
    this.#group = undefined;
    const columns = [];
    for (const chunk of chunks) {
      const start = this.#size;
      for (const page of chunk.pages) {
        await this.#file.write(page);
        this.#size += page.length;
      }
      columns.push(chunk.describe(start, this.#size - start));
    }
    this.#groups.push({ columns, rows });
  }
}
