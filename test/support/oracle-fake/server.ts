import { readFileSync } from 'node:fs';
import pg from 'pg';
import { queryPostgres } from '../postgres-database.ts';
import { OracleError, oracleError, swapCase, translate } from './translate.ts';

export interface Bound {
  readonly value: string | number | Buffer | null | undefined;
  /** It is declared as longer than a VARCHAR2, and is no LOB. */
  readonly long: boolean;
}
export type Binds = Readonly<Record<string, Bound>>;

export interface Column {
  readonly name: string;
  /** As it is declared: `NUMBER(9,4)`. */
  readonly type: string;
}

/** The rows of a query, as PostgreSQL's text. */
export interface Rows {
  readonly columns: readonly Column[];
  fetch(count: number): Promise<(string | null)[][]>;
}

/** The database behind a connection string, what has reached it, and how it misbehaves. */
export class FakeServer {
  readonly postgresUrl: string;
  readonly counts = { roundTrips: 0, lobReads: 0, bytesOut: 0, bytesIn: 0, largestFetch: 0 };
  readonly statements = new Set<string>();
  characterSet = 'AL32UTF8';
  /** What a read of a CLOB does where it would end inside a surrogate pair. Servers and modes differ. */
  splitPair: 'half' | 'mark' | 'error' = 'half';
  /** Is called before each round trip, with the statement or with `connect`, `commit` or `lob`. It may throw or wait. */
  before: ((what: string) => unknown) | undefined;
  /** The sessions that hold the snapshots, by SCN. */
  readonly snapshots: { client: pg.Client; id: string }[] = [];
  readonly #idle: pg.Client[] = [];
  readonly #domains = new Map<string, Promise<unknown>>();

  constructor(postgresUrl: string) {
    this.postgresUrl = postgresUrl;
  }

  /** Makes an empty PostgreSQL database fit for it. */
  async setUp(): Promise<void> {
    await queryPostgres(this.postgresUrl, readFileSync(new URL('schema.sql', import.meta.url), 'utf8'));
  }

  async client(): Promise<pg.Client> {
    const idle = this.#idle.pop();
    if (idle) return idle;
    const client = new pg.Client({
      connectionString: this.postgresUrl,
      options: '-c search_path=app,ora -c jit=off',
      types: { getTypeParser: () => String },
    });
    client.on('error', () => {});
    await client.connect();
    return client;
  }

