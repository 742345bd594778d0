import duckdb from '@duckdb/node-bindings';
import { bufferOf, type Field, viewOf } from '../../buffer/column.ts';
import { messageOf, RunError, TransientError } from '../../errors.ts';
import { settlesWithin } from '../../timeout.ts';
import {
  type BulkLoad,
  type Connection,
  type ConnectOptions,
  type Lock,
  Refused,
  type TableName,
} from '../database.ts';
import { ParquetLoad } from './bulk.ts';
import { Instance } from './driver.ts';

/** A string in a vector: its length, then its bytes if they are few, or else four of them and a pointer. */
export const STRING_BYTES = 16;
export const LONGEST_INLINE = 12;

let transactions = 0;

export async function connect(path: string, { readOnly }: Pick<ConnectOptions, 'readOnly'>): Promise<DuckdbConnection> {
  const instance = Instance.of(path, readOnly);
  try {
    return new DuckdbConnection(path, await instance.connect(readOnly), instance);
  } catch (error) {
    await instance.release();
    throw translate(path, error);
  }
}

export class DuckdbConnection implements Connection {
  readonly #path: string;
  readonly #connection: duckdb.Connection;
  readonly instance: Instance;
  #transaction = '';
  #unlock: (() => void) | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #busy = 0;
  #closed = false;

  constructor(path: string, connection: duckdb.Connection, instance: Instance) {
    this.#path = path;
    this.#connection = connection;
    this.instance = instance;
  }

  async run(sql: string, params?: readonly string[]): Promise<number> {
    return duckdb.rows_changed(await this.#query(sql, params));
  }

  /** Rows come as JSON, since the package that decodes vectors takes longer to load than a small job takes in all. */
  async select<Row>(sql: string, params?: readonly string[]): Promise<Row[]> {
    const result = await this.#query(`SELECT CAST(to_json("whole row") AS VARCHAR) FROM (${sql}) "whole row"`, params);
    const rows: Row[] = [];
    for (let chunk = await duckdb.fetch_chunk(result); chunk; chunk = await duckdb.fetch_chunk(result)) {
      const size = duckdb.data_chunk_get_size(chunk);
      if (size === 0) break;
      const strings = duckdb.vector_get_data(duckdb.data_chunk_get_vector(chunk, 0), size * STRING_BYTES);
      for (let at = 0; at < strings.length; at += STRING_BYTES) {
        const length = viewOf(strings).getInt32(at, true);
        const bytes =
          length <= LONGEST_INLINE
            ? strings.subarray(at + 4, at + 4 + length)
            : duckdb.get_data_from_pointer(strings.buffer as ArrayBuffer, strings.byteOffset + at + 8, length);
        rows.push(JSON.parse(bufferOf(bytes).toString()));
      }
    }
    return rows;
  }

  /** The chunks of one statement's result, each made only shortly before it is asked for. */
  async *stream(sql: string, params: readonly string[]): AsyncGenerator<duckdb.DataChunk> {
    const result = await this.#step(() => this.#execute(sql, params, duckdb.execute_prepared_streaming));
    try {
      for (;;) {
        const chunk = await this.#step(() => duckdb.fetch_chunk(result));
        if (!chunk || duckdb.data_chunk_get_size(chunk) === 0) return;
        yield chunk;
      }
    } finally {
      await this.#running;
      duckdb.destroy_result_sync(result);
    }
  }

  async begin(...locks: Lock[]): Promise<void> {
    const mine = new Promise<void>((resolve) => {
      this.#unlock = resolve;
    });
    for (const { key } of locks) {
      const before = this.instance.locks.get(key);
      this.instance.locks.set(key, before ? before.then(() => mine) : mine);
      // Closing the session gives its locks up, which ends the wait.
      if (before) await Promise.race([before, mine]);
    }
    this.#transaction = `${process.pid}/${performance.timeOrigin}/${++transactions}`;
    this.instance.transactions.add(this.#transaction);
    await this.run('BEGIN');
  }

  async commit(): Promise<void> {
    await this.run('COMMIT').finally(() => this.#ended());
  }

  async rollback(): Promise<void> {
    await this.run('ROLLBACK').catch(() => {});
    this.#ended();
  }

  async bulk(table: TableName, fields: readonly Field[]): Promise<BulkLoad> {
    return new ParquetLoad(this, table, fields);
  }

  /** Stops what is running, if anything is. A statement that has not quite started forgets one interrupt. */
  async interrupt(): Promise<void> {
    while (this.#busy > 0) {
      duckdb.interrupt(this.#connection);
      await settlesWithin(this.#running, 50);
    }
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await this.interrupt();
    duckdb.disconnect_sync(this.#connection);
    this.#ended();
    await this.instance.release();
  }

  #ended(): void {
    this.instance.transactions.delete(this.#transaction);
    this.#unlock?.();
  }

  #assertOpen(): void {
    if (this.#closed) throw new Error('the connection is closed');
  }

  #query(sql: string, params: readonly string[] = []): Promise<duckdb.Result> {
    return this.#step(() =>
      params.length === 0 ? duckdb.query(this.#connection, sql) : this.#execute(sql, params, duckdb.execute_prepared),
    );
  }

  async #execute(
    sql: string,
    params: readonly string[],
    execute: typeof duckdb.execute_prepared,
  ): Promise<duckdb.Result> {
    const statement = await duckdb.prepare(this.#connection, sql);
    try {
      this.#assertOpen();
      for (const [index, value] of params.entries()) duckdb.bind_varchar(statement, index + 1, value);
      return await execute(statement);
    } finally {
      duckdb.destroy_prepare_sync(statement);
    }
  }

  #step<T>(work: () => Promise<T>): Promise<T> {
    const result = (async () => {
      this.#assertOpen();
      return work();
    })().catch((error) => Promise.reject(translate(this.#path, error)));
    this.#busy++;
    this.#running = Promise.allSettled([this.#running, result]).then(() => void this.#busy--);
    return this.#running.then(() => result);
  }
}

/** The C API gives only a message, so errors are told apart by its words. */
function translate(path: string, error: unknown): Error {
  const message = messageOf(error).split('\n')[0];
  if (/could not set lock|used by another process|already open/i.test(message)) {
    return new TransientError(`${path} is open in another program; close it there (${message})`);
  }
  if (/^(Constraint|Conversion|Out of Range) Error|constraint (failed|violat)|violates .*constraint/i.test(message))
    return new Refused(message);
  return /conflict/i.test(message) ? new TransientError(`${path}: ${message}`) : new RunError(`${path}: ${message}`);
}
