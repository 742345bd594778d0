import { boolean, integer, MAX_INT32 } from '../options/kinds.ts';
import type { ValuesOf } from '../options/option.ts';

/** SSIS's fast-load options, for SQL Server. Each that is left out has its safe default. */
export const FAST_LOAD_OPTIONS = {
  tableLock: boolean.describe('Takes one lock on the table in place of many on rows. Default: `false`.'),
  checkConstraints: boolean.describe('Checks constraints and foreign keys. Default: `true`.'),
  keepNulls: boolean.describe('Keeps NULL where the column has a default. Default: `true`.'),
  keepIdentity: boolean.describe("Keeps the source's values in an identity column. Default: `true`."),
  fireTriggers: boolean.describe('Fires insert triggers. Default: `true`.'),
  rowsPerBatch: integer(1, MAX_INT32).describe(
    'Rows in one bulk statement. All batches commit together. Left out, there is one.',
  ),
};

export type FastLoad = ValuesOf<typeof FAST_LOAD_OPTIONS>;
