import { readFileSync } from 'node:fs';
import { antlr4tsSQL, SQLDialect } from 'antlr4ts-sql';
import * as fc from 'fast-check';
import tedious from 'tedious';
import { describe, expect, it } from 'vitest';
import { describe as describeTable } from '../../../shared/databases/mssql/catalog.ts';
import { openSession } from '../../../shared/databases/mssql/driver.ts';
import { mapType } from '../../../shared/databases/mssql/types.ts';
import { afterFile } from '../../support/cleanup.ts';
import { encode, fieldOf, loadRows, open, ownServer, type Value } from './support.ts';

const { TYPES } = tedious;
const hexOf = (type: string, value: Value) =>
  encode([fieldOf(type)], [[value]])
    .bytes.subarray(1)
    .toString('hex');

describe('the encoder', () => {
  // Worked out from MS-TDS 2.2.5.5.1, with no encoder's help. Spaces part the fields.
  it.each([
    ['money', '19.99', '08 00000000 dc0c0300'],
    ['money', '-0.0001', '08 ffffffff ffffffff'],
    ['money', '429496.7296', '08 01000000 00000000'],
    ['decimal(38,10)', '2000000000', '11 01 0000d01309468e150100000000000000'],
    ['decimal(38,0)', `-${'9'.repeat(38)}`, '11 00 ffffffff3f228a097ac4865aa84c3b4b'],
    ['date', '9999-12-31', '03 dab937'],
    ['time(7)', '23:59:59.9999999', '05 ffbf692ac9'],
    ['datetime2(7)', '0001-01-02 00:00:00.1234567', '08 87d6120000 010000'],
    ['datetimeoffset(0)', '0001-01-02 05:00:00+05:30', '08 784a01 000000 4a01'],
    ['datetime', '1899-12-31 00:00:01.003', '08 ffffffff 2d010000'],
    ['smalldatetime', '2079-06-06 23:59:00', '04 ffff 9f05'],
    ['uniqueidentifier', '01020304-0506-0708-090a-0b0c0d0e0f10', '10 04030201 0605 0807 090a0b0c0d0e0f10'],
    ['varchar(9)', '€', '0100 80'],
    ['varchar(9) COLLATE Japanese_CI_AS', '日', '0200 93fa'],
    ['nvarchar(9)', '😀', '0400 3dd800de'],
    ['nvarchar(max)', '', 'feffffffffffffff 00000000'],
    ['nvarchar(max)', null, 'ffffffffffffffff'],
  ])('writes %s %s as the specification has it', (type, value, hex) => {
    expect(hexOf(type, value)).toBe(hex.replaceAll(' ', ''));
  });

  const moments = fc.date({ min: new Date('1753-01-01'), max: new Date('9999-12-30'), noInvalidDate: true });
  const iso = (length: number) => (date: Date) => date.toISOString().slice(0, length);
  // biome-ignore format: a table
  const AGREED: [string, object, fc.Arbitrary<unknown>, (value: never) => Value, object?][] = [
    ['bit', TYPES.Bit, fc.boolean(), String],
    ['tinyint', TYPES.TinyInt, fc.nat(255), String],
    ['smallint', TYPES.SmallInt, fc.integer({ min: -32_768, max: 32_767 }), String],
    ['int', TYPES.Int, fc.integer(), String],
    ['bigint', TYPES.BigInt, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), String],
    ['float', TYPES.Float, fc.integer().map((whole) => whole / 7), String],
    ['smallmoney', TYPES.SmallMoney, fc.integer({ min: -214_748, max: 214_748 }), String],
    ['decimal(38,0)', TYPES.Decimal, fc.integer(), String, { precision: 38, scale: 0 }],
    ['date', TYPES.Date, moments, iso(10)],
    ['datetime', TYPES.DateTime, moments, iso(23)],
    ['datetime2(3)', TYPES.DateTime2, moments, iso(23), { scale: 3 }],
    ['uniqueidentifier', TYPES.UniqueIdentifier, fc.uuid(), String],
    ['nvarchar(50)', TYPES.NVarChar, fc.string({ unit: 'binary' }), String, { length: 50 }],
    ['nvarchar(max)', TYPES.NVarChar, fc.string({ unit: 'binary' }), String, { length: 65_535 }],
    ['varbinary(max)', TYPES.VarBinary, fc.uint8Array().map((bytes) => Buffer.from(bytes)), (bytes) => bytes, { length: 65_535 }],
  ];

  it.each(AGREED.map((row) => [row[0], row] as const))(
    'agrees with tedious on %s',
    async (_, [sql, type, values, text, sizes]) => {
      const theirs = type as typeof TYPES.Int;
      const options = { useUTC: true } as never;
      for (const value of [null, ...(await fc.sample(values, { seed: 3, numRuns: 200 }))]) {
        const parameter = { ...sizes, value };
        const bytes = [
          theirs.generateParameterLength(parameter, options),
          ...theirs.generateParameterData(parameter, options),
        ];
        expect(hexOf(sql, value === null ? null : text(value as never))).toBe(Buffer.concat(bytes).toString('hex'));
      }
    },
  );
});

