import { existsSync } from 'node:fs';
import { type ColumnType, TEXT, WIDTH } from '../../buffer/types.ts';
import { RunError } from '../../errors.ts';
import { settlesWithin } from '../../timeout.ts';
import { textRows, typesOf } from '../batch.ts';
import { Refused, type TableName } from '../database.ts';
import { withoutEnd } from '../lexer.ts';
import { checkNames, checkUnchanged, isLedgerTable } from '../result-shape.ts';
import type {
  Described,
  ListedTable,
  Relation,
  Selection,
  SourceBatch,
  SourceColumn,
  SourceConnection,
  SourceDatabase,
  Statement,
} from '../source.ts';
import { selectedOf } from '../source.ts';
import { clausesOf, quote, quoteTable } from '../sql.ts';
import { type Constraint, THIS_TABLE } from './catalog.ts';
import { connect, type DuckdbConnection } from './connection.ts';
import { Decoder } from './decoder.ts';
import { readable, sourceColumn, sqlOf } from './source-types.ts';
import { syntax } from './syntax.ts';

/** What a value of varying length is taken to weigh, since the catalogue tells only how many rows there are. */
const GUESSED_BYTES = 24;

const FIND = `
  SELECT schema_name, table_name, estimated_size FROM duckdb_tables() WHERE ${THIS_TABLE}`;
const FIND_VIEW = `
  SELECT schema_name, view_name AS table_name, NULL AS estimated_size FROM duckdb_views()
  WHERE ${THIS_TABLE.replace('table_name', 'view_name')}`;

interface Found {
  readonly schema_name: string;
  readonly table_name: string;
  readonly estimated_size: number | null;
}

export const source: SourceDatabase = {
  async connect(path) {
    if (!existsSync(path)) throw new RunError(`${path} does not exist`);
    const session = await connect(path, { readOnly: true });
    await session.run("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'");
    return new Reader(session);
  },
  display: (path) => path,
  fold: (word) => word,
  marker: (number) => `$${number}`,
  textOf: (_, value) => `CAST(${value} AS VARCHAR)`,
  fromText: (column, marker) => `CAST(CAST(${marker} AS VARCHAR) AS ${sqlOf(column)})`,
  bytesOf: (column, value) =>
    sqlOf(column) === 'BLOB' ? `octet_length(${value})` : `strlen(CAST(${value} AS VARCHAR))`,
  random: 'random()',
  oneRowAfter: (skipped) => `LIMIT 1 OFFSET ${skipped}`,
};

function fromOf(relation: Relation): string {
  return 'table' in relation ? quoteTable(relation.table) : `(${withoutEnd(relation.query.text, syntax)})`;
}

class Reader implements SourceConnection {
  readonly #session: DuckdbConnection;

  constructor(session: DuckdbConnection) {
    this.#session = session;
  }

