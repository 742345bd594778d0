import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { startEmulator } from '../../emulator/emulator.ts';
import { construct } from '../cdk/support.ts';
import { runCli } from '../support/cli.ts';
import { tempFolder } from '../support/files.ts';
import { describePostgres } from '../support/postgres.ts';
import { openTable } from './command-support.ts';
import { ORDERS, workshop } from './flows.ts';

const step = (definition: string) =>
  `import { defineStep } from 'millrace';\nexport default defineStep({ ${definition} });`;
const MANY = `id\n${Array.from({ length: 20_000 }, (_, index) => `${index + 1}\n`).join('')}`;

it('runs a script in worker threads, keeps what it prints from the rows, and rejects what it throws at', async () => {
  const cwd = tempFolder({
    'in.csv': MANY,
    'p.yaml': 'source: in.csv\nsteps: [script: s.ts]\ntarget: "-"\nrejects: bad.jsonl\nitemSize: 40KB\n',
    's.ts': `import { isMainThread } from 'node:worker_threads';\n${step(`params: { by: 'int64' }, output: { n: 'int64', main: 'bool' },
      row({ id }, { params }) {
        if (id === 15_000n) throw new Error('not this one');
        if (id % 5000n) return null;
        console.log('saw', id);
        return { n: id * params.by, main: isMainThread };
      }`)}`,
  });
  const { status, stdout, stderr } = await runCli(['run', 'p.yaml', '--workers', '2', '--param', 'by=3'], { cwd });
  expect(status, stderr).toBe(0);
  expect(stdout).toBe([5000, 10_000, 20_000].map((id) => `{"id":${id},"n":${3 * id},"main":false}\n`).join(''));
  expect(stderr).toContain('saw 5000n');
  expect(JSON.parse(readFileSync(join(cwd, 'bad.jsonl'), 'utf8'))).toMatchObject({
    line: 15_001,
    reason: expect.stringMatching(/s\.ts:5:\d+: not this one/),
  });
});

it('shows an ordered script every row once, in order', async () => {
  const script = `let sum = 0n;\n${step("output: { sum: 'int64' }, row: ({ id }) => ({ sum: (sum += id) })")}`;
  const { through } = workshop({ 'orders.csv': MANY, 's.ts': script });
  const lines = await through([{ script: { path: 's.ts', ordered: true } }], {
    buffer: { maxRows: 700 },
    itemSize: '20KB',
  });
  expect(lines.slice(1)).toEqual(Array.from({ length: 20_000 }, (_, n) => `${n + 1},${((n + 1) * (n + 2)) / 2}`));
});

it('writes nothing when a script source throws, and rejects its bad values', async () => {
  const source = (end: string) =>
    `export default { output: { n: 'int32' }, *rows() { yield [{ n: 1 }, { n: 1.5 }]; ${end} } };`;
  const { flow, lines, rejects } = workshop({ 'good.ts': source(''), 'bad.ts': source("throw new Error('gone');") });
  const load = (script: string) => flow({ source: { script }, target: 'out.csv', rejects: 'bad.jsonl' });
  await expect(load('bad.ts')).rejects.toThrow(/bad\.ts:1:\d+: gone/);
  expect(lines('out.csv')).toBeUndefined();
  await load('good.ts');
  expect(lines('out.csv')).toEqual(['n', '1']);
  expect(rejects()).toMatchObject([{ line: 2, column: 'n', value: '1.5' }]);
});

describePostgres('a sql step', () => {
  it('does nothing for a file that fails, and with rejects all but the refused rows', async () => {
    const db = await openTable('postgres');
    await db.sql('CREATE TABLE $t (id int, amount numeric CHECK (amount > 0))');
    const { flow, lines, rejects } = workshop({ 'in/a.csv': ORDERS, 'in/b.csv': 'id,customer,amount\n5,cy,1\n' });
    const sql = {
      connection: db.connection,
      statement: `INSERT INTO ${db.table} VALUES (?, ?);`,
      columns: ['id', 'amount'],
    };
    const ids = async () =>
      (await db.rows())
        .map(({ id }) => id)
        .sort()
        .join();
    const { failures } = await flow({ source: 'in', steps: [{ sql }], target: 'out/' });
    expect(failures).toMatchObject([{ line: 3, reason: expect.stringContaining('check constraint') }]);
    expect(await ids()).toBe('5');
    await flow({ source: 'in', steps: [{ sql }], target: 'out/', rejects: 'bad.jsonl' });
    expect(await ids()).toBe('1,3,4,5');
    expect([rejects().length, lines('bad.jsonl')?.[0]]).toEqual([1, expect.stringContaining('2,bob,-3')]);
  });
});

it('runs a script under emulate, and in the deployed bundle, which has neither its source nor esbuild', async () => {
  const home = tempFolder({
    'etl/p.yaml': 'source: s3://landing/in/\nsteps: [script: ../code/s.ts]\ntarget: s3://lake/t/\n',
    'code/s.ts': `import words from './words.json';\n${step("output: { word: 'text' }, row: ({ id }) => ({ word: words[id].toUpperCase() })")}`,
    'code/words.json': '["zero", "one", "two"]',
  });
  const file = join(home, 'etl/p.yaml');
  const emulator = await startEmulator(file, { env: {}, retryWaitMs: 0 });
  onTestFinished(() => emulator.stop());
  const written = async (id: number) => {
    emulator.s3.put(`s3://landing/in/${id}.csv`, `id\n${id}\n`);
    const [ended] = await emulator.deliver();
    expect(ended, ended.cause).toMatchObject({ status: 'SUCCEEDED', output: { rows: { written: 1 } } });
  };
  await written(1);

  const { outdir } = construct('', { file }).app;
  const root = join(outdir, readdirSync(outdir).find((name) => name.startsWith('millrace-')) ?? '');
  rmSync(join(home, 'code'), { recursive: true });
  const { MILLRACE_PIPELINE, ...env } = emulator.environment;
  const invoke = `const [name, event] = JSON.parse(process.argv[1]);
    require('./index.cjs')[name](event, { memoryLimitInMB: '3008', getRemainingTimeInMillis: () => 900000 })
      .then((result) => console.log('result', JSON.stringify(result ?? null))).then(() => process.exit());`;
  emulator.faults.lambda = async ({ name, event }, real) => {
    if (name === 'trigger') return real();
    const args = ['-e', invoke, JSON.stringify([name, event])];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: root, env });
    return JSON.parse(/^result (.*)/m.exec(stdout)?.[1] ?? '');
  };
  await written(2);
});
