import type { Connection, Database, Table } from '../databases/database.ts';
import { parseTableName, quote, quoteTable } from '../databases/sql.ts';
import { inTransaction, makeSchema } from '../databases/transaction.ts';
import { RunError, TransientError } from '../errors.ts';
import type { DatabaseTarget } from '../pipeline/settings.ts';
import { LEDGER_FORMAT, newerFormat } from './entry.ts';
import { FileBook } from './files.ts';
import type { LedgerOwner } from './runs.ts';
import { RunBook } from './runs.ts';
import { LedgerTables } from './tables.ts';
import { TaskBook } from './tasks.ts';

export function ledgerTablesOf(
  database: Database,
  { ledgerSchema, ledgerPrefix }: DatabaseTarget,
  tableSchema: string,
): LedgerTables {
  const named = ledgerSchema && parseTableName(ledgerSchema, database.dialect.fold).folded.name;
  return new LedgerTables(database, named ?? database.ledger.schema ?? tableSchema, ledgerPrefix);
}

/** The ledger of one table, in that table's database. */
export class Ledger {
  readonly tables: LedgerTables;
  readonly runs: RunBook;
  readonly files: FileBook;
  readonly tasks: TaskBook;
  readonly #database: Database;
  #exists = false;

  constructor(database: Database, options: DatabaseTarget, owner: LedgerOwner, table: Table) {
    this.#database = database;
    this.tables = ledgerTablesOf(database, options, table.schema);
    this.runs = new RunBook(this.tables, database, quoteTable(table), owner);
    this.files = new FileBook(this.tables, database, owner.name);
    this.tasks = new TaskBook(this.tables, database);
  }

  async exists(session: Connection): Promise<boolean> {
    if (this.#exists || !(await this.#database.ledger.exists(session, this.tables.named('format'))))
      return this.#exists;
    const [row] = await session.select<{ version: number }>(`SELECT version FROM ${this.tables.format}`);
    // Where DDL commits by itself, the ledger may be half made.
    if (!row) return false;
    if (row.version !== LEDGER_FORMAT)
      throw newerFormat(`the ledger in the schema ${quote(this.tables.schema)}`, row.version);
    this.#exists = true;
    return true;
  }

  async create(session: Connection): Promise<void> {
    if (await this.exists(session)) return;
    const { schema } = this.tables;
    try {
      await makeSchema(this.#database, session, await this.#database.describe(session, this.tables.named('format')));
      await inTransaction(session, { key: `ledger ${schema}`, shared: false, schema }, async () => {
        if (await this.exists(session)) return;
        for (const statement of this.tables.createSql()) await session.run(statement);
      });
      this.#exists = true;
    } catch (error) {
      if (error instanceof TransientError || !(error instanceof RunError)) throw error;
      const remedy =
        'set `ledgerSchema` to a schema that this login may create in, or have a DBA run what `millrace ledger-ddl` prints';
      throw new RunError(`cannot create the ledger in the schema ${quote(schema)} (${error.message}); ${remedy}`);
    }
  }
}
