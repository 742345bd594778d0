import { createHash } from 'node:crypto';
import type { Field } from '../../buffer/column.ts';
import { RunError, show } from '../../errors.ts';
import type { BulkLoad, BulkOptions, Connection, ConnectOptions, Lock, TableName } from '../database.ts';
import { MissingRight } from '../database.ts';
import { renameParameters } from '../lexer.ts';
import { quoteTable } from '../sql.ts';
import { Inserter, lackedBy } from './bulk.ts';
import { fold, texts } from './catalog.ts';
import { dialect, TEMPORARY } from './dialect.ts';
import { Session } from './driver.ts';
import { INVALID_NAME, NO_SUCH_TABLE, NOT_ALLOWED, numberOf, unless } from './errors.ts';
import { syntax } from './syntax.ts';
import { charsetOf } from './types.ts';

/**
 * DBMS_LOCK needs a grant, so a lock is rows that are inserted and never committed: a second insert of one waits.
 * A shared lock takes one of its key's slots, and any other takes them all.
 */
const SLOTS = 251;
export const LOCK_COLUMNS = 'lock_key VARCHAR2(32 BYTE), slot NUMBER(3), PRIMARY KEY (lock_key, slot)';

const SETTINGS = 'ALTER SESSION SET ISOLATION_LEVEL = READ COMMITTED';
/** ALTER TABLE would otherwise fail at once where another session has written. */
const PATIENCE = 'ALTER SESSION SET DDL_LOCK_TIMEOUT = 30';
const CHARSET = "SELECT value FROM nls_database_parameters WHERE parameter = 'NLS_CHARACTERSET'";
/** The definition of a temporary table outlasts a process that was killed. */
const LEFT_BEHIND = `SELECT object_name FROM user_objects
  WHERE object_type = 'TABLE' AND temporary = 'Y' AND INSTR(object_name, '${TEMPORARY}') = 1 AND created < SYSDATE - 7`;

export function locksIn(schema: string | undefined, prefix = 'millrace'): TableName {
  return { schema, name: fold(`${prefix}_locks`) };
}

export async function connect(
  url: string,
  { stallSeconds, readOnly, ledgerPrefix }: ConnectOptions,
): Promise<Connection> {
  const session = await Session.open(url, stallSeconds);
  try {
    await session.run(SETTINGS);
    await session.run(PATIENCE);
    const [[charset]] = await texts(session, CHARSET);
    return new OracleConnection(session, charsetOf(charset ?? ''), readOnly, ledgerPrefix);
  } catch (error) {
    await session.close();
    throw error;
  }
}

export class OracleConnection implements Connection {
  readonly session: Session;
  readonly charset: Pick<Field, 'codePage' | 'utf16'>;
  readonly readOnly: boolean;
  readonly #ledgerPrefix: string | undefined;
  /** The locks of the open transaction: the table of each, by its key. */
  #locks: Map<string, string> | undefined;
  #swept = false;

  constructor(session: Session, charset: OracleConnection['charset'], readOnly: boolean, ledgerPrefix?: string) {
    this.session = session;
    this.charset = charset;
    this.readOnly = readOnly;
    this.#ledgerPrefix = ledgerPrefix;
  }

