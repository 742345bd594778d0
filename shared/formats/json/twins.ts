import { Cells } from '../../buffer/text/cells.ts';
import { DataError } from '../../errors.ts';
import { numberCopies } from '../copies.ts';
import type { Span } from '../format.ts';
import type { JsonLayout } from './layout.ts';
import { JsonScanner } from './scanner.ts';

/** How many records are searched. A pair of keys that first meets later is an error, as its rows are read already. */
const SAMPLE_RECORDS = 16;

const cells = new Cells();

/** Column names for keys that differ only in case and stand in one of the first records together. */
export function nameTwins(head: Span, layout: JsonLayout): [key: string, name: string][] {
  const scanner = new JsonScanner(head, layout, SAMPLE_RECORDS);
  try {
    // A batch with too few slots ends early, to be scanned with more.
    while (scanner.scan(cells, []) && scanner.left > 0);
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
  }
  // Lower case comes first and keeps its name, in whatever order the keys stand.
  const keys = [...scanner.twins].sort().reverse();
  return numberCopies(keys, scanner.names).map((name, index) => [keys[index], name]);
}
