import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ZipFile } from 'yazl';
import { check, importPackages, run } from '../../shared/index.ts';
import { withoutPasswords } from '../../shared/ssis/passwords.ts';
import { runCli } from '../support/cli.ts';
import { tempFolder } from '../support/files.ts';

const DTS = 'xmlns:DTS="www.microsoft.com/SqlServer/Dts"';
const MANAGER = `<DTS:ConnectionManager ${DTS} DTS:ObjectName="Shop" DTS:DTSID="{A1}" DTS:CreationName="OLEDB"><DTS:ObjectData>
<DTS:ConnectionManager DTS:ConnectionString="Data Source=erp;Initial Catalog=shop;Provider=MSOLEDBSQL;User ID=me;Password=hunter2;"/>
</DTS:ObjectData></DTS:ConnectionManager>`;

const sql = (
  text: string,
) => `<DTS:Executable DTS:refId="Package\\Tidy" DTS:ObjectName="Tidy" DTS:ExecutableType="Microsoft.ExecuteSQLTask">
<DTS:ObjectData><S:SqlTaskData xmlns:S="x" S:Connection="{A1}" S:SqlStatementSource="${text}"/></DTS:ObjectData></DTS:Executable>`;
const FTP = '<DTS:Executable DTS:refId="Package\\Get" DTS:ObjectName="Get" DTS:ExecutableType="Microsoft.FtpTask"/>';

const dtsx = (tasks: string, format = 8) => `\ufeff<?xml version="1.0"?>
<DTS:Executable ${DTS} DTS:refId="Package" DTS:ObjectName="Nightly" DTS:ExecutableType="Microsoft.Package">
<DTS:Property DTS:Name="PackageFormatVersion">${format}</DTS:Property><DTS:Executables>${tasks}</DTS:Executables></DTS:Executable>`;
const GOOD = dtsx(sql('CREATE TABLE done (a int)'));

test("a package takes its project's connections, and no password", async () => {
  const folder = tempFolder({ 'A.dtsx': GOOD, 'B.dtsx': 'not read', 'Shop.conmgr': MANAGER });
  const summary = await importPackages(join(folder, 'A.dtsx'), folder);
  expect(summary).toMatchObject({ packages: { total: 1, converted: 1 }, failures: [] });
  expect(JSON.stringify(summary) + readFileSync(join(folder, 'A.yaml'), 'utf8')).not.toContain('hunter2');
  const ran = await run(join(folder, 'A.yaml'), { env: { SHOP: join(folder, 'shop.duckdb') } });
  expect(ran.tasks).toMatchObject([{ name: 'Tidy', state: 'done' }]);
});

test('an .ispac is read, and its names stay inside the folder', async () => {
  const zip = new ZipFile();
  zip.addBuffer(Buffer.from(GOOD), '..%2FLoad%20All.dtsx');
  zip.addBuffer(Buffer.from(MANAGER), 'Shop.conmgr');
  zip.end();
  const folder = tempFolder({ 'p.ispac': await buffer(zip.outputStream), 'bad.ispac': 'PK' });
  expect((await importPackages(join(folder, 'p.ispac'), join(folder, 'out'))).packages).toEqual({
    total: 1,
    converted: 1,
  });
  expect(readdirSync(join(folder, 'out'))).toEqual(['.._Load All.yaml']);
  await expect(importPackages(join(folder, 'bad.ispac'), folder)).rejects.toThrow('is not a whole .ispac');
});

test('a folder gives an estimate, and a package that cannot be read stops no other', async () => {
  const cwd = tempFolder({
    'in/one/A.dtsx': Buffer.from(GOOD, 'utf16le'),
    'in/one/Shop.conmgr': MANAGER,
    'in/one/obj/A.dtsx': GOOD,
    'in/two/A.dtsx': dtsx(FTP),
    'in/Old.dtsx': dtsx('', 3),
    'in/Secret.dtsx': '<EncryptedData/>',
    'in/Cut.dtsx': GOOD.slice(0, 300),
  });
  const { status, stdout, stderr } = await runCli(['import', 'in', '--out', 'out'], { cwd });
  expect(status).toBe(1);
  expect(stderr).toMatch(/Cut.dtsx: is not well-formed.*\n.*Old.dtsx: .*SSIS 2008.*\n.*Secret.dtsx: is encrypted/);
  expect(stdout).toContain('one/A.dtsx: runs as it is');
  expect(stdout).toMatch(/to do: FTP Task in Get: .*\b1 +1 {2}FTP Task\n\n1 of 5 packages run as they are/s);
});

test('a pipeline with a hole passes check, and does not run', async () => {
  const folder = tempFolder({ 'A.dtsx': dtsx(sql('CREATE TABLE done (a int)') + FTP), 'Shop.conmgr': MANAGER });
  await importPackages(folder, folder);
  expect(await check(join(folder, 'A.yaml'))).toEqual([]);
  await expect(run(join(folder, 'A.yaml'), { env: { SHOP: join(folder, 'shop.duckdb') } })).rejects.toThrow(
    'FTP Task in Get',
  );
  expect(readdirSync(folder)).not.toContain('shop.duckdb');
});

test.each([
  { todo: ['x'], source: 'a.csv', target: '-' },
  { source: { todo: 'x' }, target: '-' },
  { source: 'a.csv', target: { todo: 'x' } },
  { source: 'a.csv', steps: [{ todo: 'x' }], target: '-' },
])('so does %j', async (pipeline) => {
  expect(await check(pipeline)).toEqual([]);
  await expect(run(pipeline)).rejects.toThrow('remove the todo');
});

test('an edited pipeline is overwritten only with force', async () => {
  const folder = tempFolder({ 'A.dtsx': GOOD, 'Shop.conmgr': MANAGER });
  for (const _ of [1, 2]) await importPackages(folder, folder);
  writeFileSync(join(folder, 'A.yaml'), 'edited');
  await expect(importPackages(folder, folder)).rejects.toThrow('--force');
  await importPackages(folder, folder, { force: true });
  expect(readFileSync(join(folder, 'A.yaml'), 'utf8')).toContain('Tidy');
});

test('a password in SQL is left out, and leaves a hole', async () => {
  const text = "SELECT * INTO t FROM OPENROWSET('MSOLEDBSQL', 'Server=x;UID=me;PWD=hunter2', 'SELECT 1')";
  const folder = tempFolder({ 'A.dtsx': dtsx(sql(text)), 'Shop.conmgr': MANAGER });
  expect((await importPackages(folder, folder)).blockers).toMatchObject([{ kind: 'Password' }]);
  expect(readFileSync(join(folder, 'A.yaml'), 'utf8')).toContain("PWD=***', 'SELECT 1')");
});

test.each([
  ["CREATE LOGIN a WITH PASSWORD = 'hunter2'", true],
  ['new Uri("ftp://me:hunter2@host/")', true],
  ['string dbPassword = @"hunter2";', true],
  ['Dim pwd As String = "hunter2"', true],
  ['"Server=x;Password={hunter2;x};"', true],
  ['UPDATE users SET password = hunter2 WHERE server = 1', false],
])('in %s, a password is found: %s', (text, found) => {
  expect(withoutPasswords(text, true).includes('hunter2')).toBe(!found);
});