describe('what Millrace uses of tedious beyond its documented API', () => {
  it('is of the version that was read, and is there', async () => {
    expect(JSON.parse(readFileSync('node_modules/tedious/package.json', 'utf8')).version).toBe('19.2.2');
    const session = await openSession((await ownServer()).url, 60);
    afterFile(() => session.close());
    const { driver } = session;
    expect([driver.makeRequest.length, driver.messageIo.tlsNegotiationComplete, driver.socket?.readable]).toEqual([
      3,
      false,
      true,
    ]);
    const { columns } = await session.query("SELECT CAST(N'' AS nvarchar(1)) COLLATE Greek_CI_AS AS c0");
    expect([columns[0].flags, columns[0].collation?.toBuffer().toString('hex')]).toEqual([1, '0804d00000']);
  });
});

describe("the test server, under tedious's own bulk load", () => {
  it.each([
    [TYPES.Int, false, 5, undefined],
    [TYPES.Int, true, 5, 4816],
    [TYPES.BigInt, false, 5, 4816],
    [TYPES.Int, false, null, 515],
  ])('%#: takes only the type and nullability of the column', async (type, nullable, value, number) => {
    const server = await ownServer();
    const table = server.create('CREATE TABLE t (v int NOT NULL)');
    const { driver } = await openSession(server.url, 60);
    const error = await new Promise((resolve) => {
      const load = driver.newBulkLoad('t', resolve);
      load.addColumn('v', type, { nullable });
      driver.execBulkLoad(load, [[value]]);
    });
    driver.close();
    expect([(error as { number?: number })?.number, table.rows]).toEqual([number, number ? [] : [['5']]]);
  });
});

it("the catalogue's queries pass an independent parser", async () => {
  const server = await ownServer();
  server.create('CREATE TABLE t (v varchar(9), x xml)');
  const connection = await open(server.url);
  await connection.begin({ key: 'k', shared: false });
  await connection.run('CREATE TABLE "#t" (v int)');
  await describeTable(connection, { name: '#t' });
  const xml = (await describeTable(connection, { name: 't' }, { keepNulls: false })).columns?.[1];
  server.create('CREATE TABLE t (v varchar(9))');
  await loadRows(connection, 't', [['a']]);
  await connection.rollback();
  const grammar = new antlr4tsSQL(SQLDialect.TSQL);
  const faultsOf = (sql: string) => {
    const faults: string[] = [];
    const listener = { syntaxError: (...args: unknown[]) => faults.push(String(args[4]).slice(0, 100)) };
    grammar.getParseTree(grammar.getParser(grammar.getTokens(sql, [listener]), [listener]));
    return faults;
  };
  // The grammar has no INSERT BULK, and the first batch is the driver's own.
  const statements = new Set(server.requests.slice(1).flatMap(({ sql }) => (sql.startsWith('INSERT BULK') ? [] : sql)));
  expect(statements.size).toBeGreaterThan(12);
  for (const sql of [...statements, `SELECT ${xml?.cast?.('s.c0')}`]) expect.soft(faultsOf(sql), sql).toEqual([]);
  for (const type of ['geometry', 'geography', 'hierarchyid']) {
    const sql = mapType({ type, length: -1, precision: 0, scale: 0, collation: null, codePage: null }).cast?.('v');
    expect(sql).toContain(`N'\\x' THEN CAST(CONVERT(varbinary(max), STUFF(v, 1, 1, N'0'), 1) AS ${type})`);
    expect(faultsOf(`SELECT ${sql}`)).toEqual([]);
  }
  expect(faultsOf('SELECT 1 FROM WHERE')).not.toEqual([]);
});
