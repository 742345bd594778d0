import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { CLI, DUCKDB_PEER } from '../jobs.ts';
import { literal } from '../sql.ts';
import type { Cells, Column, Workload } from './workload.ts';
import { csvFile, jsonLinesFile, writeLines } from './write.ts';

const KINDS: readonly Column['type'][] = ['integer', 'text', 'decimal(9,2)', 'date', 'boolean'];
export const FIELD_WIDTH = 12;

type Writer = (columns: readonly Column[]) => Workload['write'];

/** Makes a file out of the same rows as CSV. */
function fromCsv(name: string, convert: (csv: string, out: string) => void): Writer {
  return (columns) => (folder, rows) => {
    const csv = join(folder, csvFile('rows.csv', columns)(folder, rows));
    convert(csv, join(folder, name));
    rmSync(csv);
    return name;
  };
}

export const WRITERS = {
  csv: (columns) => csvFile('rows.csv', columns),
  gzip: fromCsv('rows.csv.gz', (csv, out) => writeFileSync(out, gzipSync(readFileSync(csv)))),
  jsonl: (columns) => jsonLinesFile('rows.jsonl', columns),
  fixed: () => (folder, rows) => {
    writeLines(join(folder, 'rows.txt'), '', rows, (row) => row.map((cell) => cell?.padEnd(FIELD_WIDTH)).join(''));
    return 'rows.txt';
  },
  xml: (columns) => (folder, rows) => {
    const record = (row: Cells): string => columns.map(({ name }, at) => `<${name}>${row[at]}</${name}>`).join('');
    writeLines(join(folder, 'rows.xml'), '<rows>\n', rows, (row) => `<row>${record(row)}</row>`);
    appendFileSync(join(folder, 'rows.xml'), '</rows>\n');
    return 'rows.xml';
  },
  xlsx: fromCsv('rows.xlsx', (csv, out) => execFileSync(process.execPath, [CLI, 'load', csv, out])),
  parquet: fromCsv('rows.parquet', (csv, out) =>
    execFileSync(process.execPath, [
      DUCKDB_PEER,
      ':memory:',
      `COPY (FROM read_csv(${literal(csv)})) TO ${literal(out)}`,
    ]),
  ),
} satisfies Record<string, Writer>;

/** Rows whose columns take five types in turn. */
export function mixedRows(format: keyof typeof WRITERS, count: number, width: number): Workload {
  const columns = Array.from({ length: width }, (_, at) => ({ name: `field${at}`, type: KINDS[at % KINDS.length] }));
  return {
    name: `mixed-${format}-${count}-${width}`,
    module: import.meta.url,
    columns,
    write: WRITERS[format](columns),
    *rows(): Iterable<Cells> {
      for (let row = 0; row < count; row++) yield columns.map((_, at) => cellOf(row * 7 + at, at % KINDS.length));
    },
  };
}

function cellOf(seed: number, kind: number): string {
  if (kind === 0) return String(seed);
  if (kind === 1) return `Name${seed}`;
  if (kind === 2) return `${seed % 100_000}.${10 + (seed % 90)}`;
  return kind === 3 ? `20${10 + (seed % 22)}-0${1 + (seed % 9)}-${10 + (seed % 19)}` : String(seed % 3 === 0);
}
