import { load } from '../../shared/index.ts';
import { createDatabase } from '../../test/support/postgres-database.ts';
import type { Case } from '../case.ts';
import { verdict } from '../measure.ts';

const ROWS = 90_000;
const LEAST_ROWS_A_TRIP = 50;
/** The large values of W2: their rows and megabytes. All others have 2 to 6 KB. */
const LARGE = '(2800, 20), (21000, 25), (47000, 40), (66000, 50), (88000, 20)';
const FILL = `INSERT INTO app.w2 SELECT id, '<doc>' || repeat(md5(id::text), coalesce(mb << 15, 64 + id % 128)) || '</doc>'
  FROM generate_series(1, ${ROWS}) id LEFT JOIN (VALUES ${LARGE}) large (at, mb) ON at = id`;
const digestOf = (table: string, id: string, doc: string): string =>
  `SELECT count(*) AS n, md5(string_agg(${id} || md5(${doc}::text), '' ORDER BY ${id})) AS digest FROM ${table}`;

export const ORACLE: readonly Case[] = [
  {
    kind: 'figure',
    name: 'oracle-w2-round-trips',
    work: 'W2, the fake Oracle -> PostgreSQL',
    async measure(bench) {
      const { serveFake } = await import('../../test/support/oracle-fake/fake.ts');
      const { url: postgres } = await bench.postgres();
      const [from, to] = [await createDatabase(postgres), await createDatabase(postgres)];
      const { server, url } = serveFake(from.url);
      try {
        await server.setUp();
        await from.query(await server.postgresSql('CREATE TABLE app.w2 (id NUMBER(9) PRIMARY KEY, doc CLOB)'));
        await from.query(FILL);
        await load({ connection: url, table: 'w2' }, { connection: to.url, table: 'w2' }, { signal: bench.signal });
        const [[read], [written]] = [
          await from.query(digestOf('app.w2', 'id', 'doc')),
          await to.query(digestOf('w2 t (id, doc)', 'id', 'doc')),
        ];
        if (Number(written.n) !== ROWS || written.digest !== read.digest)
          throw new Error('the rows that arrived differ');
        const { roundTrips, lobReads, bytesOut } = server.counts;
        return {
          measured: `1 round trip for every ${Math.floor(ROWS / roundTrips)} rows`,
          goal: `at most 1 for every ${LEAST_ROWS_A_TRIP}`,
          verdict: verdict(roundTrips * LEAST_ROWS_A_TRIP <= ROWS),
          note: `${roundTrips} round trips of the real driver, planning included, for ${bytesOut >> 20} MB. ${lobReads} of them read pieces of the five large values.`,
        };
      } finally {
        await server.stop();
        await Promise.all([from.drop(), to.drop()]);
      }
    },
  },
];
