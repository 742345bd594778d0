import { typesOf } from '../batch.ts';
import { withoutEnd } from '../lexer.ts';
import { checkNames, checkUnchanged, isLedgerTable } from '../result-shape.ts';
import type {
  Described,
  ListedTable,
  Relation,
  Selection,
  Snapshot,
  SourceBatch,
  SourceColumn,
  SourceConnection,
  SourceDatabase,
  Statement,
} from '../source.ts';
import { selectedOf } from '../source.ts';
import { clausesOf, literal, quote, quoteTable } from '../sql.ts';
import { Decoder, isBinary } from './decoder.ts';
import { failure, KEEP_ALIVE, openSession, type Session } from './driver.ts';
import { describeColumns, findTable, listTables, type PostgresColumn } from './source-catalog.ts';
import { syntax } from './syntax.ts';
import { display } from './url.ts';
import { Wire, type WireColumn } from './wire.ts';

/** They end with the transaction, so a pooler hands them to nobody else. A slow target must not time a read out. */
const SETTINGS = Object.entries({
  client_encoding: 'UTF8',
  DateStyle: 'ISO, YMD',
  IntervalStyle: 'postgres',
  TimeZone: 'UTC',
  extra_float_digits: '3',
  bytea_output: 'hex',
  standard_conforming_strings: 'on',
  synchronize_seqscans: 'off',
  statement_timeout: '0',
  idle_in_transaction_session_timeout: '0',
})
  .map(([name, value]) => `SET LOCAL ${name} = '${value}'`)
  .join('; ');

/** Every source transaction shares the advisory lock with these two keys, by which it is known not to write. */
const READER = [0x6d696c6c, 0x72656164];

/**
 * Each transaction holds a lock on its virtual id from its first moment, and keeps that id once it is prepared. What a
 * backend is for is hidden from other logins, but the server's own have no user.
 */
const OPEN_TRANSACTIONS = `
  WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)
  SELECT DISTINCT extract(epoch FROM pg_postmaster_start_time())::bigint || '/' || l.virtualtransaction FROM locks l
  WHERE CASE WHEN l.pid IS NULL
    THEN l.transactionid IN (SELECT transaction FROM pg_prepared_xacts WHERE database = current_database())
    ELSE l.locktype = 'virtualxid' AND l.virtualxid = l.virtualtransaction AND NOT EXISTS (
      SELECT FROM pg_stat_activity a WHERE a.pid = l.pid AND (a.datname IS DISTINCT FROM current_database()
        OR a.usesysid IS NULL OR a.backend_type IN ('autovacuum worker', 'parallel worker', 'walsender'))) END
    AND l.virtualtransaction NOT IN (SELECT virtualtransaction FROM locks
      WHERE locktype = 'advisory' AND classid = ${READER[0]} AND objid = ${READER[1]} AND objsubid = 2)`;

const bareOf = (column: SourceColumn): string => (column as PostgresColumn).bare;
const shapeOf = ({ name, oid, modifier }: WireColumn): unknown => [name, oid, modifier];

export const source: SourceDatabase = {
  connect: async (url, { stallSeconds }) => new Reader(await openSession(url, stallSeconds)),
  display,
  fold: (word) => word.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
  marker: (number) => `$${number}`,
  textOf: (column, value) => `CAST(${bareOf(column) === 'money' ? `CAST(${value} AS numeric)` : value} AS text)`,
  fromText(column, marker) {
    const text = `CAST(${marker} AS text)`;
    return `CAST(${bareOf(column) === 'money' ? `CAST(${text} AS numeric)` : text} AS ${bareOf(column)})`;
  },
  bytesOf(column, value) {
    const bare = bareOf(column);
    // A text knows its length without being fetched, and xml is kept as one. Other types tell only their stored size.
    if (bare === 'xml') return `octet_length(CAST(${value} AS text))`;
    return `${['text', 'character varying', 'bpchar', 'bytea'].includes(bare) ? 'octet_length' : 'pg_column_size'}(${value})`;
  },
  random: 'random()',
  oneRowAfter: (skipped) => `LIMIT 1 OFFSET ${skipped}`,
};

function sqlOf(relation: Relation): string {
  return 'table' in relation ? `SELECT * FROM ${quoteTable(relation.table)}` : withoutEnd(relation.query.text, syntax);
}

