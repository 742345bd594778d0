import type { FormatEntry } from '../format.ts';
import { reader } from './reader.ts';

export const parquet: FormatEntry = {
  extensions: /\.parquet$/i,
  reader,
  seeks: true,
  async *rewrite(file) {
    yield* (await import('./rows.ts')).rowsOf(file);
  },
};
