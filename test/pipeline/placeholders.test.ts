import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fill } from '../../shared/pipeline/placeholders.ts';
import { checked, hole, mainOf, pipelineOf, refusal, SEEDED } from './support.ts';

const YAML = `
source:
  path: in/${hole('param', 'day')}.csv
  header: ${hole('env', 'HEADER')}
workers: ${hole('param', 'workers')}
target:
  connection: ${hole('env', 'DB')}
  table: t
  mode: ${hole('param', 'mode')}`;
const env = { HEADER: 'false', DB: 'postgres://h/d' };
const params = { day: 'mon', workers: '3', mode: 'replace' };

test('text, numbers, booleans and choices are filled', async () => {
  expect(await pipelineOf(YAML, { env, params })).toMatchObject({
    workers: 3,
    branches: [
      {
        source: { paths: ['in/mon.csv'], header: false },
        load: { targets: [{ connection: 'postgres://h/d' }], mode: 'replace' },
      },
    ],
  });
});

test("a step's choices and switches are filled too", async () => {
  const yaml = `source: a\ntarget: b.csv\nsteps:\n  - sort:\n      by: id\n      distinct: ${hole('env', 'HEADER')}`;
  expect((await mainOf(yaml, { env })).steps).toMatchObject([{ distinct: false }]);
});

test('check needs no value, and a run names each that is missing', async () => {
  expect(await checked(YAML)).toBe('');
  const message = await refusal(YAML);
  expect(message.split('\n')).toHaveLength(5);
  expect(message).toContain('line 3: source.path: the parameter day has no value. Pass --param day=VALUE.');
  expect(message).toContain('line 7: target.connection: the environment variable DB is not set.');
});

test('check still sees what is wrong around a placeholder', async () => {
  const password = hole('env', 'PW');
  expect(await checked(`source: a\ntarget: postgres://me:${password}@h/d`)).toContain('target.table: is missing');
  expect(await checked(`source: a\ntarget: mssql://me:${password}@h/d`)).toContain('target.table: is missing');
});

test('a wrong value is reported without being shown', async () => {
  const message = await refusal(YAML, { env, params: { ...params, workers: 'hunter2', mode: 'hunter2' } });
  expect(message.split('\n')).toHaveLength(2);
  expect(message).not.toContain('hunter2');
});

test.each([
  [hole('evn', 'DB'), 'a placeholder is written'],
  [hole('env', ''), 'a placeholder is written'],
])('check refuses %s', async (written, expected) => {
  expect(await checked(`source: a\ntarget: ${written}`)).toContain(expected);
});

test('a secret may stand in a connection, where it is encoded as a password, and nowhere else', async () => {
  const secret = hole('secret', 'db#password');
  const yaml = `source: a\ntarget:\n  connection: postgres://me:${secret}@h/d\n  table: t`;
  expect(await checked(yaml)).toBe('');
  expect((await mainOf(yaml, { secrets: { 'db#password': 'p@/#' } })).load.targets).toMatchObject([
    { connection: 'postgres://me:p%40%2F%23@h/d' },
  ]);
  expect(await checked(`source: ${secret}\ntarget: b.csv`)).toContain('may stand only in a connection');
});

test('a doubled dollar is literal, and inherited names are not values', () => {
  expect(fill(`$${hole('env', 'DB')}`, { env, params }).text).toBe(hole('env', 'DB'));
  expect(fill(hole('param', 'constructor'), { env, params }).missing).toHaveLength(1);
});

test('a value arrives as it is: never as YAML, and never expanded again', async () => {
  const unit = fc.constantFrom(hole('env', 'DB'), '${', '$$', '$&', '\n', ': ', '#', '"', '{', ',', 'a');
  await fc.assert(
    fc.asyncProperty(fc.string({ unit, minLength: 1 }), async (value) => {
      const yaml = `name: ${hole('param', 'x')}\nsource: a\ntarget: b.csv`;
      expect((await pipelineOf(yaml, { env, params: { x: value } })).name).toBe(value);
    }),
    SEEDED,
  );
});
