import * as fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import type { Connection } from '../../../shared/databases/database.ts';
import { columnSql, hold, holdKey } from '../../../shared/databases/mssql/types.ts';
import { decimalText } from '../../buffer/support.ts';
import type { TestServer } from '../../support/tds/server.ts';
import { encode, fieldOf, loadRows, open, ownServer, type Value } from './support.ts';

const UTF8 = 'COLLATE Latin1_General_100_CI_AS_SC_UTF8';
const long = (...lengths: number[]) => lengths.map((length) => 'x'.repeat(length));

/** Each is written as SQL Server shows it. */
const EXACT: Record<string, string[]> = {
  bit: ['0', '1'],
  tinyint: ['0', '255'],
  smallint: ['-32768', '32767'],
  int: ['-2147483648', '2147483647'],
  bigint: ['1234567890123456789', '-9223372036854775808', '9223372036854775807'],
  real: ['1.5', '-0.25'],
  float: ['0.1', '-1.5'],
  'decimal(21,2)': ['12345678901234567.89', '-0.01', '0.00'],
  'decimal(38,0)': ['9'.repeat(38), `-${'9'.repeat(38)}`, '-4294967296', '-18446744073709551616'],
  'decimal(38,10)': ['2000000000.0000000000'],
  'numeric(9,4)': ['3.0000', '0.0625'],
  money: ['19.9900', '-922337203685477.5808', '922337203685477.5807', '-0.0001'],
  smallmoney: ['-214748.3648', '214748.3647'],
  date: ['0001-01-01', '9999-12-31'],
  'time(0)': ['00:00:00', '23:59:59'],
  'time(4)': ['23:59:59.9999'],
  'time(7)': ['23:59:59.9999999'],
  'datetime2(3)': ['2031-03-04 23:59:59.999', '2031-03-09 02:30:00.000'],
  'datetime2(7)': ['2031-03-04 05:06:07.1234567', '0001-01-01 00:00:00.0000000', '9999-12-31 23:59:59.9999999'],
  'datetimeoffset(0)': ['2031-07-01 09:00:00 +05:30', '2031-07-01 01:00:00 +14:00', '2031-12-31 23:00:00 -08:00'],
  datetime: ['1753-01-01 00:00:00.000', '2031-03-04 05:06:07.003', '9999-12-31 23:59:59.997'],
  smalldatetime: ['1900-01-01 00:00:00', '2079-06-06 23:59:00'],
  uniqueidentifier: ['01020304-0506-0708-090a-0b0c0d0e0f10'],
  'nvarchar(10)': ['6" nail', 'Ελλάδα', '', '😀'.repeat(5)],
  'nchar(2)': ['é日'],
  'nvarchar(max)': ['', ...long(3999, 4001, 8000, 8001, 70_003), 'é日😀'.repeat(20_000)],
  'char(3)': ['€é™'],
  'varchar(8000)': ['', ...long(8000)],
  'varchar(max)': ['', 'œ', ...long(8001, 70_003)],
  'varchar(6) COLLATE Greek_CI_AS': ['Ελλάδα'],
  'varchar(5) COLLATE Japanese_CI_AS': ['日本a', 'ｱ'],
  [`varchar(9) ${UTF8}`]: ['é日😀'],
  'binary(2)': ['00ff'],
  'varbinary(3)': ['', '00', 'ff00ff'],
  'varbinary(max)': ['', 'ab'.repeat(70_003)],
};
const given = (type: string, text: string): Value => (type.includes('binary') ? Buffer.from(text, 'hex') : text);

let server: TestServer;
let connection: Connection;
beforeAll(async () => {
  server = await ownServer();
  connection = await open(server.url);
});

async function roundTrip(type: string, values: readonly Value[]) {
  const table = server.create(`CREATE TABLE t (v ${type}, after int)`);
  const rounded = await loadRows(
    connection,
    't',
    values.map((value) => [value, '7']),
  );
  expect(table.rows.every((row) => row[1] === '7')).toBe(true);
  return { stored: table.rows.map((row) => row[0]), rounded };
}

