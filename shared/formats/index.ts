import { csv } from './delimited/index.ts';
import { fixed } from './fixed/index.ts';
import type { FormatEntry } from './format.ts';
import { json, jsonl } from './json/index.ts';
import { parquet } from './parquet/index.ts';
import type { ReadOptions } from './read-options.ts';
import { xlsx } from './xlsx/index.ts';
import { xml } from './xml/index.ts';

export const FORMATS: Readonly<Record<string, FormatEntry>> = {
  csv,
  fixed,
  json,
  jsonl,
  xml,
  xlsx,
  parquet,
};

/** Whether a file in a folder is taken for data. */
export function looksLikeData(path: string): boolean {
  const name = path.replace(/\.gz$/i, '');
  return Object.values(FORMATS).some(({ extensions }) => extensions?.test(name));
}

export function formatNameOf(path: string, options: ReadOptions): string {
  const name = path.replace(/\.gz$/i, '');
  return options.format ?? Object.keys(FORMATS).find((key) => FORMATS[key].extensions?.test(name)) ?? 'csv';
}

/** Whether what is scanned of a file is not its own text. */
export function isRewritten(path: string, options: ReadOptions): boolean {
  const { rewrite, rewrites } = FORMATS[formatNameOf(path, options)];
  return rewrite !== undefined && (rewrites?.(options) ?? true);
}