  tables(): Promise<ListedTable[]> {
    return this.#reading(async () => {
      const found = await this.#session.select<Found & { parents: string[] }>(
        `SELECT schema_name, table_name, ARRAY(SELECT DISTINCT p.table_name FROM duckdb_constraints() c JOIN duckdb_tables() p
            ON p.schema_oid = c.schema_oid AND lower(p.table_name) = lower(c.referenced_table) WHERE c.table_oid = t.table_oid) AS parents
          FROM duckdb_tables() t WHERE database_name = current_database() ORDER BY 1, 2`,
      );
      return found
        .map(({ schema_name: schema, table_name: name, parents }) => ({
          table: { schema, name },
          inDefaultSchema: schema === 'main',
          parents: parents.map((parent) => ({ schema, name: parent })),
        }))
        .filter(({ table }) => !isLedgerTable(table));
    });
  }

  describe(relation: Relation): Promise<Described | undefined> {
    return this.#reading(async () =>
      'table' in relation
        ? this.#describeTable(relation.table)
        : { columns: await this.#columns(relation), primaryKey: [], indexed: [] },
    );
  }

  select({ text, params }: Statement): Promise<(string | null)[][]> {
    return this.#reading(async () => {
      const relation = { query: { text, params } };
      const width = (await this.#shape(relation)).length;
      return this.#texts(`SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ${fromOf(relation)}`, params, width);
    });
  }

  async *read(selection: Selection): AsyncGenerator<SourceBatch> {
    const { relation, columns, where, order, tag, params } = selection;
    const list = columns.map((column) => readable(column, `r.${quote(column.field.name)}`));
    if (tag !== undefined) list.push(`CAST(${tag} AS INTEGER)`);
    const sql = `SELECT ${list.join(', ')} FROM ${fromOf(relation)} r${clausesOf({ where, order })}`;
    const shapeOf = (column: SourceColumn): unknown => [column.field.name, sqlOf(column)];
    const end = await this.#begin();
    try {
      checkUnchanged(
        columns.map(shapeOf),
        selectedOf(selection, await this.#columns(relation), ({ field }) => field.name).map(shapeOf),
      );
      yield* this.#batches(sql, params, typesOf(selection), selection);
    } catch (error) {
      throw plain(error);
    } finally {
      await end();
    }
  }

  async snapshot(): Promise<string> {
    return 'DuckDB sessions cannot share a snapshot, but no other program can write the file while it is being read';
  }

  async openTransactions(): Promise<string[]> {
    return [...this.#session.instance.transactions];
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  async #describeTable({ schema = 'main', name }: TableName): Promise<Described | undefined> {
    const find = async (sql: string): Promise<Found | undefined> =>
      (await this.#session.select<Found>(sql, [schema, name]))[0];
    const found = (await find(FIND)) ?? (await find(FIND_VIEW));
    if (!found) return undefined;
    const table = { schema: found.schema_name, name: found.table_name };
    const columns = await this.#columns({ table }, found.estimated_size !== null);
    const constraints = await this.#session.select<Constraint>(
      `SELECT * FROM duckdb_constraints() WHERE ${THIS_TABLE} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')`,
      [schema, name],
    );
    const rowBytes = columns.reduce((sum, { field }) => sum + (WIDTH[field.type.kind] || GUESSED_BYTES), 0);
    return {
      table,
      columns,
      primaryKey: constraints.find((each) => each.constraint_type === 'PRIMARY KEY')?.constraint_column_names ?? [],
      indexed: [...new Set(constraints.map((each) => each.constraint_column_names[0]))],
      ...(found.estimated_size !== null && { bytes: found.estimated_size * rowBytes }),
    };
  }

  /** The name, type and nullability of each column. */
  #shape(relation: Relation): Promise<(string | null)[][]> {
    const sql = `SELECT column_name, column_type, "null" FROM (DESCRIBE ${fromOf(relation)})`;
    return this.#texts(sql, 'query' in relation ? relation.query.params : [], 3);
  }

  async #columns(relation: Relation, constrained = false): Promise<SourceColumn[]> {
    const shape = (await this.#shape(relation)) as string[][];
    checkNames(shape.map(([name]) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase())));
    return shape.map(([name, type, nullable]) => sourceColumn(name, type, constrained && nullable === 'NO'));
  }

  async #texts(sql: string, params: readonly string[], width: number): Promise<(string | null)[][]> {
    const rows: (string | null)[][] = [];
    const types = Array(width).fill(TEXT);
    for await (const batch of this.#batches(sql, params, types))
      for (const row of textRows(batch, types)) rows.push(row);
    return rows;
  }

  async *#batches(
    sql: string,
    params: readonly string[],
    types: readonly ColumnType[],
    selection?: Selection,
  ): AsyncGenerator<SourceBatch> {
    const decoder = new Decoder(types);
    if (selection) decoder.batch.follow(selection);
    const { batch } = decoder;
    const chunks = this.#session.stream(sql, params);
    try {
      for (;;) {
        const next = chunks.next();
        if (!(await settlesWithin(next, batch.patience))) yield batch.take();
        const { done, value } = await next;
        if (done) break;
        yield* decoder.read(value);
      }
      if (batch.rows > 0) yield batch.take();
    } finally {
      await this.#session.interrupt();
      await chunks.return(undefined);
    }
  }

  /** Returns what ends the transaction. */
  async #begin(): Promise<() => Promise<void>> {
    const done = await this.#session.instance.reading();
    const end = (): Promise<void> => this.#session.rollback().then(done);
    await this.#session.run('BEGIN TRANSACTION READ ONLY').catch((error) => end().then(() => Promise.reject(error)));
    return end;
  }

  async #reading<T>(work: () => Promise<T>): Promise<T> {
    const end = await this.#begin();
    try {
      return await work();
    } catch (error) {
      throw plain(error);
    } finally {
      await end();
    }
  }
}

/** A value that a query cannot compute is not a row that a target refused. */
function plain(error: unknown): unknown {
  return error instanceof Refused ? new RunError(error.message) : error;
}
