import { RunError, show } from '../errors.ts';
import type { TableName } from './database.ts';
import type { Selection } from './source.ts';

/** Throws unless a query gives columns, each with a name of its own. */
export function checkNames(names: readonly string[]): void {
  if (names.length === 0) throw new RunError('the query gives no columns; it must be one statement that returns rows');
  for (const [index, name] of names.entries()) {
    if (name === '') throw new RunError(`column ${index + 1} of the query has no name; give it one with AS`);
    if (names.indexOf(name) < index)
      throw new RunError(`the query gives two columns named ${show(name)}; rename one with AS`);
  }
}

/** A column's name, and any JSON that tells its type from others. */
export type ColumnShape = readonly [name: string, ...type: unknown[]];

/** Throws unless the columns that a selection reads are still as they were planned for. */
export function checkUnchanged({ isPartial }: Selection, planned: ColumnShape[], found: ColumnShape[]): void {
  const read = found.filter(([name]) => !isPartial || planned.some(([wanted]) => wanted === name));
  if (JSON.stringify(planned) !== JSON.stringify(read))
    throw new RunError('the columns of the source changed after the run was planned; run it again');
}

/** Whether a table is a ledger's, or one in which a run stages its rows. */
export function isLedgerTable({ name }: TableName): boolean {
  return /^millrace_/i.test(name);
}
