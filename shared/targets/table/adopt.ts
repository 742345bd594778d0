import { quote, quoteTable } from '../../databases/sql.ts';
import type { Publication } from './publication.ts';
import type { Stage } from './staging.ts';

/** A missing table can be the staging table under a new name. One that exists has grants and indexes to keep. */
export function canAdopt({
  access,
  ledger,
  table,
  plan,
}: Pick<Publication, 'access' | 'ledger' | 'table' | 'plan'>): boolean {
  // A table takes its default privileges from the schema in which it is created.
  return (
    access.database.isDurable !== undefined &&
    !table.columns &&
    plan.shape.key.length === 0 &&
    ledger.tables.schema === table.schema
  );
}

/** Puts the staging table in the place of the empty one that the publication has made. False if it cannot be. */
export async function adopt(publication: Publication, stage: Stage): Promise<boolean> {
  const { access, session, ledger, table, columns, target } = publication;
  if (!canAdopt(publication) || !(await access.database.isDurable?.(session, stage.table))) return false;
  const alter = (change: string): string => `ALTER TABLE ${stage.sql} ${change}`;
  // A column of the data may be named like one of the staging table's, so each goes by way of a name that none is.
  const between = (index: number): string => quote(`${target.id}_${index}`);
  await session.run(
    [
      `DROP TABLE ${quoteTable(table)}`,
      ...stage.fields.slice(columns.length).map(({ name }) => alter(`DROP COLUMN ${name}`)),
      ...columns.map((_, index) => alter(`RENAME COLUMN c${index} TO ${between(index)}`)),
      ...columns.map(({ field }, index) => alter(`RENAME COLUMN ${between(index)} TO ${quote(field.name)}`)),
      alter(`RENAME TO ${quote(table.name)}`),
    ].join(';'),
  );
  await ledger.files.reidentify(session, target, table);
  return true;
}
