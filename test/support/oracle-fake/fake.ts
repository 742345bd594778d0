// A stand-in for an Oracle server. The real oracledb runs above it: its checks of binds, its conversions, its fetch
// sizes and its LOBs. Only the step that sends one message and reads the answer is replaced, and PostgreSQL runs the SQL.
import { createRequire } from 'node:module';
import { type Binds, type Column, FakeServer, FakeSession, type Rows } from './server.ts';
import { OracleError } from './translate.ts';

// biome-ignore lint/suspicious/noExplicitAny: the driver's inner objects have no declarations
type Inner = any;

const require = createRequire(import.meta.url);
require('oracledb');
require('oracledb/lib/thin');
const impl = require('oracledb/lib/impl');
const types = require('oracledb/lib/types.js');
const { TNS_LOB_OP_READ, TNS_LOB_OP_WRITE } = require('oracledb/lib/thin/protocol/constants.js');
const StatementCache = require('oracledb/lib/thin/statementCache.js');

const LOBS = [types.DB_TYPE_CLOB, types.DB_TYPE_NCLOB, types.DB_TYPE_BLOB];
const servers = new Map<string, FakeServer>();

/** Serves a PostgreSQL database in this process, under the connection string that it returns. Nothing listens there. */
export function serveFake(postgresUrl: string): { server: FakeServer; url: string } {
  const [server, service] = [new FakeServer(postgresUrl), new URL(postgresUrl).pathname.slice(1)];
  servers.set(service, server);
  return { server, url: `oracle://app:tiger@127.0.0.1:1/${service}` };
}

const Thin = impl.ConnectionImpl;
impl.ConnectionImpl = class extends Thin {
  async connect(params: Inner): Promise<void> {
    const server = servers.get(/\bdb_\w+/.exec(params.connectString)?.[0] ?? '');
    if (!server) return super.connect(params);
    await server.before?.('connect');
    const wire = new Wire(server, new FakeSession(server, await server.client()));
    Object.assign(this, {
      statementCache: new StatementCache(params.stmtCacheSize),
      _partialDbObjectTypes: [],
      _tempLobsToClose: [],
      _protocol: { _processMessage: (message: Inner) => wire.answer(message), breakMessage() {} },
      nscon: { connected: true, disconnect: () => wire.cut(), ntAdapter: { stream: { destroy: () => wire.cut() } } },
    });
  }
};

/** One connection's messages. */
class Wire {
  readonly #server: FakeServer;
  readonly #session: FakeSession;
  readonly #results = new WeakMap<object, Rows>();
  readonly #waits = new Set<(error: Error) => void>();

  constructor(server: FakeServer, session: FakeSession) {
    this.#server = server;
    this.#session = session;
  }

