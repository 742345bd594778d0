import { expect, it, vi } from 'vitest';
import { ledgerDdl } from '../../../shared/index.ts';
import { describeOracle, fakeOracle, freshOracle } from '../../support/oracle.ts';
import { describePostgres } from '../../support/postgres.ts';
import { faultSuite } from './faults.ts';
import { shapesOf, syntaxErrors } from './grammar.ts';
import { sourceSuite } from './source.ts';
import { targetSuite } from './target.ts';

// Its clocks skip 02:30 on 9 March 2031.
vi.stubEnv('TZ', 'America/New_York');

function once<T>(make: () => Promise<T>) {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

// The suites are in one file, so that the parser, which is slow to warm up, sees the SQL of them all.
const [fake, live] = [once(fakeOracle), once(freshOracle)];

describePostgres('an Oracle target, on the fake', () => targetSuite(fake));
describePostgres('an Oracle source, on the fake', () => sourceSuite(fake));
describePostgres('the fake Oracle', () => faultSuite(fake));
describeOracle('an Oracle target', () => targetSuite(live));
describeOracle('an Oracle source', () => sourceSuite(live));

describePostgres("Oracle's SQL", () => {
  it('passes an independent parser', async () => {
    const script = await ledgerDdl({ connection: 'oracle://a:b@host/db', table: 'sales.t' }, { role: 'LOADER' });
    const printed = script.replace('SET DEFINE OFF\n', '').split(/\n\/\n|(?<=^(?:GRANT|INSERT).*;)\n/m);
    const shapes = shapesOf([...(await fake()).server.statements, ...printed.filter(Boolean)]);
    expect(shapes.length).toBeGreaterThan(100);
    const errors = shapes.flatMap((sql) =>
      syntaxErrors(sql)
        .slice(0, 1)
        .map((error) => `${error} in ${sql}`),
    );
    expect(errors).toEqual([]);
  }, 180_000);

  it.each([
    'SELECT 1',
    'SELECT a FROM t AS s',
    'SELECT a FROM t WHERE a = 1 LIMIT 1',
    'UPDATE t SET a = s.a FROM s',
    'INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING',
    'CREATE TABLE t (a NUMBER,)',
  ])('and the parser refuses %s', (sql) => expect(syntaxErrors(sql)).not.toEqual([]));
});
