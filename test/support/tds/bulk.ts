import { Reader, Short } from './reader.ts';
import { type Column, FULL_NAME, itemsOf, parseColumn, type Row, type Table } from './tables.ts';
import { SqlError } from './tokens.ts';
import { isVarying, showValue, typeInfo } from './types.ts';

const INSERT_BULK = new RegExp(String.raw`^insert bulk (${FULL_NAME})\s*\((.*?)\)(?: WITH \(([^()]*)\))?$`, 'is');
const HINT = /^(CHECK_CONSTRAINTS|FIRE_TRIGGERS|KEEP_NULLS|TABLOCK|ROWS_PER_BATCH = [1-9]\d*)$/;
const TOKEN = { metadata: 0x81, row: 0xd1, done: 0xfd };

/** One INSERT BULK statement, and the decoding of its rows. It refuses what SQL Server is known to refuse. */
export class Bulk {
  readonly table: Table;
  readonly hints: readonly string[];
  readonly columns: readonly Column[];
  count = 0;
  readonly #places: readonly number[];
  #parts: Buffer[] = [];
  #held = 0;
  #needed = 1;
  #state: 'start' | 'rows' | 'done' = 'start';

  constructor(table: Table, declared: readonly Column[], hints: readonly string[]) {
    this.table = table;
    this.hints = hints;
    const unknown = hints.find((hint) => !HINT.test(hint));
    if (unknown) throw new SqlError(102, `Incorrect syntax near '${unknown}'.`);
    this.columns = declared.map((one, index) => {
      const column = table.columns.find(({ name }) => name.toLowerCase() === one.name.toLowerCase());
      if (!column) throw new SqlError(207, `Invalid column name '${one.name}'.`);
      if (column.computed) throw new SqlError(271, `The column "${one.name}" cannot be modified.`);
      // Only for single-byte text does the collation change what the bytes mean.
      const collation = column.type.startsWith('n') ? column.collation : one.collation;
      if (!typeInfo({ ...one, collation }).equals(typeInfo(column))) throw wrongType(index);
      return column;
    });
    this.#places = table.columns.map((column) => this.columns.indexOf(column));
  }

  /** Undefined if the statement is something else. */
  static parse(sql: string, find: (name: string) => Table | undefined): Bulk | undefined {
    const [, name, columns, hints = ''] = INSERT_BULK.exec(sql) ?? [];
    if (!name) return undefined;
    const table = find(name);
    if (!table) throw new SqlError(208, `Invalid object name '${name}'.`);
    return new Bulk(table, itemsOf(columns).map(parseColumn), itemsOf(hints));
  }

  /** Takes the next bytes of the message, and hands on the rows that they complete. */
  take(data: Buffer, last: boolean, onRow: (row: Row) => void): void {
    this.#parts.push(data);
    this.#held += data.length;
    if (this.#held >= this.#needed) {
      const reader = new Reader(Buffer.concat(this.#parts));
      let start = 0;
      try {
        for (; ; start = reader.at) this.#token(reader, onRow);
      } catch (error) {
        if (!(error instanceof Short)) throw error;
        this.#parts = [reader.bytes.subarray(start)];
        this.#held = reader.bytes.length - start;
        this.#needed = error.needed - start;
      }
    }
    if (last && (this.#state !== 'done' || this.#held > 0 || this.count === 0)) throw broken();
  }

  #token(reader: Reader, onRow: (row: Row) => void): void {
    const token = reader.whole(1);
    if (this.#state === 'start' && token === TOKEN.metadata) {
      if (reader.whole(2) !== this.columns.length) throw broken();
      for (const [index, column] of this.columns.entries()) {
        reader.take(4);
        const nullable = (reader.whole(2) & 1) === 1;
        const expected = typeInfo(column);
        const sent = Buffer.from(reader.take(expected.length));
        // A decimal may come in fewer bytes than 17.
        if (column.precision > 0 && [5, 9, 13].includes(sent[1])) sent[1] = 17;
        if (nullable !== column.nullable || !sent.equals(expected)) throw wrongType(index);
        reader.name();
      }
      this.#state = 'rows';
    } else if (this.#state === 'rows' && token === TOKEN.row) {
      const values = this.columns.map((column) => reader.value(column));
      onRow(this.#row(values));
      this.count++;
    } else if (this.#state === 'rows' && token === TOKEN.done) {
      reader.take(12);
      this.#state = 'done';
    } else {
      throw broken();
    }
  }

  #row(values: readonly (Buffer | null)[]): Row {
    const { table, hints } = this;
    const row = table.columns.map((column, index) => {
      const place = this.#places[index];
      const bytes = place < 0 ? null : values[place];
      if (bytes) return show(column, bytes, place);
      if (place < 0 && column.identity) return String(table.rows.length + this.count + 1);
      if (column.fallback && (place < 0 || !hints.includes('KEEP_NULLS'))) return column.fallback;
      if (column.nullable) return null;
      throw new SqlError(
        515,
        `Cannot insert the value NULL into column '${column.name}', table '${table.name}'; column does not allow nulls. INSERT fails.`,
      );
    });
    if (table.check && hints.includes('CHECK_CONSTRAINTS') && !table.check(row))
      throw new SqlError(547, 'The INSERT statement conflicted with the CHECK constraint "checked".');
    return row;
  }
}

function show(column: Column, bytes: Buffer, place: number): string {
  const fits =
    isVarying(column) || column.precision > 0
      ? column.length < 0 || bytes.length <= column.length
      : bytes.length === column.length;
  if (!fits) throw new SqlError(4815, `Received an invalid column length from the bcp client for colid ${place + 1}.`);
  try {
    return showValue(column, bytes);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new SqlError(8023, `The incoming TDS stream has an invalid value for colid ${place + 1}.`);
  }
}

const wrongType = (index: number): SqlError =>
  new SqlError(4816, `Invalid column type from bcp client for colid ${index + 1}.`);
const broken = (): SqlError =>
  new SqlError(4804, 'While reading current row from host, a premature end-of-message was encountered.', {
    severity: 17,
  });