describe('values that arrive unchanged', () => {
  it.each(Object.keys(EXACT))('%s', async (type) => {
    const values = EXACT[type].map((text) => given(type, text));
    expect(await roundTrip(type, [null, ...values, null])).toEqual({
      stored: [null, ...EXACT[type], null],
      rounded: 0,
    });
    expect((await roundTrip(`${type} NOT NULL`, values)).stored).toEqual(EXACT[type]);
  });

  it('every cent from 0.01 to 1000.00 as money', async () => {
    const cents = Array.from({ length: 100_000 }, (_, index) => decimalText(BigInt(index + 1), 2));
    expect((await roundTrip('money', cents)).stored.join()).toBe(cents.map((cent) => `${cent}00`).join());
  });

  it('any decimal and any text', async () => {
    const most = 10n ** 38n - 1n;
    const decimals = (await fc.sample(fc.bigInt(-most, most), { seed: 1, numRuns: 500 })).map((value) =>
      decimalText(value, 9),
    );
    expect((await roundTrip('decimal(38,9)', decimals)).stored).toEqual(decimals);
    const texts = await fc.sample(fc.string({ unit: 'binary' }), { seed: 2, numRuns: 500 });
    expect((await roundTrip('nvarchar(100)', texts)).stored).toEqual(texts);
    expect((await roundTrip(`varchar(max) ${UTF8}`, texts)).stored).toEqual(texts);
  });

  it('a value of more than 50 MB', async () => {
    const text = 'é日😀 and so on'.repeat(2_800_000);
    expect(Buffer.byteLength(text)).toBeGreaterThan(50 << 20);
    const { stored } = await roundTrip('nvarchar(max)', ['a', text, 'b']);
    expect([stored[0], stored[1] === text, stored[2]]).toEqual(['a', true, 'b']);
  });

  it('keeps the instant where the type cannot hold the offset', async () => {
    const { stored } = await roundTrip('datetimeoffset(0)', ['2031-07-01 09:00:00+15:00']);
    expect(stored).toEqual(['2031-06-30 18:00:00 +00:00']);
  });
});

describe('fractions of a second', () => {
  // The first five are the table in Microsoft's page on datetime.
  it.each([
    ['datetime', '2024-01-01 23:59:59.999', '2024-01-02 00:00:00.000', 1],
    ['datetime', '2024-01-01 23:59:59.998', '2024-01-01 23:59:59.997', 1],
    ['datetime', '2024-01-01 23:59:59.995', '2024-01-01 23:59:59.997', 1],
    ['datetime', '2024-01-01 23:59:59.994', '2024-01-01 23:59:59.993', 1],
    ['datetime', '2024-01-01 23:59:59.991', '2024-01-01 23:59:59.990', 1],
    ['datetime', '2024-01-01 00:00:00.0066667', '2024-01-01 00:00:00.007', 0],
    ['datetime2(7)', '1960-01-01 00:00:00.12345675', '1960-01-01 00:00:00.1234568', 1],
    ['datetime2(0)', '2031-12-31 23:59:59.5', '2032-01-01 00:00:00', 1],
    ['datetime2(3)', '9999-12-31 23:59:59.9999999', '9999-12-31 23:59:59.999', 1],
    ['time(0)', '23:59:59.9', '23:59:59', 1],
    ['smalldatetime', '2031-01-01 10:00:00.2', '2031-01-01 10:00:00', 1],
  ])('%s takes %s as %s', async (type, value, stored, rounded) => {
    expect(await roundTrip(type, [value])).toEqual({ stored: [stored], rounded });
  });
});

describe('values that a column cannot hold', () => {
  it.each([
    ['tinyint', '256', '0 to 255'],
    ['tinyint', '-1', '0 to 255'],
    ['money', '922337203685477.5808', 'outside the range'],
    ['money', '-922337203685477.5809', 'outside the range'],
    ['smallmoney', '214748.3648', 'outside the range'],
    ['float', 'NaN', 'NaN or infinite'],
    ['real', '-Infinity', 'NaN or infinite'],
    ['datetime', '1752-12-31 23:59:59', '1753-01-01 to'],
    ['smalldatetime', '2079-06-07 00:00:00', 'to 2079-06-06'],
    ['smalldatetime', '2031-01-01 10:00:30', 'whole minutes'],
    ['datetimeoffset', '0001-01-01 00:00:00+01:00', 'outside the range'],
    ['nvarchar(3)', 'abcd', 'has 4 characters'],
    ['nvarchar(3)', '😀😀', 'has 4 UTF-16 units'],
    ['varchar(10)', 'Ελλάδα', 'U+0395'],
    ['varchar(max)', 'ā', 'U+0101'],
    ['varchar(max)', '\ufffd', 'U+FFFD'],
    ['text', '😀', 'U+1F600'],
    ['varchar(5) COLLATE Japanese_CI_AS', '日本語', 'has 6 bytes'],
    ['varchar(5) COLLATE Japanese_CI_AS', '¥', 'U+00A5'],
    [`varchar(5) ${UTF8}`, 'ééé', 'has 6 bytes'],
    ['varbinary(2)', 'c3a9ff', 'has 3 bytes'],
    ['binary(2)', 'ff', 'would pad it'],
  ])('%s refuses %s', (type, value, reason) => {
    expect(encode([fieldOf(type)], [[null], [given(type, value)]]).refused).toEqual([expect.stringContaining(reason)]);
  });
});

