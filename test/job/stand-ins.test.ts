import { expect, it } from 'vitest';
import { run } from '../../shared/index.ts';
import { ownServer } from '../databases/mssql/support.ts';
import { fakeOracle } from '../support/oracle.ts';
import { describePostgres } from '../support/postgres.ts';
import { SqlError } from '../support/tds/server.ts';
import { param, workplace } from './support.ts';

it('sends SQL Server each batch in one transaction, and reads its result', async () => {
  const server = await ownServer({
    script({ sql }) {
      if (sql.includes('missing')) throw new SqlError(208, 'Invalid object name');
      if (sql.includes('OUTPUT inserted')) return { columns: { id: 'bigint', at: 'int' }, rows: [[7, null]] };
      return /^(DELETE|EXEC p)/.test(sql) ? {} : undefined;
    },
  });
  const connection = server.url;
  const { tasks, failures } = await run({
    tasks: [
      { connection, sql: 'DELETE t\nGO\nINSERT t OUTPUT inserted.* DEFAULT VALUES', sets: ['id', 'at'] },
      { connection, sql: `EXEC p ${param('id')},${param('at')}` },
      { connection, sql: 'SELECT a FROM missing', sets: 'a' },
    ],
  });
  expect(tasks?.map(({ state }) => state)).toEqual(['done', 'done', 'failed']);
  expect(failures[0].message).toContain('Invalid object name');
  const sent = server.requests.filter(({ sql }) => /^(BEGIN|COMMIT|DELETE|INSERT|EXEC p)/.test(sql));
  expect(sent.map(({ sql }) => sql.slice(0, 6))).toEqual([
    'BEGIN ',
    'DELETE',
    'INSERT',
    'COMMIT',
    'BEGIN ',
    'EXEC p',
    'COMMIT',
    'BEGIN ',
  ]);
  expect(sent[5]).toMatchObject({ sql: 'EXEC p @p1, NULL' });
  expect(JSON.stringify(sent[5].params)).toContain('"7"');
});

describePostgres('tasks on the fake Oracle', () => {
  it('run DDL and DML, and read a result exactly', async () => {
    const [{ url: connection, query }, { sql, column }] = [await fakeOracle(), await workplace('postgres')];
    const exact = '12345678901234567890.125';
    const { failures } = await run(
      {
        tasks: [
          { connection, sql: 'CREATE TABLE t (v NUMBER(30,3), note VARCHAR2(20));' },
          {
            connection,
            sql: `INSERT INTO t VALUES (${exact}, ${param('note')}); SELECT v, note FROM t`,
            sets: ['v', 'note'],
          },
          sql(`CREATE TABLE t (v text); INSERT INTO t VALUES (${param('v')}), (${param('note')})`),
        ],
      },
      { params: { note: "it's" } },
    );
    expect(failures).toEqual([]);
    expect(await query('SELECT note FROM t')).toEqual([{ note: "it's" }]);
    expect(await column('SELECT v FROM t')).toEqual([exact, "it's"]);
  });
});
