import type { FormatEntry } from '../format.ts';
import { sheetReader } from './reader.ts';

export const xlsx: FormatEntry = {
  // The path of a sheet is that of its workbook, with its name in brackets.
  extensions: /\.(xlsx|xlsm)(\[[^/]*\])?$/i,
  reader: sheetReader,
  seeks: true,
  async *rewrite(file, options) {
    yield* (await import('./rewrite.ts')).rewrite(file, options);
  },
};
