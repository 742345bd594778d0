import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { Refused } from '../../../shared/databases/database.ts';
import { describe as describeTable } from '../../../shared/databases/mssql/catalog.ts';
import { TransientError } from '../../../shared/errors.ts';
import { type ServerOptions, SqlError } from '../../support/tds/server.ts';
import { encode, fieldOf, loadRows, open, ownServer, startLoad } from './support.ts';

async function setUp(columns: string, options: ServerOptions = {}) {
  const server = await ownServer(options);
  return {
    server,
    table: server.create(`CREATE TABLE t (${columns})`),
    connection: await open(server.url),
  };
}

it('tells how many rows the server took', async () => {
  const { connection } = await setUp('id int');
  const field = (await describeTable(connection, { name: 't' })).columns?.map((column) => column.field) ?? [];
  const load = await connection.bulk({ name: 't' }, field, { fastLoad: { rowsPerBatch: 2 } });
  await load.write(Buffer.concat([1, 2, 3].map((id) => Buffer.of(0xd1, 4, id, 0, 0, 0))), 3);
  await load.end();
  expect(load.taken?.()).toBe(3);
});

describe('fast-load options', () => {
  const COLUMNS = "id int IDENTITY PRIMARY KEY, v varchar(9) DEFAULT 'none'";

  it('by default keep NULLs and identity values, check constraints, fire triggers and lock no table', async () => {
    const { server, table, connection } = await setUp(COLUMNS);
    table.triggers = 1;
    table.check = ([, v]) => v !== 'bad';
    await loadRows(connection, 't', [['42', null]]);
    expect(table.rows).toEqual([['42', null]]);
    expect(server.bulks[0].hints).toEqual(['CHECK_CONSTRAINTS', 'KEEP_NULLS', 'FIRE_TRIGGERS']);
    await expect(loadRows(connection, 't', [['43', 'bad']])).rejects.toThrow(Refused);
  });

  const OTHERWISE = {
    checkConstraints: false,
    keepNulls: false,
    keepIdentity: false,
    fireTriggers: false,
    tableLock: true,
  };

  it('can each be set otherwise', async () => {
    const { server, table, connection } = await setUp(`${COLUMNS} NOT NULL`);
    table.triggers = 1;
    table.check = () => false;
    await loadRows(connection, 't', [[null]], OTHERWISE);
    expect(table.rows).toEqual([['1', 'none']]);
    expect(server.bulks[0].hints).toEqual(['TABLOCK']);
    const [id, v] = (await describeTable(connection, { name: 't' }, OTHERWISE)).columns ?? [];
    expect(id.unwritable).toContain('`keepIdentity` is false');
    expect(v.cast?.('s.c0')).toBe("COALESCE(s.c0, ('none'))");
  });

  it('do not reach a staging table', async () => {
    const { server, connection } = await setUp('v int');
    const load = await connection.bulk({ schema: 'dbo', name: 't' }, [fieldOf('int')], {
      staging: true,
      fastLoad: { ...OTHERWISE, rowsPerBatch: 1 },
    });
    await load.write(encode([fieldOf('int')], [['1'], [null]]).bytes, 2);
    await load.end();
    expect(server.bulks).toMatchObject([{ count: 2, hints: ['KEEP_NULLS'] }]);
  });

  it('cut batches at the row, wherever buffers end, inside one transaction', async () => {
    const { server, table, connection } = await setUp('a int, b varchar(9), c nvarchar(max)');
    const rows = Array.from({ length: 14 }, (_, n) => [
      n % 4 ? `${n}` : null,
      [null, '', 'b'][n % 3],
      [null, '', 'c', 'é', ''][n % 5],
    ]);
    await connection.begin();
    const { load, fields } = await startLoad(connection, 't', { rowsPerBatch: 4 });
    for (const part of [rows.slice(0, 3), rows.slice(3, 12), rows.slice(12)])
      await load.write(encode(fields, part).bytes, part.length);
    await load.end();
    expect([server.bulks.map(({ count }) => count), table.rows]).toEqual([[4, 4, 4, 2], []]);
    await connection.commit();
    expect(table.rows).toEqual(rows);
  });

  it('never make the batches of a columnstore smaller than 102,400 rows', async () => {
    const { server, connection } = await setUp('v bit, INDEX c CLUSTERED COLUMNSTORE');
    const { load, fields } = await startLoad(connection, 't', { rowsPerBatch: 1000 });
    const { bytes } = encode(fields, Array(1000).fill(['1']));
    for (let buffer = 0; buffer < 110; buffer++) await load.write(bytes, 1000);
    await load.end();
    expect(server.bulks.map(({ count }) => count)).toEqual([102_400, 7600]);
  });
});

