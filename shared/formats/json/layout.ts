import { DataError, show } from '../../errors.ts';
import type { Layout } from '../format.ts';

export interface JsonLayout extends Layout {
  /**
   * `array`: one document, which holds an array of records at `path`.
   * `lines`: a record on each line, so that a bad one can be stepped over.
   * `sequence`: records one after another, laid out in any way.
   * `recast`: the records of a large document, each followed by a CR.
   */
  readonly shape: 'array' | 'lines' | 'sequence' | 'recast';
  readonly path: readonly string[];
  readonly flatten?: boolean;
  /** Strings that stand for NULL. */
  readonly nulls?: readonly string[];
  /** Keys that differ only in case, and the column of each. */
  readonly twins?: readonly (readonly [key: string, name: string])[];
}

/** The most characters of a flattened name. Each repeats the names above it, so a small file could make gigabytes. */
export const MAX_NAME = 1000;

export const NOT_A_RECORD = 'is not an object, as each record must be; set `recordsAt` if the records are further in';
export const CUT_SHORT = 'the JSON ends before it is complete; the file seems to be cut short';

export function noRecordsAt(path: readonly string[]): DataError {
  return new DataError({ reason: `has no array at ${show(path.join('.'))}, or more than one; check \`recordsAt\`` });
}
