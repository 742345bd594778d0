import { PassThrough } from 'node:stream';
import tedious, { type Request } from 'tedious';
import { type Field, viewOf } from '../../buffer/column.ts';
import { RunError } from '../../errors.ts';
import type { BulkLoad, Connection, TableName } from '../database.ts';
import type { FastLoad } from '../fast-load.ts';
import { quote, quoteAll, quoteTable } from '../sql.ts';
import { type CatalogColumn, columnsOf, isTemporary, traitsOf } from './columns.ts';
import type { Session } from './driver.ts';
import { mapType, type SqlType, spell, sqlTypeOf } from './types.ts';
import { endOfRow, wireTypeOf } from './wire.ts';

/** The fewest rows of a batch that SQL Server compresses straight into a columnstore. */
export const ROWGROUP = 102_400;
const BULK_LOAD_PACKET = 7;
const COLUMN_METADATA = 0x81;
const [NULLABLE, WRITABLE, IDENTITY] = [0x01, 0x04, 0x10];
const DONE = Buffer.of(0xfd, ...new Array(12).fill(0));
/** The driver holds on to what it is given, so it gets copies, a few of this size at a time. */
const PIECE = 256 << 10;

const bracket = (name: string): string => `[${name.replaceAll(']', ']]')}]`;

interface Sent {
  readonly column: Pick<CatalogColumn, 'name' | 'nullable' | 'identity'>;
  readonly type: SqlType;
  /** The five bytes that stand for the collation of a text. */
  readonly collation?: Buffer;
}

export async function startBulk(
  session: Session,
  connection: Connection,
  options: FastLoad,
  table: TableName,
  fields: readonly Field[],
): Promise<BulkLoad> {
  const sent = isTemporary(table)
    ? await ownColumns(session, table, fields)
    : await catalogColumns(session, await columnsOf(connection, table), table, fields);
  const { triggers, columnstore } = await traitsOf(connection, table);
  const { checkConstraints = true, keepNulls = true, fireTriggers = true, tableLock, rowsPerBatch } = options;
  const batchRows = Math.max(rowsPerBatch ?? Infinity, columnstore > 0 ? ROWGROUP : 1);
  const hints = [
    checkConstraints && 'CHECK_CONSTRAINTS',
    keepNulls && 'KEEP_NULLS',
    fireTriggers && triggers > 0 && 'FIRE_TRIGGERS',
    (tableLock || isTemporary(table)) && 'TABLOCK',
    rowsPerBatch !== undefined && `ROWS_PER_BATCH = ${batchRows}`,
  ].filter(Boolean);
  // An identity column that is named here keeps the values that it is sent.
  const columns = sent.map(({ column, type }) => `${bracket(column.name)} ${spell(type)}`);
  const target = [table.schema, table.name].flatMap((part) => (part === undefined ? [] : bracket(part))).join('.');
  const sql = `INSERT BULK ${target} (${columns.join(', ')})${hints.length > 0 ? ` WITH (${hints.join(', ')})` : ''}`;
  const widths = sent.map(({ type }) => wireTypeOf(type).width);
  const metadata = metadataOf(sent);
  const open = async (): Promise<Batch> => {
    await connection.run(sql);
    return startBatch(session, metadata);
  };
  return inBatches(open, widths, batchRows);
}

/** A temporary table was made from these very fields, and only the server's choices are left to learn. */
async function ownColumns(session: Session, table: TableName, fields: readonly Field[]): Promise<Sent[]> {
  const { columns } = await session.query(`SELECT TOP 0 ${quoteAll(fields)} FROM ${quoteTable(table)}`);
  return columns.map(({ flags, collation }, index) => ({
    column: { name: fields[index].name, nullable: (flags & NULLABLE) !== 0, identity: (flags & IDENTITY) !== 0 },
    type: sqlTypeOf(fields[index]),
    collation: collation?.toBuffer(),
  }));
}

async function catalogColumns(
  session: Session,
  found: readonly CatalogColumn[],
  table: TableName,
  fields: readonly Field[],
): Promise<Sent[]> {
  const sent = fields.map((field) => match(found, field, table));
  const collations = [...new Set(sent.flatMap(({ type }) => type.collation ?? []))];
  if (collations.length === 0) return sent;
  // The catalogue names a collation, and only the description of a result has its bytes.
  const samples = collations.map((name, index) => `CAST(N'' AS nvarchar(1)) COLLATE ${name} AS c${index}`);
  const { columns } = await session.query(`SELECT ${samples.join(', ')}`);
  return sent.map((one) => ({
    ...one,
    collation: columns[collations.indexOf(one.type.collation ?? '')]?.collation?.toBuffer(),
  }));
}

