import { BufferBuilder } from '../../../shared/buffer/builder.ts';
import type { Field } from '../../../shared/buffer/column.ts';
import { fitToField } from '../../../shared/buffer/fit.ts';
import { Cells, QUOTED } from '../../../shared/buffer/text/cells.ts';
import { ColumnReader } from '../../../shared/buffer/text/column-reader.ts';
import { emptyProfile, observe } from '../../../shared/buffer/text/profile.ts';
import type { Connection, ConnectOptions } from '../../../shared/databases/database.ts';
import type { FastLoad } from '../../../shared/databases/fast-load.ts';
import { describe } from '../../../shared/databases/mssql/catalog.ts';
import { connect } from '../../../shared/databases/mssql/connection.ts';
import { createEncoder } from '../../../shared/databases/mssql/encoder.ts';
import { mapType } from '../../../shared/databases/mssql/types.ts';
import { encodeBlock } from '../../../shared/engine/encoders.ts';
import { afterFile } from '../../support/cleanup.ts';
import { type ServerOptions, startServer } from '../../support/tds/server.ts';
import { COLLATIONS, parseType } from '../../support/tds/types.ts';

export type Value = string | Buffer | null;

/** A test server that lasts until the test file ends. */
export async function ownServer(options: ServerOptions = {}) {
  const server = await startServer(options);
  afterFile(server.stop);
  return server;
}

export async function open(url: string, options: Partial<ConnectOptions> = {}) {
  const connection = await connect(url, { readOnly: false, idleSeconds: 60, stallSeconds: 60, ...options });
  afterFile(() => connection.close());
  return connection;
}

/** The field of an existing column of this T-SQL type. */
export function fieldOf(sql: string): Field {
  const type = parseType(sql);
  return {
    name: 'v',
    ...mapType({ ...type, codePage: type.collation ? COLLATIONS[type.collation].codePage : null }).field,
  };
}

/** Reads texts as the fields' types, holds them against the fields, and encodes them if none is refused. */
export function encode(fields: readonly Field[], rows: readonly (readonly Value[])[]) {
  const buffer = new BufferBuilder(fields);
  const refused: string[] = [];
  const refuse = (_row: number, reason: string) => void refused.push(reason);
  let rounded = 0;
  buffer.rows = rows.length;
  for (const [index, field] of fields.entries()) {
    const column = buffer.columns[index];
    const cells = new Cells();
    for (const [row, { [index]: value }] of rows.entries()) {
      column.open(row, row + 1);
      if (value === null) {
        column.setNull(row);
      } else if (column.width === 0) {
        column.setBytes(row, Buffer.from(value));
      } else {
        cells.reset(Buffer.from(`${value}        `), 1);
        [cells.rows, cells.starts[0], cells.ends[0], cells.kinds[0]] = [1, 0, value.length, QUOTED];
        const profile = emptyProfile();
        observe(profile, cells, 0);
        new ColumnReader(profile, { decimalMark: '.' }, field.type, true).read(cells, 0, column, row, refuse);
      }
    }
    rounded += fitToField(column, field, 0, rows.length, refuse);
  }
  if (refused.length > 0) return { bytes: Buffer.alloc(0), refused, rounded };
  const encoder = createEncoder({ name: 'mssql', fields });
  // The memory that an encoder is given holds old bytes.
  const { memory, length } = encodeBlock(encoder, buffer, new Uint8Array(encoder.bound(buffer) + 8).fill(0xaa));
  return { bytes: Buffer.from(memory.buffer, 0, length), refused, rounded };
}

/** Starts a bulk load of a table's writable columns. */
export async function startLoad(connection: Connection, name: string, fastLoad?: FastLoad) {
  const table = await describe(connection, { name }, fastLoad);
  const fields = (table.columns ?? []).filter(({ unwritable }) => !unwritable).map(({ field }) => field);
  const load = await connection.bulk(table, fields, { fastLoad });
  return { load, fields };
}

export async function loadRows(
  connection: Connection,
  name: string,
  rows: readonly (readonly Value[])[],
  fastLoad?: FastLoad,
) {
  const { load, fields } = await startLoad(connection, name, fastLoad);
  const { bytes, refused, rounded } = encode(fields, rows);
  if (refused.length > 0) throw new Error(refused[0]);
  await load.write(bytes, rows.length);
  await load.end();
  return rounded;
}
