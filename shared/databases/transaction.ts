import type { Connection, Database, Lock, Table } from './database.ts';

/** Commits if the work succeeds, and rolls back if it throws. */
export async function inTransaction(
  session: Connection,
  lock: Lock | undefined,
  work: () => Promise<void>,
): Promise<void> {
  try {
    await session.begin(...(lock ? [lock] : []));
    await work();
    await session.commit();
  } catch (error) {
    await session.rollback();
    throw error;
  }
}

/** Creates the schema of a table if it is missing, in a transaction of its own. */
export async function makeSchema({ dialect }: Database, session: Connection, table: Table): Promise<void> {
  const sql = !table.schemaExists && dialect.createSchema(table.schema);
  if (!sql) return;
  await inTransaction(session, { key: `schema ${table.schema.toLowerCase()}`, shared: false }, async () => {
    await session.run(sql);
  });
}
