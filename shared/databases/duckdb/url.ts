import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import type { UrlForms } from '../connector.ts';

export const url: UrlForms = {
  shown: 'NAME.duckdb',
  matches: (text) => extname(text).toLowerCase() === '.duckdb',
  endpointOf: (path) => ({ host: '', name: realPath(path) }),
};

/** The same for every path to one file. File locks do not keep a process from opening it twice and corrupting it. */
export function realPath(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}