describe('columns that are created', () => {
  const text = hold('v', { type: { kind: 'text' } });

  it.each([
    [text, 'nvarchar(max) COLLATE DATABASE_DEFAULT', 'é😀'],
    [{ ...text, maxLength: 20 }, 'nvarchar(20) COLLATE DATABASE_DEFAULT', 'é😀'],
    [{ ...text, maxLength: 4001 }, 'nvarchar(max) COLLATE DATABASE_DEFAULT', 'é😀'],
    [holdKey(text), 'nvarchar(450) COLLATE Latin1_General_100_BIN2', 'Key'],
    [hold('v', { type: { kind: 'number' } }), 'nvarchar(max) COLLATE DATABASE_DEFAULT', '9'.repeat(40)],
    [hold('v', { type: { kind: 'timestamp', precision: 9 } }), 'datetime2(7)', '2031-03-04 05:06:07.1234567'],
    [hold('v', { type: { kind: 'time', precision: 3 } }), 'time(3)', '05:06:07.123'],
    [fieldOf('varchar(6) COLLATE Greek_CI_AS'), 'varchar(6) COLLATE Greek_CI_AS', 'Ελλάδα'],
  ])('%#: take the field that they were made for, as tables and as temporary tables', async (field, sql, value) => {
    expect(columnSql(field)).toBe(sql);
    for (const name of ['made', '#made']) {
      await connection.run(`CREATE TABLE "${name}" (v ${sql})`);
      const load = await connection.bulk({ name }, [field]);
      await load.write(encode([field], [[value]]).bytes, 1);
      await load.end();
      expect(server.bulks.at(-1)?.table).toMatchObject({ name, rows: [[value]] });
    }
  });
});

// The test server decodes the bytes as this project reads the specification, and a real server may read it otherwise.
describe.skipIf(!process.env.MSSQL_URL)('on the server at MSSQL_URL', () => {
  let live: Connection;
  let babelfish: boolean;
  beforeAll(async () => {
    live = await open(process.env.MSSQL_URL ?? '');
    babelfish = (await live.select<{ v: string }>('SELECT @@VERSION AS v'))[0].v.includes('Babelfish');
  });

  it.for(Object.keys(EXACT))('%s arrives as the server itself reads it from text', async (type, { skip }) => {
    if (babelfish && /\(7\)|UTF8/.test(type)) skip('Babelfish has six digits of a second, and no UTF-8 collation');
    if (babelfish && /^(smallmoney|datetime)$/.test(type))
      skip('Babelfish reads a smallmoney without its sign, and a 300th of a second to another millisecond');
    const name = `millrace_values_${process.pid}`;
    await live.run(`CREATE TABLE ${name} (n int NOT NULL, v ${type} NULL)`);
    try {
      await loadRows(live, name, [...EXACT[type].map((text, n) => [String(n), given(type, text)]), ['-1', null]]);
      for (const [n, text] of EXACT[type].entries()) {
        const same = type.includes('char')
          ? 'CAST(v AS nvarchar(max)) COLLATE Latin1_General_BIN2 = $1'
          : `v = ${type.includes('binary') ? `0x${text}` : `CAST($1 AS ${type})`}`;
        expect(
          await live.select(`SELECT n FROM ${name} WHERE n = ${n} AND ${same}`, [text]),
          text.slice(0, 40),
        ).toEqual([{ n }]);
      }
      expect(await live.select(`SELECT n FROM ${name} WHERE v IS NULL`)).toEqual([{ n: -1 }]);
    } finally {
      await live.run(`DROP TABLE ${name}`);
    }
  });
});
