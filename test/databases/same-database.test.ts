import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { sameDatabase } from '../../shared/databases/index.ts';
import { tempFolder } from '../support/files.ts';

it.each([
  ['postgres', 'postgres://a@LOCALHOST/d', 'postgresql://b:p@127.0.0.1:5432/%64?sslmode=disable', true],
  ['postgres', 'postgres://me@[::1]', 'postgres://other/me?host=localhost', true],
  ['postgres', 'postgres://h/d', 'postgres://h/D', false],
  ['postgres', 'postgres://h/d', 'postgres://h/d?port=5433', false],
  ['postgres', 'postgres://me@/d?host=/run/a', 'postgres://me@/d?host=/run/b', false],
  ['mssql', 'mssql://a@localhost:1433/Shop', 'Server=.;Database=shop;User Id=b', true],
  ['mssql', 'mssql://a@h/d', 'Server=h\\other;Database=d;User Id=a', false],
  ['oracle', 'oracle://a:p@h/sales', 'oracle://b:p@(DESCRIPTION=(HOST=H)(PORT=1521)(SERVICE_NAME=SALES))', true],
  ['oracle', 'oracle://a:p@[::1]:1521/s', 'oracle://a:p@localhost/s', true],
  ['oracle', 'oracle://a:p@SALES', 'oracle://a:p@STOCK', false],
] as const)('%s: %s and %s are the same: %s', (kind, a, b, same) => {
  expect(sameDatabase(kind, a, b)).toBe(same);
});

it('knows a DuckDB file through a link to its folder', () => {
  const folder = tempFolder({ 'real/a.duckdb': '' });
  symlinkSync(join(folder, 'real'), join(folder, 'link'), 'junction');
  expect(sameDatabase('duckdb', join(folder, 'real/a.duckdb'), join(folder, 'link/a.duckdb'))).toBe(true);
  expect(sameDatabase('duckdb', join(folder, 'real/a.duckdb'), join(folder, 'link/b.duckdb'))).toBe(false);
});
