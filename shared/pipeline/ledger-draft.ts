import { classify, isDatabase, isDatabaseFile } from './location.ts';
import { fill } from './placeholders.ts';
import type { Draft, ResolveOptions } from './resolve.ts';

/**
 * The pipeline that stands for a target alone, where only its ledger is of interest. A database with no table stands
 * for all its tables. A server does so only with `anyTable`, as its ledger's schema and grants go by the table.
 */
export function draftOfTarget(
  target: string | object,
  base: string,
  anyTable: boolean,
  { env = process.env, params = {} }: ResolveOptions,
): Draft & { everyTable: boolean } {
  const given: { connection?: unknown; table?: unknown } = typeof target === 'string' ? { connection: target } : target;
  const location = classify(fill(String(given.connection), { env, params }).text);
  const everyTable = given.table === undefined && (isDatabaseFile(location) || (isDatabase(location) && anyTable));
  // No file is read, so the source only has to be well formed.
  const source = { path: '/-', fileColumn: 'file' };
  return { input: { source, target: everyTable ? { ...given, table: 'any' } : target }, base, everyTable };
}