  async run(sql: string, params: readonly string[] = []): Promise<number> {
    return this.session.run(...this.#statement(sql, params), !this.#locks).catch(withRemedy);
  }

  /** Oracle takes an empty value for NULL, and puts another character in place of one that its character set lacks. */
  parameterLimits({ name, type }: Field): Field | undefined {
    if (type.kind === 'bytes') return { name, type, nonEmpty: true };
    const isText = type.kind === 'text' || type.kind === 'json';
    return isText ? { name, type, nonEmpty: true, codePage: this.charset.codePage } : undefined;
  }

  async runExactly(sql: string, params: readonly string[]): Promise<number> {
    return this.session.run(this.#statement(sql, [])[0], params, !this.#locks);
  }

  async select<Row>(sql: string, params: readonly string[] = []): Promise<Row[]> {
    const { columns, rows } = await this.session.select(...this.#statement(sql, params)).catch(withRemedy);
    const names = columns.map(({ name }) => (name === fold(name) ? name.toLowerCase() : name));
    const entry = (value: unknown, index: number): [string, unknown] => [
      names[index],
      value !== null && columns[index].dbTypeName === 'NUMBER' ? Number(value) : value,
    ];
    return rows.map((row) => Object.fromEntries(row.map(entry)) as Row);
  }

  async begin(...locks: Lock[]): Promise<void> {
    this.#locks = new Map();
    for (const lock of locks) await this.lock(lock);
  }

  /** Holds the lock until the open transaction ends. */
  async lock({ key, shared, schema }: Lock): Promise<void> {
    const digest = createHash('sha256').update(key).digest('hex').slice(0, 32);
    if (!this.#locks || this.#locks.has(digest)) return;
    const locks = locksIn(schema, this.#ledgerPrefix);
    const table = quoteTable(locks);
    const slots = shared ? `${this.session.id % SLOTS} FROM dual` : `LEVEL - 1 FROM dual CONNECT BY LEVEL <= ${SLOTS}`;
    const sql = `INSERT INTO ${table} (lock_key, slot) SELECT $1, ${slots}`;
    if ((await this.run(sql, [digest]).catch(unless([NO_SUCH_TABLE]))) === undefined) {
      await this.run(dialect.createOwnTable(locks, LOCK_COLUMNS));
      await this.run(sql, [digest]);
    }
    this.#locks.set(digest, table);
  }

  async commit(): Promise<void> {
    for (const [digest, table] of this.#locks ?? [])
      await this.run(`DELETE FROM ${table} WHERE lock_key = $1`, [digest]);
    await this.session.commit();
    this.#locks = undefined;
  }

  async rollback(): Promise<void> {
    this.#locks = undefined;
    // A session that cannot roll back must not go on to commit the same rows.
    await this.session.rollback().catch(() => this.session.close());
  }

  async bulk(table: TableName, fields: readonly Field[], { staging }: BulkOptions = {}): Promise<BulkLoad> {
    if (staging && table.schema === undefined) await this.#sweep();
    const alone = !this.#locks;
    // The columns of a staging table are made without quotes.
    const named = staging ? fields.map((field) => ({ ...field, name: fold(field.name) })) : fields;
    const inserter = new Inserter(this.session, table, named, this.charset.codePage);
    let writing: Promise<void> = Promise.resolve();
    return {
      write: (bytes, rows) => {
        writing = inserter.write(bytes, rows).catch(withRemedy);
        return writing;
      },
      end: () => writing.then(() => (alone ? this.session.commit() : undefined)),
      abort: async () => {
        inserter.stop();
        await writing.catch(() => {});
        if (alone) await this.rollback();
      },
    };
  }

  close(): Promise<void> {
    return this.session.close();
  }

  /** One that a session still has rows in cannot be dropped. */
  async #sweep(): Promise<void> {
    if (this.#swept) return;
    this.#swept = true;
    for (const [name] of await texts(this.session, LEFT_BEHIND))
      await this.run(dialect.dropTable({ name: name ?? '' })).catch(() => {});
  }

  #statement(sql: string, params: readonly string[]): [string, readonly string[]] {
    const text = renameParameters(sql, syntax, ':p');
    const { codePage } = this.charset;
    if (codePage === undefined) return [text, params];
    // JSON that is stored whole can do without the characters that the database lacks.
    const escaped = (json: string): string =>
      json.replace(/[^\0-\x7f]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
    const sent = params.map((param) => (/^(\{"|\[\[)/.test(param) ? escaped(param) : param));
    const lacked = [text, ...sent].map((each) => lackedBy(codePage, each)).find(Boolean);
    if (!lacked) return [text, sent];
    throw new RunError(
      `the character set of ${this.session.name} lacks ${show(lacked)}, which is in the name of a file, flow or column, or in a row for the table of rejects`,
    );
  }
}

function withRemedy(error: Error): never {
  const number = numberOf(error) ?? 0;
  throw NOT_ALLOWED.includes(number) && number !== INVALID_NAME
    ? new MissingRight(error.message, { cause: error.cause })
    : error;
}
