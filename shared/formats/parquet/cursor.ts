import { crc32 } from 'node:zlib';
import type { PageHeader } from 'hyparquet';
import { parquetHeader } from 'hyparquet/src/column.js';
import { viewOf } from '../../buffer/column.ts';
import { DataError } from '../../errors.ts';
import type { Unpack } from './codecs.ts';
import { readRuns, readValues, type Spend, unsupported, type Values } from './encodings.ts';
import type { Out } from './out.ts';
import type { Leaf } from './schema.ts';
import { checkThrift } from './thrift.ts';
import type { Write } from './types.ts';

/** The most for the pages that are unpacked at one time: one of each column, and its dictionary. */
const MOST_HELD_BYTES = 1 << 30;
const NONE = new Uint8Array(0);

/** What the cursors of one row group hold between them. */
export interface Held {
  bytes: number;
}

/** Goes through the entries of one leaf in one row group, and unpacks a page at a time. */
export class Cursor {
  readonly #leaf: Leaf;
  readonly #unpack: Unpack;
  readonly #held: Held;
  readonly #defined: number;
  readonly #width: number;
  /** The pages that are still to come, and their entries. */
  #rest: Uint8Array;
  #left: number;
  #dictionary: Values | undefined;
  #pageBytes = 0;
  #entries = 0;
  #entry = 0;
  #definitions: Uint8Array = NONE;
  #repetitions: Uint8Array = NONE;
  #values: Values | undefined;
  #indexes: Int32Array | undefined;
  #value = 0;

  constructor(leaf: Leaf, pages: Uint8Array, entries: number, unpack: Unpack, held: Held) {
    this.#leaf = leaf;
    this.#unpack = unpack;
    this.#held = held;
    this.#defined = leaf.defined;
    this.#width = leaf.meaning.width;
    this.#rest = pages;
    this.#left = entries;
  }

  get done(): boolean {
    return this.#entry === this.#entries && this.#left === 0;
  }

  /** The definition level of the next entry. */
  definition(): number {
    while (this.#entry === this.#entries) this.#nextPage();
    return this.#defined === 0 ? 0 : this.#definitions[this.#entry];
  }

  /** The repetition level of the next entry, which is 0 where a row starts or none is left. */
  repetition(): number {
    if (this.#leaf.repeated === 0 || this.done) return 0;
    this.definition();
    return this.#repetitions[this.#entry];
  }

  /** Goes past the next entry. False if that has no value to write. */
  take(write: Write | undefined, out: Out): boolean {
    const hasValue = this.definition() === this.#defined;
    this.#entry++;
    if (!hasValue) return false;
    const values = this.#values;
    const index = this.#indexes ? this.#indexes[this.#value++] : this.#value++;
    if (!write || !values || index >= values.count) throw new Error('a page refers to a value that it does not have');
    const { bounds } = values;
    if (bounds) write(values, bounds[2 * index], bounds[2 * index + 1], out);
    else write(values, index * this.#width, (index + 1) * this.#width, out);
    return true;
  }

  readonly #spend: Spend = (bytes) => {
    if (!(bytes >= 0)) throw new Error('a page has an impossible size');
    this.#pageBytes += bytes;
    this.#held.bytes += bytes;
    if (this.#held.bytes <= MOST_HELD_BYTES) return;
    throw new DataError({
      reason: `has pages that unpack to more than ${MOST_HELD_BYTES >> 20} MB at a time; have it written with smaller row groups`,
    });
  };

  #nextPage(): void {
    if (!(this.#left > 0)) throw new Error('a column has fewer values than there are rows');
    const place = { view: viewOf(this.#rest), offset: 0 };
    checkThrift(place);
    const header = parquetHeader(place);
    const { type, crc, compressed_page_size: length, dictionary_page_header: dictionary } = header;
    const packed = this.#rest.subarray(place.offset, place.offset + length);
    if (packed.length !== length) throw new RangeError();
    if (crc !== undefined && crc32(packed) !== crc >>> 0) throw new Error('a page does not have its checksum');
    this.#rest = this.#rest.subarray(place.offset + length);
    this.#held.bytes -= this.#pageBytes;
    this.#pageBytes = 0;
    if (type === 'DICTIONARY_PAGE' && dictionary && !this.#dictionary) {
      const bytes = this.#unpacked(packed, header.uncompressed_page_size);
      this.#dictionary = readValues(bytes, 'PLAIN', dictionary.num_values, this.#leaf, this.#spend);
      // It is held to the end.
      this.#pageBytes = 0;
    } else if (type !== 'INDEX_PAGE') this.#readData(header, packed);
  }

  #unpacked(packed: Uint8Array, size: number): Uint8Array {
    this.#spend(size);
    const bytes = size === 0 ? NONE : this.#unpack(packed, size);
    if (bytes.length !== size) throw new Error('a page does not unpack to its size');
    return bytes;
  }

  #readData(header: PageHeader, packed: Uint8Array): void {
    const first = header.type === 'DATA_PAGE' ? header.data_page_header : undefined;
    const second = header.type === 'DATA_PAGE_V2' ? header.data_page_header_v2 : undefined;
    const { num_values: entries = -1, encoding = '' } = first ?? second ?? {};
    if (!(Number.isInteger(entries) && entries >= 0 && entries <= this.#left))
      throw new Error('a page has a wrong header');
    // Pages of the second version do not pack their levels.
    let bytes = second ? packed : this.#unpacked(packed, header.uncompressed_page_size);
    const levels = (most: number, known: number | undefined, levelEncoding = 'RLE'): Uint8Array => {
      if (most > 0 && levelEncoding !== 'RLE') throw unsupported(`levels in the encoding ${levelEncoding}`);
      const start = second || most === 0 ? 0 : 4;
      const end = start === 0 ? (known ?? 0) : 4 + viewOf(bytes).getUint32(0, true);
      if (!(end >= 0 && end <= bytes.length)) throw new RangeError();
      const runs = bytes.subarray(start, end);
      bytes = bytes.subarray(end);
      if (most === 0) return NONE;
      this.#spend(entries);
      return readRuns(runs, 32 - Math.clz32(most), new Uint8Array(entries));
    };
    const { defined, repeated } = this.#leaf;
    this.#repetitions = levels(repeated, second?.repetition_levels_byte_length, first?.repetition_level_encoding);
    const definitions = levels(defined, second?.definition_levels_byte_length, first?.definition_level_encoding);
    if (second?.is_compressed)
      bytes = this.#unpacked(bytes, header.uncompressed_page_size - (packed.length - bytes.length));
    let count = entries;
    for (let at = 0; at < definitions.length; at++) if (definitions[at] !== defined) count--;
    const isIndexed = encoding.endsWith('_DICTIONARY') && count > 0;
    if (isIndexed) this.#spend(4 * count);
    this.#indexes = isIndexed
      ? readRuns(bytes.subarray(1), viewOf(bytes).getUint8(0), new Int32Array(count))
      : undefined;
    this.#values = isIndexed ? this.#dictionary : readValues(bytes, encoding, count, this.#leaf, this.#spend);
    this.#definitions = definitions;
    this.#left -= entries;
    [this.#entries, this.#entry, this.#value] = [entries, 0, 0];
  }
}