  cut(): void {
    for (const reject of this.#waits) reject(new Error('NJS-500: connection to Oracle Database was closed or broken'));
    void this.#session.close(false);
  }

  answer(message: Inner): Promise<void> {
    this.#server.counts.roundTrips++;
    return new Promise((resolve, reject) => {
      this.#waits.add(reject);
      this.#handle(message)
        .then(resolve, reject)
        .finally(() => this.#waits.delete(reject));
    });
  }

  async #handle(message: Inner): Promise<void> {
    const kind = message.constructor.name.replace('Message', '').replace('Op', '').toLowerCase();
    await this.#server.before?.(kind === 'execute' ? message.statement.sql : kind);
    if (kind === 'execute') await this.#execute(message);
    else if (kind === 'fetch') await this.#fetch(message, message.options.fetchArraySize);
    else if (kind === 'lob') this.#lob(message);
    else if (kind === 'logoff') await this.#session.close(true);
    else await this.#session.end(kind === 'commit' ? 'COMMIT' : 'ROLLBACK');
  }

  async #execute(message: Inner): Promise<void> {
    const { statement, options, parseOnly } = message;
    // The second message for a query with LOBs only says how to fetch them.
    if (statement.requiresDefine) return;
    this.#server.statements.add(statement.sql);
    const sets = Array.from({ length: message.numExecs }, (_, row) => (parseOnly ? {} : this.#binds(statement, row)));
    if (!statement.isQuery) {
      const { callTimeout } = message.connection._protocol;
      try {
        statement.rowCount = await this.#session.run(statement.sql, sets, callTimeout);
      } catch (error) {
        if (options.autoCommit) await this.#session.end('ROLLBACK');
        throw callTimeout && (error as OracleError).errorNum === 54
          ? new Error('NJS-123: call timeout exceeded')
          : error;
      }
      if (options.autoCommit) await this.#session.end('COMMIT');
      return;
    }
    const how = parseOnly ? 'describe' : options.resultSet ? 'cursor' : 'whole';
    const rows = await this.#session.query(statement.sql, sets[0], how);
    this.#results.set(statement, rows);
    statement.queryVars = rows.columns
      .map(metadataOf)
      .map((info) => ({ fetchInfo: info, type: info.dbType, values: [] }));
    statement.numQueryVars = rows.columns.length;
    message.resultSet.metaData = statement.queryVars.map(({ fetchInfo }: Inner) => fetchInfo);
    message.resultSetsToSetup.push(message.resultSet);
    await message.postProcess();
    if (!parseOnly && !statement.noPrefetch && options.prefetchRows > 0)
      await this.#fetch(message, options.prefetchRows);
  }

  #binds(statement: Inner, row: number): Binds {
    const binds = statement.bindInfoList.map(({ bindName, bindVar }: Inner) => {
      const bound = bindVar.values[row];
      const value = bound instanceof impl.LobImpl ? bound.content : bound;
      this.#server.counts.bytesIn += typeof value === 'number' ? 8 : Buffer.byteLength(value ?? '');
      const limit = bindVar.type === types.DB_TYPE_RAW ? 2000 : 4000;
      return [bindName, { value, long: !LOBS.includes(bindVar.type) && bindVar.maxSize > limit }];
    });
    return Object.fromEntries(binds);
  }

  async #fetch({ statement, connection }: Inner, count: number): Promise<void> {
    const rows = (await this.#results.get(statement)?.fetch(count)) ?? [];
    const { counts } = this.#server;
    const before = counts.bytesOut;
    for (const row of rows) {
      for (const [index, { type, values }] of statement.queryVars.entries()) {
        const text = row[index];
        const value = text === null ? null : fetched(text, type, connection);
        if (typeof value === 'string' || Buffer.isBuffer(value)) counts.bytesOut += Buffer.byteLength(value);
        values[statement.bufferRowCount] = value;
      }
      statement.bufferRowCount++;
    }
    counts.largestFetch = Math.max(counts.largestFetch, counts.bytesOut - before);
    statement.moreRowsToFetch = rows.length === count;
  }

  #lob(message: Inner): void {
    const { operation, sourceLobImpl: lob, sourceOffset, amount } = message;
    if (operation === TNS_LOB_OP_WRITE) lob.content = message.data;
    if (operation !== TNS_LOB_OP_READ) return;
    const { counts, splitPair } = this.#server;
    counts.lobReads++;
    let piece = lob.content.slice(sourceOffset - 1, sourceOffset - 1 + amount);
    if (typeof piece === 'string' && !piece.isWellFormed()) {
      if (splitPair === 'error')
        throw new OracleError(22831, 'Offset or offset+amount does not land on character boundary');
      if (splitPair === 'mark') piece = piece.toWellFormed();
    }
    counts.bytesOut += Buffer.byteLength(piece);
    message.data = piece;
  }
}

/** What `processColumnInfo` makes of a column. */
function metadataOf({ name, type }: Column): Inner {
  const bare = type.replace(/\([^)]*\)/g, '');
  const [first, second] = (type.match(/(?<=[(,])-?\d+/g) ?? []).map(Number);
  const named = bare === 'FLOAT' ? 'NUMBER' : bare;
  const dbType = Object.values<Inner>(types).find((each) => each?.columnTypeName === named);
  const info = { name, dbType, nullable: true };
  if (named === 'NUMBER')
    return { ...info, precision: first ?? 0, scale: bare === 'FLOAT' || !first ? -127 : (second ?? 0) };
  if (bare.startsWith('TIMESTAMP')) return { ...info, precision: first };
  return /CHAR|^RAW/.test(bare) ? { ...info, byteSize: first } : info;
}

/** What `processColumnData` makes of a value: a date loses digits, and an empty text that is no locator is NULL. */
function fetched(text: string, type: Inner, connection: Inner): unknown {
  const binary = [types.DB_TYPE_RAW, types.DB_TYPE_LONG_RAW, types.DB_TYPE_BLOB].includes(type);
  const content = binary ? Buffer.from(text.slice(2), 'hex') : text;
  if (LOBS.includes(type)) {
    const lob = new impl.LobImpl();
    lob.init(connection, Buffer.alloc(40), type, content.length, 8132);
    return Object.assign(lob, { content });
  }
  if (type === types.DB_TYPE_NUMBER)
    return text
      .replace(/(\.\d*?)0+$/, '$1')
      .replace(/\.$/, '')
      .replace(/^(-?)0\./, '$1.');
  if (type === types.DB_TYPE_BINARY_FLOAT) return Math.fround(Number(text));
  if (type === types.DB_TYPE_BINARY_DOUBLE) return Number(text);
  if (type === types.DB_TYPE_BOOLEAN) return text === 't';
  if (/^(DATE|TIMESTAMP)/.test(type.columnTypeName)) return new Date(text);
  return content.length === 0 ? null : content;
}
