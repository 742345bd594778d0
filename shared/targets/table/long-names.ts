import { quoteTable } from '../../databases/sql.ts';
import { RunError } from '../../errors.ts';
import type { Publication } from './publication.ts';

/** As long as a character can be. */
const ONE_MORE = '\u{10000}';
/** The key of a column of a file with no header, which is matched by its place. */
const BY_PLACE = /^column\d+$/;

/**
 * A database cuts a long name, so two names can lead to one column. The ledger keeps the whole name under which such a
 * column was first loaded, and this throws if rows bring another.
 */
export async function holdLongNames({
  access,
  session,
  ledger,
  plan,
  table,
  columns,
  target,
}: Publication): Promise<void> {
  for (const [index, column] of plan.shape.schema.columns.entries()) {
    const { name } = column.field;
    if (!('key' in column) || access.database.storedName(name + ONE_MORE) !== name || BY_PLACE.test(column.key))
      continue;
    const [note, whole] = [`note: whole name of ${name}`, JSON.stringify(column.key)];
    const first = columns[index].change === 'add' ? undefined : await ledger.files.watermark(session, target, note);
    if (first === undefined) await ledger.files.setNote(session, target, note, whole);
    else if (first !== whole)
      throw new RunError(
        `the column ${whole} would load into the one of ${quoteTable(table)} that holds ${first}, as the database cuts both names to ${JSON.stringify(name)}; with a \`rename\` step, give it a shorter name, or the earlier one if the two are the same`,
      );
  }
}
