import { snappyCompress } from 'hyparquet-writer/src/snappy.js';
import { type Column, type Field, isNull, viewOf } from '../../buffer/column.ts';
import { type ColumnChunk, describeChunk, pageHeader, typed } from './write-metadata.ts';

/** The compressed pages of one column in one row group. */
export class Chunk {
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
