import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cells, Column, Workload } from './workload.ts';

const FLUSH_CHARACTERS = 1 << 16;

export interface CsvStyle {
  readonly header?: boolean;
  /** Quotes all text, not only what needs it. */
  readonly quoteText?: boolean;
}

export function csvFile(name: string, columns: readonly Column[], style: CsvStyle = {}): Workload['write'] {
  const { header = true, quoteText = false } = style;
  const field = (cell: string | null, index: number): string => {
    if (cell === null) return '';
    const quoted = columns[index].type === 'text' && (quoteText || /^$|[",\r\n]/.test(cell));
    return quoted ? `"${cell.replaceAll('"', '""')}"` : cell;
  };
  const heading = header ? `${columns.map((column) => column.name).join(',')}\n` : '';
  return (folder, rows) => {
    writeLines(join(folder, name), heading, rows, (row) => row.map(field).join(','));
    return name;
  };
}

export function jsonLinesFile(name: string, columns: readonly Column[]): Workload['write'] {
  return (folder, rows) => {
    writeLines(join(folder, name), '', rows, (row) => jsonObject(columns, row));
    return name;
  };
}

/** Numbers are written bare, digit for digit. */
export function jsonObject(columns: readonly Column[], row: Cells): string {
  const members = columns.map(({ name, type }, index) => {
    const isString = type === 'text' || type === 'date' || type === 'timestamp';
    return `"${name}":${isString ? JSON.stringify(row[index]) : row[index]}`;
  });
  return `{${members.join(',')}}`;
}

export function writeLines(path: string, heading: string, rows: Iterable<Cells>, line: (row: Cells) => string): void {
  const file = openSync(path, 'w');
  try {
    let text = heading;
    for (const row of rows) {
      text += `${line(row)}\n`;
      if (text.length < FLUSH_CHARACTERS) continue;
      writeFileSync(file, text);
      text = '';
    }
    writeFileSync(file, text);
  } finally {
    closeSync(file);
  }
}
