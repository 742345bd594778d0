import { type Field, viewOf } from '../../buffer/column.ts';
import type { ColumnType } from '../../buffer/types.ts';
import { LONGEST_INT64_DECIMAL } from '../../formats/parquet-pages.ts';
import { type Struct, thrift } from './thrift.ts';

/*
 * Parquet is DuckDB's wire format here. Its appender compresses on the calling thread alone, while an INSERT from a
 * file uses all threads, keeps the order, and leaves this one free. Field ids are those of parquet.thrift.
 */

/** What the encoder made of one buffer. */
export interface Pages {
  readonly bytes: Uint8Array;
  readonly rows: number;
}

const MAGIC = Buffer.from('PAR1');
const [BOOLEAN, INT32, INT64, FLOAT, DOUBLE, BYTE_ARRAY, FIXED] = [0, 1, 2, 4, 5, 6, 7];
const [UTF8, DECIMAL, DATE, INT_16, JSON_TEXT] = [0, 5, 6, 16, 19];
const [PLAIN, RLE] = [0, 3];
const [DATA_PAGE, UNCOMPRESSED, OPTIONAL] = [0, 0, 1];

/** A schema element's physical type (1), length (2), converted type (6), scale (7), precision (8) and logical type (10). */
function elementOf(type: ColumnType): Struct {
  switch (type.kind) {
    case 'bool':
      return { 1: BOOLEAN };
    case 'int16':
      return { 1: INT32, 6: INT_16 };
    case 'int32':
      return { 1: INT32 };
    case 'int64':
      return { 1: INT64 };
    case 'float32':
      return { 1: FLOAT };
    case 'float64':
      return { 1: DOUBLE };
    case 'decimal': {
      const physical = type.precision <= LONGEST_INT64_DECIMAL ? { 1: INT64 } : { 1: FIXED, 2: 16 };
      return { ...physical, 6: DECIMAL, 7: type.scale, 8: type.precision };
    }
    case 'date':
      return { 1: INT32, 6: DATE };
    case 'time':
    case 'timestamp':
    case 'timestamptz': {
      const unit = { [type.precision === 9 ? 3 : 2]: {} };
      return { 1: INT64, 10: { [type.kind === 'time' ? 7 : 8]: { 1: type.kind === 'timestamptz', 2: unit } } };
    }
    case 'uuid':
      return { 1: FIXED, 2: 16, 10: { 14: {} } };
    case 'bytes':
      return { 1: BYTE_ARRAY };
    default:
      return { 1: BYTE_ARRAY, 6: type.kind === 'json' ? JSON_TEXT : UTF8 };
  }
}

/** The parts of a file that has these row groups. */
export function parquetFile(fields: readonly Field[], groups: readonly (readonly Pages[])[]): Uint8Array[] {
  const elements = fields.map(({ type }, index): Struct => ({ ...elementOf(type), 3: OPTIONAL, 4: `c${index}` }));
  const parts: Uint8Array[] = [MAGIC];
  let size = MAGIC.length;
  const rowGroups = groups.map((group) => {
    const rows = BigInt(group.reduce((sum, pages) => sum + pages.rows, 0));
    const groupStart = size;
    const cursors = group.map(() => 0);
    const chunks = elements.map((element): Struct => {
      const start = size;
      for (const [index, pages] of group.entries()) {
        const length = viewOf(pages.bytes).getInt32(cursors[index], true);
        const header = thrift({ 1: DATA_PAGE, 2: length, 3: length, 5: { 1: pages.rows, 2: PLAIN, 3: RLE, 4: RLE } });
        cursors[index] += 4 + length;
        parts.push(header, pages.bytes.subarray(cursors[index] - length, cursors[index]));
        size += header.length + length;
      }
      const bytes = BigInt(size - start);
      const path = [element[4] ?? ''];
      return {
        2: 0n,
        3: { 1: element[1], 2: [PLAIN, RLE], 3: path, 4: UNCOMPRESSED, 5: rows, 6: bytes, 7: bytes, 9: BigInt(start) },
      };
    });
    return { 1: chunks, 2: BigInt(size - groupStart), 3: rows };
  });
  const rows = rowGroups.reduce((sum, group) => sum + group[3], 0n);
  const footer = thrift({ 1: 1, 2: [{ 4: 'rows', 5: fields.length }, ...elements], 3: rows, 4: rowGroups });
  const length = Buffer.alloc(4);
  length.writeInt32LE(footer.length);
  return [...parts, footer, length, MAGIC];
}