function selectionSql({ relation, columns, where, order, tag, isPartial }: Selection): string {
  // The server's own printing of xml drops its declaration.
  const isXml = (column: SourceColumn): boolean => bareOf(column) === 'xml';
  if (where === undefined && tag === undefined && !isPartial && !columns.some(isXml)) return sqlOf(relation);
  const list = columns.map((column) => `r.${quote(column.field.name)}${isXml(column) ? '::text' : ''}`);
  if (tag !== undefined) list.push(`CAST(${tag} AS integer)`);
  const from = 'table' in relation ? quoteTable(relation.table) : `(${sqlOf(relation)})`;
  return `SELECT ${list.join(', ')} FROM ${from} r${clausesOf({ where, order })}`;
}

class Reader implements SourceConnection {
  readonly #session: Session;
  readonly #wire: Wire;
  readonly #select = (statement: Statement): Promise<(string | null)[][]> => this.#wire.select(statement);
  #busy = false;

  constructor(session: Session) {
    this.#session = session;
    this.#wire = new Wire(session);
  }

  async tables(): Promise<ListedTable[]> {
    return (await this.#reading(() => listTables(this.#select))).filter(({ table }) => !isLedgerTable(table));
  }

  describe(relation: Relation): Promise<Described | undefined> {
    return this.#reading(async () => {
      const facts = 'table' in relation ? await findTable(this.#select, relation.table) : undefined;
      if ('table' in relation && !facts) return undefined;
      const found = await this.#wire.describe(sqlOf(facts ? { table: facts.table } : relation));
      checkNames(found.map(({ name }) => (name === '?column?' && !facts ? '' : name)));
      const columns = await describeColumns(this.#select, found, facts?.required ?? []);
      if (!facts) return { columns, primaryKey: [], indexed: [] };
      const { table, primaryKey, indexed, bytes } = facts;
      return { table, columns, primaryKey, indexed, ...(bytes !== null && { bytes }) };
    });
  }

  select(statement: Statement): Promise<(string | null)[][]> {
    return this.#reading(() => this.#select(statement));
  }

  async *read(selection: Selection): AsyncGenerator<SourceBatch> {
    const columns = selection.columns as readonly PostgresColumn[];
    const types = typesOf(selection);
    try {
      await this.#begin(selection.snapshot);
      // Describing takes the locks that keep the columns as they are.
      checkUnchanged(
        columns.map((column) => shapeOf({ ...column, name: column.field.name })),
        selectedOf(selection, await this.#wire.describe(sqlOf(selection.relation)), ({ name }) => name).map(shapeOf),
      );
      const decoder = new Decoder(types, (index) => columns[index]?.bare === 'money');
      decoder.batch.follow(selection);
      const statement = { text: selectionSql(selection), params: selection.params };
      yield* this.#wire.stream(statement, types.map(isBinary), decoder);
    } catch (error) {
      throw failure(this.#session.url, error);
    } finally {
      await this.#end();
    }
  }

  async snapshot(): Promise<Snapshot> {
    try {
      await this.#begin();
      const [[token]] = await this.#select({ text: 'SELECT pg_export_snapshot()', params: [] });
      this.#busy = false;
      return { token: token as string, lasts: false };
    } catch (error) {
      throw failure(this.#session.url, error);
    }
  }

  openTransactions(): Promise<string[] | { readonly remedy: string }> {
    return this.#reading(async () => {
      const [[standby]] = await this.#select({ text: 'SELECT pg_is_in_recovery()', params: [] });
      if (standby === 't')
        return { remedy: 'a standby cannot see the open transactions of its primary; read from the primary' };
      return (await this.#select({ text: OPEN_TRANSACTIONS, params: [] })).map(([name]) => name as string);
    });
  }

  async close(): Promise<void> {
    if (this.#busy) await this.#session.cancel();
    if (this.#busy) this.#session.socket.destroy();
    await this.#session.close();
  }

  /** Once a read-only transaction has run a query, nothing in it can make it writable. */
  async #begin(snapshot?: string): Promise<void> {
    this.#busy = true;
    await this.#run(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
      ${snapshot === undefined ? '' : `SET TRANSACTION SNAPSHOT ${literal(snapshot)};`}
      ${SETTINGS}; ${KEEP_ALIVE}; SELECT pg_try_advisory_xact_lock_shared(${READER})`);
  }

  async #end(): Promise<void> {
    if (!this.#session.socket.destroyed) await this.#run('ROLLBACK').catch(() => {});
    this.#busy = false;
  }

  async #run(sql: string): Promise<void> {
    await this.#session.watchdog.watch(this.#session.client.query(sql));
  }

  async #reading<T>(work: () => Promise<T>): Promise<T> {
    try {
      await this.#begin();
      return await work();
    } catch (error) {
      throw failure(this.#session.url, error);
    } finally {
      await this.#end();
    }
  }
}
