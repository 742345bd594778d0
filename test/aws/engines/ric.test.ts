import { cpSync, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test, vi } from 'vitest';
import { type Emulator, startEmulator } from '../../../emulator/emulator.ts';
import { hole } from '../../pipeline/support.ts';
import { afterFile } from '../../support/cleanup.ts';
import { tempFolder } from '../../support/files.ts';
import { freshDatabase } from '../../support/postgres.ts';
import type { Database } from '../../support/postgres-database.ts';
import { startInstance } from './runtime-api.ts';
import { describeWith } from './tools.ts';

const ROWS = 200_000;
const PIPELINE = `
name: orders
source: s3://shop/in/
target:
  connection: ${hole('secret', 'db#url')}
  table: orders`;

describeWith('aws-lambda-ric', "the image's bundle under AWS's runtime interface client", (ric) => {
  const instances: Record<string, Awaited<ReturnType<typeof startInstance>>> = {};
  let db: Database;
  let emulator: Emulator;

  const logged = (name: string) =>
    instances[name].lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  /** A line comes through a pipe, and so may come after the answer. */
  const expectLogged = (name: string, fields: object) =>
    vi.waitFor(() => expect(logged(name)).toContainEqual(expect.objectContaining(fields)), 20_000);

  beforeAll(async () => {
    const root = tempFolder({ 'pipeline.yaml': PIPELINE });
    cpSync(new URL('../../../dist/functions', import.meta.url), root, { recursive: true });
    for (let folder = root; folder !== dirname(folder); folder = dirname(folder))
      expect(existsSync(join(folder, 'node_modules')), `${folder} has packages`).toBe(false);
    db = await freshDatabase();
    const secrets = { db: JSON.stringify({ url: db.url }) };
    emulator = await startEmulator(join(root, 'pipeline.yaml'), { secrets, env: {}, retryWaitMs: 0 });
    afterFile(() => emulator.stop());
    // The function has to find the pipeline in its own folder.
    const { MILLRACE_PIPELINE, ...env } = emulator.environment;
    for (const name of ['trigger', 'plan', 'load', 'commit'])
      instances[name] = await startInstance(ric, root, name, env);
    emulator.faults.lambda = ({ name, event }) => instances[name].invoke(event);
  });

  test('a drop goes through all four functions into the table, with logs and metrics', async () => {
    const lines = Array.from({ length: ROWS - 2 }, (_, index) => `${index + 3},"a note, of\ntwo lines"\n`);
    emulator.s3.put('s3://shop/in/large.csv', `id,note\n${lines.join('')}`);
    emulator.s3.put('s3://shop/in/é +.json', '[{"id":1,"note":"JSON"}]');
    emulator.s3.put('s3://shop/in/small.csv.gz', gzipSync('id,note\n2,gzip\n'));
    const [ended, ...others] = await emulator.deliver();
    expect([ended, others]).toMatchObject([{ status: 'SUCCEEDED', output: { rows: { written: ROWS } } }, []]);
    expect(await db.query('SELECT count(*)::int, count(DISTINCT id)::int AS ids, max(id)::int FROM orders')).toEqual([
      { count: ROWS, ids: ROWS, max: ROWS },
    ]);
    expect(ended.summary?.workers).toBeGreaterThan(0);

    const messages = { trigger: 'started', plan: 'planned', load: 'loaded', commit: 'committed' };
    for (const [name, message] of Object.entries(messages)) {
      const common = { level: 'INFO', service: 'millrace', pipeline: 'orders', execution: ended.name };
      await expectLogged(name, { ...common, message, function_request_id: instances[name].requests[0] });
    }
    await expectLogged('load', { ItemSeconds: expect.any(Number) });
    await expectLogged('commit', { RowsWritten: ROWS, RowsRejected: 0, FilesLoaded: 3, FilesFailed: 0 });
    const [{ _aws, ...values }, ...repeats] = logged('commit').filter((line) => '_aws' in line);
    expect(repeats).toEqual([]);
    expect(_aws).toMatchObject({ Timestamp: expect.any(Number), CloudWatchMetrics: [{ Namespace: 'Millrace' }] });
    const [{ Dimensions, Metrics }] = _aws.CloudWatchMetrics;
    // The format asks for a member for each dimension and metric that a record names.
    expect(Object.keys(values).sort()).toEqual([...Dimensions[0], ...Metrics.map(({ Name }) => Name)].sort());
    expect(values.pipeline).toBe('orders');
  });

  test('an error keeps its name through the runtime, and the instance lives on', async () => {
    await expect(instances.load.invoke({ item: -1 })).rejects.toMatchObject({ name: 'ConfigError' });
    await expect(instances.load.invoke({ execution: 'gone', round: 0, item: 0 })).rejects.toMatchObject({
      name: 'RunError',
    });
    await expectLogged('load', { level: 'ERROR', execution: 'gone', errorName: 'RunError' });
  });

  test("a database's refusal fails the execution with its cause, and no log holds the password", async () => {
    emulator.s3.put('s3://shop/in/late.csv', 'id,note\n0,late\n');
    await db.drop();
    const [ended] = await emulator.deliver();
    expect(ended).toMatchObject({ status: 'FAILED', cause: expect.stringContaining('does not exist') });
    await expectLogged('commit', { level: 'ERROR', alert: expect.stringContaining('does not exist') });
    const all = JSON.stringify([ended, Object.values(instances).map(({ lines }) => lines)]);
    expect(all).not.toContain(new URL(db.url).password);
  });
});
