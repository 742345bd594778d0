import { DataError } from '../../errors.ts';
import { csv } from '../delimited/index.ts';
import type { FormatEntry } from '../format.ts';

export const xml: FormatEntry = {
  extensions: /\.xml$/i,
  reader: csv.reader,
  rewrite() {
    throw new DataError({ reason: 'is in a format that cannot be read yet' });
  },
};
