import { ColumnBuilder } from '../buffer/builder.ts';
import type { RowBuffer } from '../buffer/column.ts';
import { fitToField } from '../buffer/fit.ts';
import { printOne } from '../buffer/text/print.ts';
import { type Connection, Refused } from '../databases/database.ts';
import type { DatabaseKind } from '../databases/index.ts';
import { DATABASES } from '../databases/index.ts';
import type { OracleConnection } from '../databases/oracle/connection.ts';
import type { Statement } from '../databases/source.ts';
import { RunError, TransientError } from '../errors.ts';
import { statementMaker } from './command-statement.ts';
import type { CommandSpec } from './model.ts';
import { type FlowField, placeIn, type RowStep, type StepFault, type Stepped } from './step.ts';

/** Runs a statement for each row that it is given, in one transaction, and passes the rows on. */
export interface Command extends RowStep {
  commit(): Promise<void>;
  /** Rolls back what is not committed. It never fails. */
  close(): Promise<void>;
}

export interface CommandOptions {
  readonly stallSeconds: number;
  readonly idleSeconds: number;
  readonly signal?: AbortSignal;
}

interface Savepoints {
  readonly first: string;
  /** Takes the place of the one before. */
  readonly next: string;
  readonly undo: string;
  /** Some errors end the whole transaction all the same. */
  readonly mayFail?: boolean;
}

const SAVEPOINTS: Readonly<Partial<Record<DatabaseKind, Savepoints>>> = {
  postgres: { first: 'SAVEPOINT mr_row', next: 'RELEASE mr_row; SAVEPOINT mr_row', undo: 'ROLLBACK TO mr_row' },
  oracle: { first: 'SAVEPOINT mr_row', next: 'SAVEPOINT mr_row', undo: 'ROLLBACK TO SAVEPOINT mr_row' },
  mssql: {
    first: 'SAVE TRANSACTION mr_row',
    next: 'SAVE TRANSACTION mr_row',
    undo: 'ROLLBACK TRANSACTION mr_row',
    mayFail: true,
  },
};

/** Where a refusal may end the transaction, statements are kept to be run again: this many bytes, and this many in all. */
const MOST_KEPT_BYTES = 64 << 20;
const MOST_REPEATS = 100_000;
const BYTES_A_STATEMENT = 100;

export function openCommand(spec: CommandSpec, input: readonly FlowField[], options: CommandOptions): Command {
  return new RowCommand(spec, input, options);
}

class RowCommand implements Command {
  readonly fields: readonly FlowField[];
  readonly #spec: CommandSpec;
  readonly #options: CommandOptions;
  readonly #places: readonly number[];
  readonly #statementOf: (printed: readonly (string | null)[]) => Statement;
  readonly #savepoints: Savepoints | undefined;
  readonly #abort = (): void => void this.close();
  #connection: Promise<Connection> | undefined;
  #closed = false;
  #begun = false;
  #saved = false;
  /** The statements that the database took. Undefined once they are too many, or if they are never needed. */
  #kept: Statement[] | undefined;
  #keptBytes = 0;
  #repeats = 0;
  /** The refusal that ended the transaction, until what it took along has been done again. */
  #lost: Refused | undefined;

  constructor(spec: CommandSpec, input: readonly FlowField[], options: CommandOptions) {
    this.fields = input;
    this.#spec = spec;
    this.#options = options;
    this.#places = spec.columns.map((name) => placeIn(input, name));
    this.#statementOf = statementMaker(
      spec,
      this.#places.map((place) => input[place].type),
    );
    this.#savepoints = SAVEPOINTS[spec.database];
    if (!this.#savepoints || this.#savepoints.mayFail) this.#kept = [];
  }

  async run(buffer: RowBuffer): Promise<Stepped> {
    if (buffer.rows === 0) return { rows: 0, columns: buffer.columns };
    const connection = await this.#connect();
    const unfit = this.#spec.database === 'oracle' ? this.#unfitForOracle(connection, buffer) : undefined;
    const faults: StepFault[] = [];
    for (let row = 0; row < buffer.rows; row++) {
      this.#options.signal?.throwIfAborted();
      const fault = unfit?.get(row);
      if (fault) {
        faults.push(fault);
        continue;
      }
      const printed = this.#places.map((place) => printOne(buffer.columns[place], this.fields[place].type, row));
      const refused = await this.#attempt(connection, this.#statementOf(printed));
      if (refused) faults.push({ row, reason: `was refused by the database: ${refused.message}` });
    }
    return { rows: buffer.rows, columns: buffer.columns, faults };
  }

