import { expect, it } from 'vitest';
import { check } from '../../shared/index.ts';
import { emulated, IN } from '../aws/support.ts';
import { describePostgres } from '../support/postgres.ts';
import { param, workplace } from './support.ts';

type Sql = (sql: string, more?: object) => object;

const tasksOf = (sql: Sql, flow: object) => [
  sql('CREATE TABLE log (n int); SELECT 1 AS a, 2 AS "B", 3 AS c, CAST(NULL AS text) AS d', {
    sets: { two: 'b', three: 3, nothing: 'd' },
  }),
  { ...flow, name: 'skipped', when: '@two > @three', source: `${IN}${param('nothing')}` },
  sql('SELECT n FROM missing', { sets: 'kept', catch: 'broken' }),
  sql('INSERT INTO log VALUES (-1)', { when: '!@broken' }),
  sql(`INSERT INTO log VALUES (${param('two')})`, { catch: 'broken' }),
  sql(`INSERT INTO log VALUES (${param('kept')})`, { when: '@broken' }),
];
const parameters = { kept: 7 };
const STATES = ['done', 'skipped', 'failed', 'skipped', 'done', 'done'].map((state) => ({ state }));

it('skips a task whose `when` is false, and goes on after one that has a `catch`', async () => {
  const { sql, into, run, column } = await workplace('duckdb');
  const summary = await run({ parameters, tasks: tasksOf(sql, { target: into('t') }) });
  expect(summary).toMatchObject({ tasks: STATES, failures: [{ file: 'tasks[2]' }] });
  expect(await column('SELECT n FROM log ORDER BY 1')).toEqual(['2', '7']);
});

it.each([
  ['NULL(DT_BOOL)', '`when` is NULL'],
  ['1 + 1', '`when` must be true or false, but is int32'],
])('fails a task whose `when` is %s', async (when, reason) => {
  const { run } = await workplace('duckdb');
  const summary = await run({ tasks: [{ when, set: { a: 1 } }] });
  expect(summary.failures[0].reason).toContain(reason);
});

it('finds a parameter that `when` lacks', async () => {
  const mistakes = await check({ tasks: [{ when: '@broken', catch: 'broken', set: { a: 1 } }] });
  expect(mistakes.map(({ option }) => option)).toEqual(['tasks[0].when']);
});

describePostgres('conditions on AWS', () => {
  it('are as on one machine', async () => {
    const { sql, into, column } = await workplace('postgres');
    const { emulator } = await emulated({
      source: undefined,
      parameters,
      tasks: tasksOf(sql, { target: into('t') }).map((task) => ('source' in task ? { ...task, source: IN } : task)),
    });
    expect(await emulator.execute()).toMatchObject({ status: 'FAILED', summary: { tasks: STATES } });
    expect(await column('SELECT n FROM log ORDER BY 1')).toEqual(['2', '7']);
  });
});