/** The rows are encoded from the field alone, so the column must still be of its type. */
function match(found: readonly CatalogColumn[], field: Field, table: TableName): Sent {
  const { name } = field;
  const column =
    found.find((column) => column.name === name) ??
    found.find((column) => column.name.toLowerCase() === name.toLowerCase());
  if (!column)
    throw new RunError(`${quoteTable(table)} has no column ${quote(name)}; if it was just altered, load again`);
  const held = mapType(column);
  const [type, encoded] = [sqlTypeOf(held.field), sqlTypeOf(field)];
  const formOf = (type: SqlType): string =>
    spell({ ...type, name: type.name.replace('numeric', 'decimal'), collation: undefined });
  const samePage = !/^(var)?char$/.test(type.name) || held.field.codePage === field.codePage;
  if (held.bulk && formOf(type) === formOf(encoded) && samePage) return { column, type };
  // Babelfish creates a column of seven digits of a second with six, and takes rows that have seven.
  const capped = field.wire === undefined && field.steps && encoded.sizes[0] === 7;
  if (capped && formOf(type) === formOf({ ...encoded, sizes: [6] })) return { column, type: encoded };
  throw new RunError(
    `the column ${quote(name)} of ${quoteTable(table)} is ${held.bulk ? spell(type) : column.type}, and the rows were made for ${spell(encoded)}; if it was just altered, load again`,
  );
}

/** The COLMETADATA token of MS-TDS 2.2.7.4. */
function metadataOf(sent: readonly Sent[]): Buffer {
  const columns = sent.map(({ column, type, collation }) => {
    const flags = WRITABLE | (column.nullable ? NULLABLE : 0) | (column.identity ? IDENTITY : 0);
    const head = [0, 0, 0, 0, flags, 0, ...wireTypeOf(type).info, ...(collation ?? []), column.name.length];
    return Buffer.concat([Buffer.from(head), Buffer.from(column.name, 'utf16le')]);
  });
  return Buffer.concat([Buffer.of(COLUMN_METADATA, sent.length & 0xff, sent.length >> 8), ...columns]);
}

/** Rows cut into batches. A batch starts with its first row, since a server refuses one that has none. */
function inBatches(open: () => Promise<Batch>, widths: readonly number[], batchRows: number): BulkLoad {
  let current: Promise<Batch> | undefined;
  let aborted = false;
  let taken = 0;
  return {
    taken: () => taken,
    async write(bytes, rows) {
      for (let [start, left] = [0, rows]; left > 0; ) {
        if (aborted) throw new RunError('the load was given up');
        current ??= open();
        const batch = await current;
        const count = Math.min(left, batchRows - batch.rows);
        let end = count === left ? bytes.length : start;
        const view = viewOf(bytes);
        for (let row = 0; count < left && row < count; row++) end = endOfRow(view, end, widths);
        await batch.write(bytes.subarray(start, end), count);
        if (batch.rows === batchRows) await this.end();
        [start, left] = [end, left - count];
      }
    },
    async end() {
      taken += (await (await current)?.end()) ?? 0;
      current = undefined;
    },
    async abort() {
      aborted = true;
      await current?.then((batch) => batch.abort()).catch(() => {});
    },
  };
}

/** One bulk load message. It goes through `makeRequest`, which tedious does not promise: see test/databases/mssql/driver.test.ts. */
function startBatch(session: Session, metadata: Buffer) {
  const pieces = new PassThrough({ objectMode: true, highWaterMark: 1 });
  let over = false;
  let wake: (() => void) | undefined;
  let request!: Request;
  /** Settles with the server's answer. */
  const answered = new Promise<void>((resolve, reject) => {
    request = new tedious.Request('', (error) => {
      over = true;
      // After an early answer the server reads on to the end of the message, and no other can start until then.
      if (!pieces.writableEnded) pieces.end(DONE);
      wake?.();
      if (error) reject(error);
      else resolve();
    });
  });
  answered.catch(() => {});
  // The driver's own count adds the rows that triggers changed, which come as `doneInProc`.
  let taken: number | undefined;
  request.on('done', (rows) => {
    taken = rows ?? taken;
  });
  pieces.on('drain', () => wake?.()).on('error', () => {});
  pieces.write(metadata);
  session.driver.makeRequest(request, BULK_LOAD_PACKET, pieces);

  return {
    rows: 0,

    async write(bytes: Uint8Array, rows: number): Promise<void> {
      this.rows += rows;
      for (let at = 0; at < bytes.length; at += PIECE) {
        if (over || pieces.writableEnded) {
          await session.watch(answered);
          throw new RunError(`${session.name} ended a bulk load before its last row`);
        }
        if (pieces.write(Buffer.from(bytes.subarray(at, at + PIECE)))) continue;
        await session.watch(new Promise<void>((resolve) => (wake = resolve)));
      }
    },

    /** Returns how many rows the server took. */
    async end(): Promise<number> {
      if (!pieces.writableEnded) pieces.end(DONE);
      await session.watch(answered);
      return taken ?? this.rows;
    },

    async abort(): Promise<void> {
      if (over) return;
      request.cancel();
      // A server that is waiting for a lock reads no further, and a session that is gone has rolled back.
      const timer = setTimeout(() => session.close(), 5000);
      await answered.catch(() => {});
      clearTimeout(timer);
    },
  };
}

type Batch = ReturnType<typeof startBatch>;
