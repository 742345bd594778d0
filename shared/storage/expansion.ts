import { DataError } from '../errors.ts';

/** Repetitive tables reach about 100 to 1, and deflate ends at about 1,030. */
const MOST_RATIO = 500;
/** So little does no harm, whatever it came from. */
const FREE_BYTES = 64 << 20;

/** Refuses `bytes` that were made of too few `stored` ones. */
export function checkExpansion(bytes: number, stored: number): void {
  if (bytes <= FREE_BYTES || bytes <= stored * MOST_RATIO) return;
  throw new DataError({
    reason: `expands to more than ${MOST_RATIO} times its size, which is the limit on decompression; if it is real data, unpack it or save it as CSV first`,
  });
}
