import { createHash } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import type { Field } from '../../buffer/column.ts';
import { RunError, TransientError } from '../../errors.ts';
import type { BulkLoad, BulkOptions, Connection, ConnectOptions, Lock, TableName } from '../database.ts';
import { renameParameters } from '../lexer.ts';
import { startBulk } from './bulk.ts';
import { namedRows, type Result, Session } from './driver.ts';
import { syntax } from './syntax.ts';

export async function connect(connection: string, { stallSeconds }: ConnectOptions): Promise<Connection> {
  return new MssqlConnection(await Session.open(connection, stallSeconds));
}

/** Takes a lock until the open transaction ends, however long that takes. */
export async function takeLock(connection: Connection, { key, shared }: Lock): Promise<void> {
  const [{ outcome }] = await connection.select<{ outcome: number }>(
    `DECLARE @outcome int;
    EXEC @outcome = sp_getapplock @Resource = $1, @LockMode = '${shared ? 'Shared' : 'Exclusive'}', @LockOwner = 'Transaction', @LockTimeout = -1;
    SELECT @outcome AS outcome`,
    [lockName(key)],
  );
  if (outcome < 0) throw new TransientError(`the server did not grant a lock (sp_getapplock returned ${outcome})`);
}

/** The server would cut a lock's name at 255 characters. */
export function lockName(key: string): string {
  return `millrace ${createHash('sha256').update(key).digest('hex')}`;
}

export class MssqlConnection implements Connection {
  readonly session: Session;
  #begun = false;
  /** Something has happened that may have ended the transaction. */
  #inDoubt = false;

  constructor(session: Session) {
    this.session = session;
    const doubt = (): void => {
      this.#inDoubt = true;
    };
    for (const event of ['errorMessage', 'rollbackTransaction']) (session.driver as EventEmitter).on(event, doubt);
  }

  async run(sql: string, params?: readonly string[]): Promise<number> {
    return (await this.#query(sql, params)).count;
  }

  async select<Row>(sql: string, params?: readonly string[]): Promise<Row[]> {
    return namedRows(await this.#query(sql, params));
  }

  async begin(...locks: Lock[]): Promise<void> {
    await this.run('BEGIN TRANSACTION');
    this.#begun = true;
    this.#inDoubt = false;
    for (const lock of locks) await takeLock(this, lock);
  }

  async commit(): Promise<void> {
    await this.run('COMMIT TRANSACTION');
    this.#begun = false;
  }

  async rollback(): Promise<void> {
    this.#begun = false;
    await this.run('IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION').catch(() => {});
  }

  bulk(table: TableName, fields: readonly Field[], { staging, fastLoad = {} }: BulkOptions = {}): Promise<BulkLoad> {
    // A lock on a staging table would keep the other items out of it.
    const options = staging ? { checkConstraints: false } : fastLoad;
    return startBulk(this.session, this, options, table, fields);
  }

  async close(): Promise<void> {
    this.session.close();
  }

  async #query(sql: string, params: readonly string[] = []): Promise<Result> {
    // Many errors end the whole transaction, and what came next would then commit by itself.
    if (this.#begun && this.#inDoubt) {
      const { rows } = await this.session.query('SELECT @@TRANCOUNT AS depth');
      if (rows[0][0] === 0) throw new RunError(`${this.session.name} rolled the transaction back`);
      this.#inDoubt = false;
    }
    return this.session.query(params.length > 0 ? renameParameters(sql, syntax, '@p') : sql, params);
  }
}
