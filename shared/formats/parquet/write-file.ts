import { snappyCompress } from 'hyparquet-writer/src/snappy.js';
import { BufferBuilder } from '../../buffer/builder.ts';
import { type Column, type Field, isNull, SLACK, sizeOfRows, viewOf } from '../../buffer/column.ts';
import type { NewFile } from '../../storage/storage.ts';
import { createEncoder } from '../parquet-pages.ts';
import type { Sink } from '../sink.ts';
import { rowsIn } from './write-blocks.ts';
import { type ColumnChunk, describeChunk, footerOf, MAGIC, pageHeader, stored, typed } from './write-metadata.ts';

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

/** The compressed pages of one column in one row group. */
class Chunk {
  readonly pages: Uint8Array[] = [];
  readonly #field: Field;
  #rows = 0;
  #nulls = 0;
  #plainBytes = 0;
  #least: bigint | undefined;
  #most: bigint | undefined;

  constructor(field: Field) {
    this.#field = field;
  }

  /** `body` is the plain page of the column's rows. */
  add(body: Uint8Array, column: Column, rows: number): void {
    const packed = snappyCompress(body);
    const header = pageHeader(rows, body.length, packed.length);
    this.pages.push(Buffer.concat([header, packed]));
    this.#plainBytes += header.length + body.length;
    this.#rows += rows;
    for (let row = 0; column.hasNulls && row < rows; row++) if (isNull(column, row)) this.#nulls++;
    const { type } = typed(this.#field.type);
    if (type === 'INT32' || type === 'INT64') this.#bound(viewOf(body), type === 'INT32' ? 4 : 8);
  }

  describe(start: number, bytes: number): ColumnChunk {
    const { type } = typed(this.#field.type);
    const [min_value, max_value] = [this.#least, this.#most].map((value) =>
      value !== undefined && type === 'INT32' ? Number(value) : value,
    );
    const size = { rows: this.#rows, start, bytes, plainBytes: this.#plainBytes };
    return describeChunk(this.#field, size, { null_count: BigInt(this.#nulls), min_value, max_value });
  }

  /** Only what is stored as an integer gets bounds. Readers disagree on those of floats with NaN. */
  #bound(body: DataView, width: number): void {
    const first = 4 + body.getInt32(0, true);
    if (first === body.byteLength) return;
    const isLess = (a: number, b: number): boolean => {
      const high = body.getInt32(a + width - 4, true) - body.getInt32(b + width - 4, true);
      return high < 0 || (high === 0 && body.getUint32(a, true) < body.getUint32(b, true));
    };
    let [low, high] = [first, first];
    for (let at = first + width; at < body.byteLength; at += width) {
      if (isLess(at, low)) low = at;
      else if (isLess(high, at)) high = at;
    }
    const [least, most] = [low, high].map((at) =>
      width === 4 ? BigInt(body.getInt32(at, true)) : body.getBigInt64(at, true),
    );
    if (this.#least === undefined || least < this.#least) this.#least = least;
    if (this.#most === undefined || most > this.#most) this.#most = most;
  }
}
