import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { tempFolder } from '../support/files.ts';

const connection = DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' }).then(
  (instance) => instance.connect(),
);
let folder: string | undefined;

export const scratch = (name: string) => {
  folder ??= tempFolder();
  return join(folder, name);
};

export const duck = async (sql: string) => (await (await connection).runAndReadAll(sql)).getRowObjectsJson();

/** The Parquet file that DuckDB makes of a query. It stays at `scratch('made.parquet')` until the next is made. */
export async function made(query: string, options = '') {
  await duck(`COPY (${query}) TO '${scratch('made.parquet')}' (FORMAT parquet${options && `, ${options}`})`);
  return readFileSync(scratch('made.parquet'));
}

/** A file of one column with any schema, for what DuckDB does not write. */
export function crafted(element: object, data: unknown[], options: object = {}) {
  const schema = [
    { name: 'root', num_children: 1 },
    { name: 'v', repetition_type: 'OPTIONAL' as const, ...element },
  ];
  return Buffer.from(parquetWriteBuffer({ schema, columnData: [{ name: 'v', data }], statistics: false, ...options }));
}

const signed = (below: string) => `(h::HUGEINT % (2 * ${below}::HUGEINT - 1) - ${below} + 1)`;
const oneOf = (...values: string[]) => `[${values}][1 + (h % ${values.length})::INT]`;
const float = (scale: string) =>
  `CASE WHEN h % 5 = 0 THEN ${oneOf("'NaN'", "'inf'", "'-inf'", "'-0'", "'1e-40'", "'0.1'", "'0'")}::DOUBLE ELSE ${signed('1000000000000000')} / 7 * 10 ** ${signed(scale)} END`;
const decimal = (precision: number, scale: number) =>
  `(if(h % 2 = 0, '-', '') || left(repeat(h::TEXT, 9), (h % ${precision - scale + 1})::INT).lpad(${precision - scale + 1}, '0') || '.' || right(repeat(h::TEXT, 9), ${scale}))`;
const TEXT = `${oneOf("''", "'123'", "' a '", "'\\N'", "'\\!y'", "'é日😀'", 'chr(65279)', 'chr(9)', 'chr(10)', 'chr(13)', `'",\\'`)} || repeat(h::TEXT, (h % 3)::INT)`;
const MICROS = 'make_timestamp((h % 315537897600000000)::BIGINT - 62135596800000000)';

/** DuckDB's type, Millrace's, and values that come from the number `h`. */
export const TYPES = [
  ['BOOLEAN', 'bool', 'h % 2 = 0'],
  ['TINYINT', 'int16', signed('128')],
  ['SMALLINT', 'int16', signed('32768')],
  ['INTEGER', 'int32', signed('2147483648')],
  ['BIGINT', 'int64', 'h::HUGEINT - 9223372036854775808'],
  ['UTINYINT', 'int16', 'h % 256'],
  ['USMALLINT', 'int32', 'h % 65536'],
  ['UINTEGER', 'int64', 'h % 4294967296'],
  ['UBIGINT', 'decimal(20,0)', 'h'],
  ['FLOAT', 'float32', float('20')],
  ['DOUBLE', 'float64', float('290')],
  ['DECIMAL(9,3)', 'decimal(9,3)', decimal(9, 3)],
  ['DECIMAL(18,18)', 'decimal(18,18)', decimal(18, 18)],
  ['DECIMAL(38,10)', 'decimal(38,10)', decimal(38, 10)],
  ['DATE', 'date', MICROS],
  ['TIME', 'time', MICROS],
  ['TIMESTAMP_MS', 'timestamp', `date_trunc('millisecond', ${MICROS})`],
  ['TIMESTAMP', 'timestamp', MICROS],
  ['TIMESTAMP_NS', 'timestamp', `make_timestamp_ns(${signed('9000000000000000000')}::BIGINT)`],
  ['TIMESTAMPTZ', 'timestamptz', `${MICROS}::TEXT || '+00'`],
  ['UUID', 'uuid', 'md5(h::TEXT)'],
  ['TEXT', 'text', TEXT],
  ["ENUM('1', 'b')", 'text', oneOf("'1'", "'b'")],
  ['BLOB', 'bytes', 'unhex(left(md5(h::TEXT), 2 * (h % 9)::INT))'],
  ['JSON', 'json', `to_json({a: [h], b: ${TEXT}})`],
  ['INTEGER[][]', 'json', '[if(x = 1, NULL, [if(y = 2, NULL, y) FOR y IN range(x)]) FOR x IN range((h % 6)::INT)]'],
  [
    'STRUCT(a TEXT, b STRUCT(c DATE, d BIGINT[])[])',
    'json',
    `{a: if(h % 7 = 0, NULL, ${TEXT}), b: [if(x = 2, NULL, {c: ${MICROS}, d: range(x)}) FOR x IN range((h % 5)::INT)]}`,
  ],
  ['MAP(INTEGER, TEXT)', 'json', `map_from_entries([(x, if(x = 1, NULL, ${TEXT})) FOR x IN range((h % 4)::INT)])`],
];

/** Rows with a column `c0`, `c1` and so on for each type. Few `distinct` values make dictionaries. */
export function queryOf(types: string[][], rows: number, seed = 0, distinct = rows) {
  const columns = types.map(
    ([sql, , value], index) => `if(h % 11 = ${index % 13}, NULL, (${value})::${sql}) c${index}`,
  );
  return `SELECT i, ${columns} FROM (SELECT i, hash(i % ${distinct} + ${seed}) h FROM range(${rows}) r(i))`;
}

export const CODECS = ['uncompressed', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4'];
