import { RunError, TransientError } from '../errors.ts';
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

/** The SQL by which part of a transaction is taken back. */
export interface Savepoints {
  save(name: string): string;
  rollBack(name: string): string;
  /** Left out where a savepoint cannot be given up. It may share a call with another statement, joined by `;`. */
  release?(name: string): string;
  /** Some errors end the whole transaction all the same. */
  readonly mayBeLost?: boolean;
  /** A savepoint hides an earlier one of its name, and can neither replace it nor be given up. */
  readonly stacked?: boolean;
}

/** Runs a rollback to a savepoint. False if the whole transaction had ended. */
export async function tryRollBack(connection: Connection, { mayBeLost }: Savepoints, sql: string): Promise<boolean> {
  try {
    await connection.run(sql);
    return true;
  } catch (error) {
    if (!mayBeLost || error instanceof TransientError || !(error instanceof RunError)) throw error;
    return false;
  }
}
