// Generates an example's input, runs its pipeline through the built command, and shows what arrived.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import Table from 'cli-table3';
import { type Dataset, generate } from '../bench/workloads/dataset.ts';
import { W4 } from '../bench/workloads/employees.ts';
import { W3 } from '../bench/workloads/orders.ts';
import type { Workload } from '../bench/workloads/workload.ts';
import { queryDuckdb } from '../test/support/duckdb.ts';

const CLI = join(import.meta.dirname, '..', 'dist', 'millrace.cjs');
const DATA = join(import.meta.dirname, 'data');

const DEMOS: ReadonlyMap<string, () => void | Promise<void>> = new Map([
  ['many-files', manyFiles],
  ['distribute', distribute],
]);

const demo = DEMOS.get(process.argv[2] ?? 'many-files');
if (!demo) {
  console.error(`There is no demo "${process.argv[2]}". Choose ${[...DEMOS.keys()].join(' or ')}.`);
  process.exit(2);
}
await demo();

async function manyFiles(): Promise<void> {
  const database = join(DATA, 'orders.duckdb');
  const { expected } = runExample('many-files.yaml', W3, [database, `${database}.wal`]);

  const columns = 'order_id, customer, product, price, ordered_at, parse_filename(source_file) AS source_file';
  show(await queryDuckdb(database, `SELECT ${columns} FROM orders ORDER BY order_id LIMIT 5`));
  const totals = 'SELECT count(*) AS "rows", count(DISTINCT source_file) AS files FROM orders';
  const [{ rows, files }] = await queryDuckdb(database, totals);
  assert.equal(Number(rows), expected.rows);
  console.log(`The table "orders" in ${relative('.', database)} holds ${count(rows)} rows from ${count(files)} files.`);
}

function distribute(): void {
  const outputs = [1, 2, 3, 4, 5].map((number) => join(DATA, `Output${number}.txt`));
  const { expected } = runExample('distribute.yaml', W4, outputs);

  const files = outputs.map((path) => {
    const lines = readFileSync(path, 'utf8').trimEnd().split(/\r?\n/);
    return { file: basename(path), first: lines[0], last: lines.at(-1), rows: lines.length };
  });
  show(files);
  const rows = files.reduce((sum, file) => sum + file.rows, 0);
  assert.equal(rows, expected.rows);
  console.log(`The five files in ${relative('.', DATA)} hold ${count(rows)} rows.`);
}

/** Removes what an earlier run left, so that every run loads everything. */
function runExample(name: string, workload: Workload, outputs: readonly string[]): Dataset {
  console.log(`Generating the input in ${relative('.', DATA)} ...`);
  const dataset = generate(workload, DATA);
  for (const output of outputs) rmSync(output, { force: true });

  const pipeline = relative('.', join(import.meta.dirname, name));
  console.log(`\n> millrace run ${pipeline}\n`);
  const { status } = spawnSync(process.execPath, [CLI, 'run', pipeline], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
  return dataset;
}

function show(rows: readonly Record<string, unknown>[]): void {
  const table = new Table({ head: Object.keys(rows[0]), style: { head: [], border: [], compact: true } });
  table.push(...rows.map((row) => Object.values(row).map(String)));
  console.log(`\n${table.toString()}`);
}

function count(value: unknown): string {
  return Number(value).toLocaleString('en-US');
}
