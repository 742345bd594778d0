import type { ColumnBuilder } from '../../buffer/builder.ts';
import { RunError } from '../../errors.ts';
import { Batch, typesOf } from '../batch.ts';
import { withoutEnd } from '../lexer.ts';
import {
  BATCH_BYTES,
  BATCH_WAIT_MS,
  MAX_VALUE_BYTES,
  type Relation,
  type Selection,
  type SourceBatch,
  VALUE_TOO_LARGE,
} from '../source.ts';
import { clausesOf, quote, quoteTable } from '../sql.ts';
import type { Locator, Session, Value } from './driver.ts';
import { unless } from './errors.ts';
import { formOf, type OracleColumn } from './source-types.ts';
import { appendText, NOT_UNICODE, store } from './store.ts';
import { syntax } from './syntax.ts';

/** The bytes of one fetch, if every value in it were as long as it can be. */
const FETCH_BYTES = 32 << 20;
const FIRST_FETCH_ROWS = 16;
/** However slow a source is, its round trips stay few. */
const LEAST_FETCH_ROWS = 64;
const MOST_FETCH_ROWS = 8192;
/** LOBs up to this length come with their rows. The LOB columns of a row share it, down to the least. */
const INLINE_LENGTH = 64 << 10;
const LEAST_INLINE_LENGTH = 8 << 10;
const PIECE_LENGTH = 2 << 20;
/** A LONG cannot be measured before it is fetched. */
const LONG_BYTES = 512 << 10;
/** What a value costs as an object, beside its content. */
const VALUE_BYTES = 64;
const SPLITS_A_CHARACTER = 22831;

/** Where a column is in a fetched row. A LOB takes three places: its length, itself if short, its locator if not. */
interface Slot {
  readonly at: number;
  readonly large: boolean;
}

/** A relation as it follows FROM. */
export function fromOf(relation: Relation, snapshot?: string): string {
  if ('query' in relation) return `(${withoutEnd(relation.query.text, syntax)}) r`;
  return `${quoteTable(relation.table)}${snapshot === undefined ? '' : ` AS OF SCN ${BigInt(snapshot)}`} r`;
}

export async function* read(session: Session, selection: Selection): AsyncGenerator<SourceBatch> {
  const { sql, slots, locators, mostRows } = layOut(selection);
  const cursor = await session.cursor(sql, selection.params, locators, mostRows);
  try {
    const batch = new Batch(typesOf(selection), selection);
    for (let wanted = Math.min(FIRST_FETCH_ROWS, mostRows); ; ) {
      const started = performance.now();
      const rows = await cursor.fetch(wanted);
      const slow = performance.now() - started > 2 * BATCH_WAIT_MS;
      for (const row of rows) {
        const waits = locators.size > 0 && slots.some(({ at, large }) => large && row[at + 2] !== null);
        // A unit of a CLOB is up to three bytes.
        if (waits && batch.rows > 0 && 3 * lengthOf(row, slots) > BATCH_BYTES) yield batch.take();
        storeRow(batch, row, slots);
        if (waits) await storeLarge(session, batch, row, slots);
        batch.rows++;
        if (batch.full) yield batch.take();
      }
      // A fetch cannot be cut short, so no rows are kept waiting for the next.
      if (batch.rows > 0) yield batch.take();
      if (rows.length < wanted) return;
      wanted = Math.min(mostRows, Math.max(LEAST_FETCH_ROWS, slow ? wanted >> 1 : wanted * 2));
    }
  } finally {
    await cursor.close();
  }
}

function layOut({ relation, columns, where, order, tag, snapshot, firstRows }: Selection) {
  const lobs = columns.filter((column) => formOf(column).large).length;
  const inline = Math.max(LEAST_INLINE_LENGTH, Math.floor(INLINE_LENGTH / Math.max(1, lobs)));
  const list: string[] = [];
  const locators = new Set<string>();
  let rowBytes = 0;
  const slots = columns.map((column): Slot => {
    const { select, large = false } = formOf(column);
    const name = `r.${quote(column.field.name)}`;
    const value = select?.(name) ?? name;
    const at = list.length;
    if (large) {
      const length = `DBMS_LOB.GETLENGTH(${value})`;
      list.push(length, `CASE WHEN ${length} <= ${inline} THEN ${value} END`);
      list.push(`CASE WHEN ${length} > ${inline} THEN ${value} END`);
      locators.add(`V${at + 2}`);
    } else {
      list.push(value);
    }
    const long = (column as OracleColumn).oracleType.startsWith('LONG');
    rowBytes += VALUE_BYTES + (long ? LONG_BYTES : 2 * (large ? inline : (column.field.maxLength ?? 0)));
    return { at, large };
  });
  if (tag !== undefined) slots.push({ at: list.push(tag) - 1, large: false });
  const hint = firstRows === undefined ? '' : `/*+ FIRST_ROWS(${firstRows}) */ `;
  const values = list.map((value, index) => `${value} AS v${index}`).join(', ');
  return {
    sql: `SELECT ${hint}${values} FROM ${fromOf(relation, snapshot)}${clausesOf({ where, order })}`,
    slots,
    locators,
    mostRows: Math.max(1, Math.min(MOST_FETCH_ROWS, Math.floor(FETCH_BYTES / rowBytes))),
  };
}

