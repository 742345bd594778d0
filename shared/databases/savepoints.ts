import { RunError, TransientError } from '../errors.ts';
import type { Connection } from './database.ts';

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
