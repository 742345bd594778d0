import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { Summary } from '../../shared/summary/summary.ts';
import type { Ended } from './processes.ts';
import { expectedRows, type InputFile, type Row } from './scenario.ts';
import { below } from './sinks.ts';
import type { Trial } from './trial.ts';

/** The same for the same rows in any order, and another if one is lost, doubled or changed. */
function checksum(rows: readonly Row[]): string {
  const lines = rows.map((row) => JSON.stringify(row)).sort();
  return `${rows.length} rows, ${createHash('sha256').update(lines.join('\n')).digest('hex')}`;
}

/** The target holds exactly these files. */
export async function checkRows(
  { scenario, input, sink }: Trial,
  files: readonly InputFile[] = input.files,
): Promise<void> {
  const [found, wanted] = [checksum(await sink.rows()), checksum(expectedRows(scenario, input, files))];
  assert.equal(found, wanted, `the target has ${found}, and the source ${wanted}`);
}

/** What a fault left in a table is all or nothing: by file in append, by run otherwise, by commit with `commit.rows`. */
export async function checkWhole({ scenario, input, sink }: Trial): Promise<void> {
  // A folder's parts are moved in one by one after its commit.
  if (scenario.target === 'folder') return;
  const rows = await sink.rows();
  const ids = new Set(rows.map(([id]) => id));
  const taken = input.files.map((file) => {
    const present = file.rows.filter(([id]) => ids.has(id)).length;
    return { ...file, rows: file.rows.slice(0, scenario.commitRows || present === 0 ? present : undefined) };
  });
  const allowed = scenario.mode === 'append' ? [taken] : [[], input.files];
  assert(
    allowed.some((files) => checksum(expectedRows(scenario, input, files)) === checksum(rows)),
    `the fault left a table that is half loaded, with ${rows.length} rows`,
  );
}

/** Between them, the runs report each row and each file once. */
export function checkCounts({ input }: Trial, ...summaries: readonly Summary[]): void {
  const total = (count: (summary: Summary) => number): number => summaries.reduce((sum, each) => sum + count(each), 0);
  assert.deepEqual(
    {
      written: total(({ rows }) => rows.written),
      rejected: total(({ rows }) => rows.rejected),
      files: total(({ files }) => files.loaded),
    },
    {
      written: input.files.flatMap(({ rows }) => rows).length,
      rejected: input.files.flatMap(({ badLines }) => badLines).length,
      files: input.files.length,
    },
  );
}

/** The process gave up with a message, and no stack trace. */
export function checkFailed({ status, stderr }: Ended, message: RegExp): void {
  assert.equal(status, 1, `a process that should have failed ended with ${status}: ${stderr}`);
  assert.match(stderr, message);
  assert.doesNotMatch(stderr, /^\s+at /m);
}

/** Each bad row is among the rejects once, and nothing of any run is left but its record. */
export async function checkTidy({ scenario, input, sink, rejectsPath, out }: Trial): Promise<void> {
  const lines = existsSync(rejectsPath) ? readFileSync(rejectsPath, 'utf8').split('\n').slice(0, -1) : [];
  const saved = lines.map((line) => JSON.parse(line)).map(({ file, line }) => `${file}:${line}`);
  assert.deepEqual(
    (scenario.rejects === 'table' ? await sink.rejects() : saved).sort(),
    input.files.flatMap(({ path, badLines }) => badLines.map((line) => `${path}:${line}`)).sort(),
  );
  const hidden = scenario.target === 'postgres' ? [] : below(out).filter((path) => /\/\.[^/]*$/.test(path));
  assert.deepEqual([...(await sink.leftovers()), ...hidden], []);
}
