import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { run } from '../../shared/index.ts';
import { importPackages } from '../../shared/ssis/import.ts';
import { tempFolder } from '../support/files.ts';
import { describePostgres, freshDatabase } from '../support/postgres.ts';

const SHARED = process.env.MILLRACE_SHARED || fileURLToPath(new URL('../../../shared', import.meta.url));
const PACKAGES = join(SHARED, 'public/ssis');

/** Imports a package, and runs it unedited on a new database. Its one path is `path` among the files. */
async function ran(name: string, tables: string, files: Record<string, string | Uint8Array>, path: string) {
  const [folder, database] = [tempFolder(files), await freshDatabase()];
  await database.query(tables);
  const [{ pipeline, holes, needs }] = (await importPackages(join(PACKAGES, name), folder)).byPackage;
  expect(holes).toEqual([]);
  const given = (kind: string, value: string) =>
    Object.fromEntries(
      needs.flatMap(({ placeholder }) => {
        const [own, key] = placeholder.slice(2, -1).split(':');
        return own === kind ? [[key, value]] : [];
      }),
    );
  await run(pipeline, { env: given('env', database.url), params: given('param', join(folder, path)) });
  return async (sql: string) => (await database.query(sql)).map((row) => Object.values(row));
}

/** What the lookups' T-SQL needs of PostgreSQL: the type `nvarchar(n)`, and a `+` that keeps the blanks of `N', '`. */
const TSQL = `
  CREATE TYPE nvarchar;
  CREATE FUNCTION nvarchar_in(cstring, oid, int) RETURNS nvarchar LANGUAGE internal STRICT IMMUTABLE AS 'varcharin';
  CREATE FUNCTION nvarchar_out(nvarchar) RETURNS cstring LANGUAGE internal STRICT IMMUTABLE AS 'varcharout';
  CREATE TYPE nvarchar (INPUT = nvarchar_in, OUTPUT = nvarchar_out, TYPMOD_IN = varchartypmodin, LIKE = text);
  CREATE FUNCTION joined(bpchar, bpchar) RETURNS bpchar LANGUAGE internal STRICT IMMUTABLE AS 'textcat';
  CREATE OPERATOR + (LEFTARG = bpchar, RIGHTARG = bpchar, FUNCTION = joined);`;

const CLIENTS = `${TSQL}
  CREATE SCHEMA dbo; CREATE SCHEMA Person; CREATE SCHEMA Purchasing;
  CREATE TABLE Person.Person (BusinessEntityID int, FirstName text, MiddleName text, LastName text);
  INSERT INTO Person.Person VALUES (1, 'Ana', NULL, 'Žagar'), (2, 'Bo', 'K', 'Lund');
  CREATE TABLE Purchasing.Vendor (BusinessEntityID int, Name text);
  INSERT INTO Purchasing.Vendor VALUES (3, 'Bolts, Inc.'), (4, 'Žagar, Ana');
  CREATE TABLE dbo.ResolvedClient (ClientName varchar(256), BusinessEntityID int, IsPerson boolean);
  INSERT INTO dbo.ResolvedClient VALUES ('from the last run', 9, true);`;

const RESOLVED = [
  ['Žagar, Ana', 1, true],
  ['Lund K, Bo', 2, true],
  ['Bolts, Inc.', 3, false],
  ['bolts, inc.', null, null],
];

const clients = (...names: string[]) => Buffer.from(`\ufeff${['ClientName', ...names].join('\r\n')}\r\n`, 'utf16le');

describePostgres('public packages, run as they are imported', () => {
  const test = it.skipIf(!existsSync(PACKAGES));

  test('Lesson 1', async () => {
    const tables = `CREATE SCHEMA dbo;
      CREATE TABLE dbo."DimCurrency" ("CurrencyKey" int, "CurrencyAlternateKey" char(3), "CurrencyName" text);
      INSERT INTO dbo."DimCurrency" VALUES (3, 'ARS', 'Peso'), (36, 'EUR', 'Euro');
      CREATE TABLE dbo.DimDate (DateKey int, FullDateAlternateKey date);
      INSERT INTO dbo.DimDate VALUES (20050701, '2005-07-01'), (20050107, '2005-01-07'), (20050713, '2005-07-13');
      CREATE TABLE dbo.NewFactCurrencyRate (AverageRate real, CurrencyID char(3), DateKey int, EndOfDayRate real)`;
    const rates = '1.00010001\tARS\t7/1/2005 0:00\t0.99960016\r\n0.5\tEUR\t7/13/2005 0:00\t\r\n';
    const rows = await ran('tutorial-lesson-1/Lesson 1.dtsx', tables, { 'rates.txt': rates }, 'rates.txt');
    // The package maps no column to CurrencyID.
    expect(await rows('SELECT * FROM dbo.NewFactCurrencyRate ORDER BY DateKey')).toEqual([
      [1.0001, null, 20050701, 0.9996002],
      [0.5, null, 20050713, 0],
    ]);
  });

  test('CascadingLookup', async () => {
    const files = { 'all.csv': clients('bolts, inc.', 'Žagar, Ana', 'Bolts, Inc.', 'Lund K, Bo') };
    const rows = await ran('cookbook-lookups/CascadingLookup.dtsx', CLIENTS, files, 'all.csv');
    expect(await rows('SELECT * FROM dbo.ResolvedClient ORDER BY BusinessEntityID')).toEqual(RESOLVED);
  });

  test('LookupCache', async () => {
    const files = {
      'in/Clients_1.csv': clients('bolts, inc.', 'Žagar, Ana'),
      'in/Clients_2.csv': clients('Bolts, Inc.', 'Lund K, Bo'),
      'in/Clients.csv': clients('not in the loop'),
    };
    const rows = await ran('cookbook-lookups/LookupCache.dtsx', CLIENTS, files, 'in');
    expect(await rows('SELECT * FROM dbo.ResolvedClient ORDER BY BusinessEntityID')).toEqual(RESOLVED);
  });
});
