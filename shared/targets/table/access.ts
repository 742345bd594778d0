import { sameType, typeName } from '../../buffer/types.ts';
import type { Connection, Database, Lock, LooseText, Table, TableColumn, TableName } from '../../databases/database.ts';
import { parseTableName, quote, quoteTable } from '../../databases/sql.ts';
import { codeOf, TransientError } from '../../errors.ts';
import type { TargetRow } from '../../ledger/files.ts';
import { Ledger } from '../../ledger/ledger.ts';
import type { Pipeline } from '../../pipeline/model.ts';
import type { DatabaseTarget } from '../../pipeline/settings.ts';
import type { Plan } from '../../run/model.ts';
import { Stale } from '../target.ts';

/** A server that refuses the very first connection is more often misnamed than restarting. */
const FIRST_PATIENCE_SECONDS = 2;

/** A target table, with its ledger and the sessions that reach them. */
export class TableAccess {
  readonly database: Database;
  readonly options: DatabaseTarget;
  readonly pipeline: Pipeline;
  /** The table's place among the pipeline's targets. */
  readonly index: number;
  readonly name: string;
  readonly #readOnly: boolean;
  readonly #sessions = new Map<number, Promise<Connection>>();
  readonly #drops: string[] = [];
  #reached = false;
  #found: Table | undefined;
  #ledger: Ledger | undefined;

  constructor(database: Database, options: DatabaseTarget, pipeline: Pipeline, readOnly: boolean) {
    this.database = database;
    this.options = options;
    this.pipeline = pipeline;
    this.index = pipeline.targets.indexOf(options);
    this.name = `${options.table} in ${database.display(options.connection)}`;
    this.#readOnly = readOnly;
  }

  session(index = 0): Promise<Connection> {
    const session = this.#sessions.get(index) ?? this.#connect();
    this.#sessions.set(index, session);
    return session;
  }

  /** Uses a session that no transaction of the run can hold up. */
  async aside(work: (session: Connection) => Promise<void>): Promise<void> {
    const session = await this.#connect();
    await work(session).finally(() => session.close());
  }

  /** The lock under which the table is written. Only appends that change no column and delete no row share it. */
  async lock(table: Table, shared: boolean): Promise<Lock> {
    return { key: quoteTable(table).toLowerCase(), shared, schema: (await this.ledger()).tables.schema };
  }

  /** The name of a temporary table. */
  temporary(name: string): TableName {
    return this.database.dialect.temporary(`${this.options.ledgerPrefix ?? 'millrace'}_${name}`);
  }

  /** Notes statements that drop temporary tables of the first session. */
  dropLater(statements: readonly string[]): void {
    this.#drops.push(...statements);
  }

  /** Is called once the first session's transaction has ended. A session that is gone has taken its rows with it. */
  async dropTemporary(): Promise<void> {
    const session = this.#sessions.get(0);
    for (const statement of this.#drops.splice(0)) await session?.then((open) => open.run(statement)).catch(() => {});
  }

  async looseText(table: Table): Promise<Map<string, LooseText>> {
    return (await this.database.looseText?.(await this.session(), table)) ?? new Map();
  }

  async close(): Promise<void> {
    const sessions = [...this.#sessions.values()];
    this.#sessions.clear();
    await Promise.allSettled(sessions.map(async (session) => (await session).close()));
  }

  /** The table as it is now. A table that is named exactly as written wins over one with the folded name. */
  async describe(): Promise<Table> {
    const session = await this.session();
    const { folded, written } = parseTableName(this.options.table, this.database.dialect.fold);
    const { fastLoad } = this.options;
    const exact =
      this.#found || quoteTable(folded) === quoteTable(written)
        ? undefined
        : await this.database.describe(session, written, fastLoad);
    this.#found = exact?.columns ? exact : await this.database.describe(session, this.#found ?? folded, fastLoad);
    return this.#found;
  }

  /** The table as it was last seen. */
  async known(): Promise<Table> {
    return this.#found ?? this.describe();
  }

  async ledger(): Promise<Ledger> {
    const table = await this.known();
    this.#ledger ??= new Ledger(this.database, this.options, this.pipeline, table);
    return this.#ledger;
  }

  /** What the ledger knows of the table, if there is a ledger. */
  async targetRow(): Promise<TargetRow | undefined> {
    const [session, ledger, table] = [await this.session(), await this.ledger(), await this.known()];
    return table.columns && (await ledger.exists(session)) ? ledger.files.find(session, table) : undefined;
  }

  async #connect(): Promise<Connection> {
    try {
      const session = await this.database.connect(this.options.connection, {
        readOnly: this.#readOnly,
        idleSeconds: this.pipeline.leaseSeconds,
        stallSeconds: this.pipeline.stallSeconds,
        ledgerPrefix: this.options.ledgerPrefix,
      });
      this.#reached = true;
      return session;
    } catch (error) {
      if (error instanceof TransientError && !this.#reached && codeOf(error.cause)?.startsWith('E'))
        error.patienceSeconds = FIRST_PATIENCE_SECONDS;
      throw error;
    }
  }
}

/** A column that the rows go to, and what must be done to the table first. */
export interface Destination extends TableColumn {
  readonly change?: 'add' | 'widen';
}

/** For each of the plan's columns, the table's. It throws `Stale` if the table is not as the plan expects. */
export function destinationsOf(table: Table, { shape }: Plan): Destination[] {
  const existing = new Map(table.columns?.map((column) => [column.field.name, column]));
  return shape.schema.columns.map(({ field }): Destination => {
    const column = existing.get(field.name);
    const change = shape.changes.find(({ name }) => name === field.name);
    const fresh = { field: { ...field, wire: undefined }, hasDefault: false, bulk: true };
    if (!column && (!table.columns || (change && !change.from))) return { ...fresh, change: 'add' };
    if (
      column &&
      sameType(column.field.type, field.type) &&
      (column.field.maxLength ?? Infinity) >= (field.maxLength ?? Infinity)
    )
      return column;
    if (column && change?.from && typeName(change.from) === typeName(column.field.type))
      return { ...fresh, change: 'widen' };
    throw new Stale(`the column ${quote(field.name)} of ${quoteTable(table)} changed during the run`);
  });
}