describe('a bulk load', () => {
  const MEGABYTE = [[Buffer.alloc(1 << 20, 1)]];

  it('of no rows sends nothing', async () => {
    const { server, connection } = await setUp('v int');
    await loadRows(connection, 't', []);
    expect(server.requests.filter(({ sql }) => sql.includes('INSERT BULK'))).toEqual([]);
  });

  it('takes names as text, and leaves out what the server computes', async () => {
    const { server, connection } = await setUp('v int');
    const table = server.create('CREATE TABLE "a]"" b" ("x] int); --" int, "$1" AS 1, "é" rowversion)');
    await loadRows(connection, 'a]" b', [['5']]);
    expect(table.rows).toEqual([['5', null, null]]);
  });

  it('refuses a column whose type has changed since its field was read', async () => {
    const { connection } = await setUp('v varchar(9) COLLATE Greek_CI_AS');
    for (const type of ['varchar(9)', 'nvarchar(9)', 'int'])
      await expect(connection.bulk({ name: 't' }, [fieldOf(type)])).rejects.toThrow('the rows were made for');
  });

  it('waits for the server, and does not keep the memory that it is given', async () => {
    let release = () => {};
    const held = new Promise<void>((resolve) => (release = resolve));
    const { table, connection } = await setUp('v varbinary(max)', { onPacket: () => held });
    const { load, fields } = await startLoad(connection, 't');
    const { bytes } = encode(fields, MEGABYTE);
    let written = 0;
    const writing = (async () => {
      for (; written < 48; written++) {
        const memory = Buffer.from(bytes);
        await load.write(memory, 1);
        memory.fill(0);
      }
    })();
    await Promise.race([writing, setTimeout(500)]);
    // The two ends of a loopback socket hold some megabytes.
    expect(written).toBeLessThan(24);
    release();
    await writing;
    await load.end();
    expect(table.rows.filter(([value]) => value === '01'.repeat(1 << 20))).toHaveLength(48);
  });

  it.each([
    [new SqlError(2627, 'Duplicate key.'), false, Refused],
    [new SqlError(2627, 'Duplicate key.'), true, Refused],
    [new SqlError(1205, 'Deadlock victim.', { rollsBack: true }), false, TransientError],
    [new SqlError(1205, 'Deadlock victim.', { rollsBack: true }), true, TransientError],
  ])('reports "%s" in its middle, and the session goes on; answered early: %s', async (error, answersEarly, kind) => {
    const { server, table, connection } = await setUp('v varbinary(max)', { answersEarly });
    server.options.onPacket = ({ count }) => (count === 1 ? Promise.reject(error) : undefined);
    await connection.begin();
    const { load, fields } = await startLoad(connection, 't');
    const { bytes } = encode(fields, MEGABYTE);
    const writing = async () => {
      for (let row = 0; row < 12; row++) await load.write(bytes, 1);
      await load.end();
    };
    await expect(writing()).rejects.toThrow(kind);
    await load.abort();
    await connection.rollback();
    server.options.onPacket = undefined;
    await loadRows(connection, 't', [[Buffer.of(7)]]);
    expect(table.rows).toEqual([['07']]);
  });

  it('reports a connection that drops in its middle', async () => {
    const { table, connection } = await setUp('v varbinary(max)', {
      onPacket: ({ count }, session) => void (count === 1 && session.drop()),
    });
    await expect(loadRows(connection, 't', Array(20).fill(MEGABYTE[0]))).rejects.toThrow(TransientError);
    expect(table.rows).toEqual([]);
  });

  it('can be given up between writes or during one, and leaves no rows', async () => {
    const { table, connection } = await setUp('v varbinary(max)');
    for (const during of [false, true]) {
      const { load, fields } = await startLoad(connection, 't');
      await load.write(encode(fields, MEGABYTE).bytes, 1);
      const writing = during && load.write(encode(fields, [[Buffer.alloc(20 << 20)]]).bytes, 1).catch(() => 'failed');
      await new Promise(setImmediate);
      await load.abort();
      expect(await writing).toBe(during && 'failed');
    }
    await loadRows(connection, 't', [[Buffer.of(7)]]);
    expect(table.rows).toEqual([['07']]);
  });
});
