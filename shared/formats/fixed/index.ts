import type { FormatEntry } from '../format.ts';
import { reader } from './reader.ts';

export const fixed: FormatEntry = {
  reader,
  async *rewrite(file, options) {
    yield* (await import('./rewrite.ts')).rewrite(file, options);
  },
};