function lengthOf(row: readonly Value[], slots: readonly Slot[]): number {
  return slots.reduce((sum, { at, large }) => sum + (large ? Number(row[at]) : 0), 0);
}

/** Writes the batch's next row, without the values that came as locators. */
function storeRow(batch: Batch, values: readonly Value[], slots: readonly Slot[]): void {
  const row = batch.rows;
  batch.open();
  for (let index = 0; index < slots.length; index++) {
    const column = batch.columns[index];
    const { at, large } = slots[index];
    const value = large ? values[at + 1] : values[at];
    if (values[at] === null) {
      column.setNull(row);
    } else if (value === null) {
      // The driver gives NULL for an empty LOB, which its length tells apart.
      column.offsets[row + 1] = column.offsets[row];
    } else {
      const reason = store(column, row, value);
      if (reason) batch.refuse(index, reason, String(value).trim().slice(0, 1000).toWellFormed());
      const bytes = column.width > 0 ? 0 : column.offsets[row + 1] - column.offsets[row];
      // Only a LONG gets this far.
      if (bytes > MAX_VALUE_BYTES) batch.refuse(index, VALUE_TOO_LARGE);
      batch.bytes += bytes;
    }
  }
}

/** Reads the locators of the batch's next row. */
async function storeLarge(session: Session, batch: Batch, values: Value[], slots: readonly Slot[]): Promise<void> {
  for (const [index, { at, large }] of slots.entries()) {
    const locator = large ? (values[at + 2] as Locator | null) : null;
    if (!locator) continue;
    const column = batch.columns[index];
    const reason = await readLarge(session, locator, Number(values[at]), column, batch.rows);
    // This frees it on the server, if it is a temporary one.
    locator.on('error', () => {}).destroy();
    batch.bytes += column.offsets[batch.rows + 1] - column.offsets[batch.rows];
    if (reason) batch.refuse(index, reason);
  }
}

/** Reads a LOB piece by piece into the last row of a column. Returns why not, if it cannot be held. */
async function readLarge(
  session: Session,
  locator: Locator,
  length: number,
  column: ColumnBuilder,
  row: number,
): Promise<string | undefined> {
  if (length > MAX_VALUE_BYTES) return VALUE_TOO_LARGE;
  const start = column.offsets[row];
  if (column.type.kind === 'bytes') column.reserve(start + length);
  for (let done = 0; done < length; ) {
    const amount = Math.min(PIECE_LENGTH, length - done);
    let piece = await session.piece(locator, done, amount).catch(unless([SPLITS_A_CHARACTER]));
    if (piece === undefined) piece = await session.piece(locator, done, amount - 1);
    if (!piece?.length || done + piece.length > length)
      throw new RunError(`${session.name} sent a large value of another length than the ${length} that it announced`);
    if (typeof piece === 'string') {
      // A piece may end in half a pair, or in the mark that a conversion left for it. The next piece starts there.
      if (done + piece.length < length && /[\ud800-\udbff\ufffd]/.test(piece.slice(-1)) && piece.length > 1)
        piece = piece.slice(0, -1);
      if (!piece.isWellFormed()) return NOT_UNICODE;
      const bytes = column.offsets[row + 1] - start + Buffer.byteLength(piece);
      if (bytes + (length - done - piece.length) > MAX_VALUE_BYTES) return VALUE_TOO_LARGE;
      // Growing doubles the memory, so room is made once, for the rest as if it were like this piece and a little more.
      if (done === 0)
        column.reserve(start + Math.min(MAX_VALUE_BYTES, Math.ceil((1.05 * length * bytes) / piece.length)));
      appendText(column, row, piece);
    } else {
      column.data.set(piece, start + done);
      column.offsets[row + 1] += piece.length;
    }
    done += piece.length;
  }
  return undefined;
}