  /** A new PostgreSQL session is slow to start, so one that has ended in order is used again. */
  async release(client: pg.Client): Promise<void> {
    await client.query('ROLLBACK; CLOSE ALL').then(() => this.#idle.push(client), String);
  }

  /** Ends the sessions that no connection has. */
  async stop(): Promise<void> {
    for (const client of [...this.#idle.splice(0), ...this.snapshots.map(({ client }) => client)]) await client.end();
  }

  async postgresSql(oracle: string): Promise<string> {
    const { sql, domains } = translate(oracle);
    for (const domain of domains) {
      // Another process may have made it.
      if (!this.#domains.has(domain)) this.#domains.set(domain, queryPostgres(this.postgresUrl, domain).catch(String));
      await this.#domains.get(domain);
    }
    return sql;
  }
}

const AUTONOMOUS = 'DECLARE PRAGMA AUTONOMOUS_TRANSACTION;';
const DDL = /^(CREATE|ALTER|DROP|TRUNCATE|COMMENT|GRANT)\b/;
const BY_OID: Readonly<Record<number, string>> = { 17: 'RAW', 700: 'BINARY_FLOAT', 701: 'BINARY_DOUBLE' };
const NUMERIC = [20, 21, 23, 1700];

/** Oracle's transactions on PostgreSQL's: one starts with the first write, a failed statement leaves it open, DDL commits it. */
export class FakeSession {
  readonly #server: FakeServer;
  readonly #client: pg.Client;
  #open = false;
  #closed = false;
  #cursors = 0;

  constructor(server: FakeServer, client: pg.Client) {
    this.#server = server;
    this.#client = client;
  }

  /** Runs a statement that is no query once for each set of parameters, and returns how many rows it changed. */
  async run(oracle: string, sets: readonly Binds[], timeoutMs = 0): Promise<number> {
    if (oracle.startsWith('ALTER SESSION')) return 0;
    if (oracle.startsWith(AUTONOMOUS)) return this.#block(oracle);
    const sql = await this.#server.postgresSql(oracle);
    if (DDL.test(oracle)) {
      await this.end('COMMIT');
      await this.#checkDdl(oracle, sql);
      await this.#send(`BEGIN; SET LOCAL lock_timeout = '5s'; ${sql}; COMMIT`, 'ROLLBACK');
      return 0;
    }
    if (!this.#open) await this.#send('BEGIN');
    this.#open = true;
    if (/^(SAVEPOINT|ROLLBACK TO|SET )/.test(oracle)) return this.#send(sql).then(() => 0);
    checkLongBinds(sql, sets[0]);
    const all = sets.map((binds) => fill(sql, binds)).join(';');
    const start = `SAVEPOINT fake; SET LOCAL lock_timeout = ${timeoutMs}`;
    const results = await this.#send(`${start}; ${all}; RELEASE fake`, 'ROLLBACK TO fake; RELEASE fake');
    return results.reduce((sum, { rowCount }) => sum + (rowCount ?? 0), 0);
  }

  async query(oracle: string, binds: Binds, how: 'whole' | 'cursor' | 'describe'): Promise<Rows> {
    const sql = fill(await this.#server.postgresSql(await this.#settings(oracle)), binds);
    const [{ fields, rows }] = await this.#read(how === 'whole' ? sql : `SELECT * FROM (${sql}) q LIMIT 0`);
    const columns = await this.#columns(fields);
    if (how !== 'cursor') return { columns, fetch: async (count) => rows.splice(0, count) };
    const name = `c${this.#cursors++}`;
    const snapshot = this.#server.snapshots[Number(/ AS OF SCN (\d+)/.exec(oracle)?.[1]) - 1];
    const asOf = snapshot ? `ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '${snapshot.id}'` : '';
    await this.#send(`BEGIN ${asOf}; DECLARE ${name} NO SCROLL CURSOR WITH HOLD FOR ${sql}; COMMIT`, 'ROLLBACK');
    return { columns, fetch: async (count) => (await this.#send(`FETCH ${count} FROM ${name}`))[0].rows };
  }

  async end(how: 'COMMIT' | 'ROLLBACK'): Promise<void> {
    const open = this.#open;
    this.#open = false;
    if (open) await this.#send(how);
  }

  async close(inOrder: boolean): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await (inOrder ? this.#server.release(this.#client) : this.#client.end().catch(() => {}));
  }

  /** Runs the statements of a PL/SQL block in a transaction of their own. */
  async #block(block: string): Promise<number> {
    const other = new FakeSession(this.#server, await this.#server.client());
    try {
      for (const [, pieces] of block.matchAll(/EXECUTE IMMEDIATE ((?:'(?:[^']|'')*'|[^';])+);/g)) {
        const literals = pieces.match(/'(?:[^']|'')*'/g) ?? [];
        if (literals.some((text) => Buffer.byteLength(text) > 32_767)) throw new OracleError(6550, 'literal too long');
        const statement = literals.map((text) => text.slice(1, -1).replaceAll("''", "'")).join('');
        this.#server.statements.add(statement);
        await other.run(statement, [{}]);
      }
    } catch (error) {
      if (!block.includes(`SQLCODE <> -${(error as OracleError).errorNum} `)) throw error;
    } finally {
      await other.close(true);
    }
    return 0;
  }

  /** Puts in what the fake knows and PostgreSQL does not. */
  async #settings(oracle: string): Promise<string> {
    if (oracle.includes('nls_database_parameters')) return `SELECT '${this.#server.characterSet}' FROM dual`;
    if (!/GET_SYSTEM_CHANGE_NUMBER|current_scn/.test(oracle)) return oracle;
    const client = await this.#server.client();
    await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
    const { id } = (await client.query('SELECT pg_export_snapshot() AS id')).rows[0];
    return `SELECT ${this.#server.snapshots.push({ client, id })} FROM dual`;
  }

  /** Refuses what Oracle does and PostgreSQL does not. */
  async #checkDdl(oracle: string, sql: string): Promise<void> {
    const dropped = /^DROP TABLE (.*)/.exec(sql)?.[1];
    if (dropped) {
      const temporary = `SELECT FROM pg_class WHERE oid = $$${dropped}$$::regclass AND relpersistence = 'u'`;
      const [{ rows }] = await this.#send(`SELECT 1 FROM ${dropped} WHERE EXISTS (${temporary}) LIMIT 1`);
      if (rows.length > 0) throw new OracleError(14452, 'attempt to drop a temporary table already in use');
    }
    if (/^ALTER TABLE .* MODIFY .*LOB\)$/.test(oracle)) throw new OracleError(22858, 'invalid alteration of datatype');
  }

  /** In Oracle a query keeps no lock. */
  async #read(sql: string): Promise<pg.QueryArrayResult[]> {
    if (!this.#open) return this.#send(sql);
    const undo = 'ROLLBACK TO fake; RELEASE fake';
    return (await this.#send(`SAVEPOINT fake; ${sql}; ${undo}`, undo)).slice(1);
  }

  async #columns(fields: readonly pg.FieldDef[]): Promise<Column[]> {
    const plain = fields.every(({ dataTypeID }) => [25, ...NUMERIC].includes(dataTypeID));
    const lookUps = fields.map(
      ({ tableID, columnID, dataTypeID }) => `(SELECT typname FROM pg_type WHERE oid = coalesce(
        (SELECT atttypid FROM pg_attribute WHERE attrelid = ${tableID} AND attnum = ${columnID}), ${dataTypeID}))`,
    );
    const bare = plain && fields.every(({ tableID }) => tableID === 0);
    const names: string[] = bare ? [] : (await this.#send(`SELECT ${lookUps.join(', ')}`))[0].rows[0];
    return fields.map(({ name, dataTypeID }, index) => {
      const known = /^[A-Z]|^[cb]lob$/.test(names[index] ?? '') ? names[index].toUpperCase() : undefined;
      if (!known && dataTypeID === 16) throw new OracleError(923, 'FROM keyword not found where expected');
      const type = known ?? (NUMERIC.includes(dataTypeID) ? 'NUMBER' : (BY_OID[dataTypeID] ?? 'VARCHAR2(4000)'));
      return { name: swapCase(name), type };
    });
  }

  async #send(text: string, undo?: string): Promise<pg.QueryArrayResult[]> {
    try {
      return [await this.#client.query({ text, rowMode: 'array' })].flat();
    } catch (error) {
      if (undo) await this.#client.query(undo).catch(() => {});
      throw oracleError(error);
    }
  }
}

/** A literal with no type is converted to what its place needs, as Oracle converts a parameter. Empty is NULL. */
function fill(sql: string, binds: Binds): string {
  return sql.replace(/\0(\w+)\0/g, (_, name) => {
    const value = binds[name]?.value ?? '';
    if (typeof value !== 'number' && value.length === 0) return 'NULL';
    return Buffer.isBuffer(value) ? `'\\x${value.toString('hex')}'` : `'${String(value).replaceAll("'", "''")}'`;
  });
}

/** A long parameter can only be a column's whole value, and no short one may follow it. */
function checkLongBinds(sql: string, binds: Binds): void {
  let afterLong = false;
  for (const { 1: name, index } of sql.matchAll(/\0(\w+)\0/g)) {
    const { long } = binds[name];
    if (long && !/(VALUES \(|, )$/.test(sql.slice(0, index)))
      throw new OracleError(1461, 'can bind a LONG value only for insert into a LONG column');
    if (afterLong && !long) throw new OracleError(24816, 'Expanded non LONG bind data supplied after actual LONG');
    afterLong ||= long;
  }
}