  async commit(): Promise<void> {
    if (!this.#connection) return;
    const connection = await this.#connect();
    await this.#begin(connection);
    await connection.commit();
    this.#begun = false;
    this.#kept &&= [];
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#options.signal?.removeEventListener('abort', this.#abort);
    const connection = await this.#connection?.catch(() => undefined);
    // Oracle's driver promises no rollback on closing. After an abort a statement may be under way, and is cut.
    if (this.#begun && !this.#options.signal?.aborted) await connection?.rollback();
    await connection?.close().catch(() => {});
  }

  #connect(): Promise<Connection> {
    const { stallSeconds, idleSeconds, signal } = this.#options;
    signal?.throwIfAborted();
    if (this.#closed) throw new Error('the command is closed');
    signal?.addEventListener('abort', this.#abort);
    this.#connection ??= DATABASES[this.#spec.database]
      .database()
      .then(({ database }) => database.connect(this.#spec.connection, { readOnly: false, stallSeconds, idleSeconds }));
    return this.#connection;
  }

  async #attempt(connection: Connection, statement: Statement): Promise<Refused | undefined> {
    await this.#begin(connection);
    if (this.#savepoints) await connection.run(this.#saved ? this.#savepoints.next : this.#savepoints.first);
    this.#saved = true;
    try {
      await this.#send(connection, statement);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      if (await this.#undo(connection)) return error;
      await connection.rollback();
      this.#begun = false;
      this.#lost = error;
      return error;
    }
    this.#keptBytes += statement.params.reduce(
      (sum, { length }) => sum + length,
      BYTES_A_STATEMENT + statement.text.length,
    );
    if (this.#keptBytes > MOST_KEPT_BYTES) this.#kept = undefined;
    this.#kept?.push(statement);
    return undefined;
  }

  #send(connection: Connection, { text, params }: Statement): Promise<number> {
    if (this.#spec.database !== 'oracle') return connection.run(text, params);
    return (connection as OracleConnection).runExactly(text, params);
  }

  /** False if the whole transaction has ended. */
  async #undo(connection: Connection): Promise<boolean> {
    if (!this.#savepoints) return false;
    try {
      await connection.run(this.#savepoints.undo);
      return true;
    } catch (error) {
      if (!this.#savepoints.mayFail || error instanceof TransientError || !(error instanceof RunError)) throw error;
      return false;
    }
  }

  /** Opens the transaction, if none is. After one was lost, it runs all statements that were taken again. */
  async #begin(connection: Connection): Promise<void> {
    if (this.#begun) return;
    const lost = this.#lost;
    this.#repeats += lost ? (this.#kept?.length ?? Infinity) : 0;
    if (this.#repeats > MOST_REPEATS) {
      throw new RunError(
        `a row that the database refused (${lost?.message}) ended the transaction of the SQL command, and too many rows came before it to run them again; filter such rows out before the command`,
      );
    }
    await connection.begin();
    this.#saved = false;
    try {
      for (const statement of lost ? (this.#kept ?? []) : []) await this.#send(connection, statement);
    } catch (error) {
      await connection.rollback();
      if (!(error instanceof Refused)) throw error;
      throw new RunError(`the SQL command had to run its earlier rows again, and one was refused: ${error.message}`);
    }
    this.#begun = true;
    this.#lost = undefined;
  }

  /** Oracle takes an empty value for NULL, and puts another character in place of one that its character set lacks. */
  #unfitForOracle(connection: Connection, { rows, columns }: RowBuffer): Map<number, StepFault> {
    const faults = new Map<number, StepFault>();
    for (const place of this.#places) {
      const { name, type } = this.fields[place];
      if (!['text', 'json', 'bytes'].includes(type.kind)) continue;
      const codePage = type.kind === 'bytes' ? undefined : (connection as OracleConnection).charset.codePage;
      fitToField(
        ColumnBuilder.over(columns[place], type),
        { name, type, codePage, nonEmpty: true },
        0,
        rows,
        (row, reason) =>
          faults.set(row, { row, column: name, value: printOne(columns[place], type, row, 1000) ?? undefined, reason }),
      );
    }
    return faults;
  }
}
