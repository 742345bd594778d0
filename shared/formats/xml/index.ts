import type { FormatEntry } from '../format.ts';
import { reader } from './reader.ts';

export const xml: FormatEntry = {
  extensions: /\.xml$/i,
  reader,
  keyed: true,
  async *rewrite(file, options) {
    yield* (await import('./rewrite.ts')).rewrite(file, options);
  },
};
