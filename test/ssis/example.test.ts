import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { synth } from '../cdk/support.ts';
import { runCli } from '../support/cli.ts';
import { queryDuckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/files.ts';

test('the migration guide goes from its package to a triggered load', async () => {
  const cwd = tempFolder();
  cpSync(new URL('../../examples/import', import.meta.url), cwd, { recursive: true });
  const succeed = async (command: string) =>
    expect(await runCli(command.split(' '), { cwd, env: { WAREHOUSE: 'shop.duckdb' } })).toMatchObject({ status: 0 });
  const loaded = (name: string) =>
    queryDuckdb(join(cwd, name), "SELECT string_agg(Gross::text, ' ' ORDER BY OrderID) AS gross FROM Orders");
  const rows = [{ gross: '24.9875 125.0000 0.0000' }];

  await succeed('import LoadOrders.dtsx --out .');
  const yaml = readFileSync(join(cwd, 'LoadOrders.yaml'), 'utf8');
  expect(readFileSync(new URL('../../docs/migration.md', import.meta.url), 'utf8')).toContain(yaml);
  for (const _ of [1, 2]) await succeed('run LoadOrders.yaml --param Orders_folder=incoming');
  expect(await loaded('shop.duckdb')).toEqual(rows);

  const deployed = yaml.replace(/connection: .*/, () => `connection: \${secret:warehouse}`);
  const params = { Orders_folder: 's3://shop-drop/orders' };
  writeFileSync(join(cwd, 'LoadOrders.yaml'), deployed);
  await succeed(
    `emulate LoadOrders.yaml --param Orders_folder=${params.Orders_folder} --drop incoming --secret warehouse=try.duckdb`,
  );
  expect(await loaded('try.duckdb')).toEqual(rows);

  const { allowed, all } = synth(deployed, { params, newBuckets: ['shop-drop'], onDrop: true });
  expect(allowed('Load').join('\n')).toMatch(/s3:GetObject .*orders\//);
  expect(all('Lambda::EventSourceMapping')).toHaveLength(1);
  expect(() => synth(`todo: port it\n${deployed}`, { params })).toThrow('remove the todo');
});
