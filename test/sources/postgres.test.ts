import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { connect as connectTarget } from '../../shared/databases/postgres/connection.ts';
import { source } from '../../shared/databases/postgres/source.ts';
import type { Snapshot } from '../../shared/databases/source.ts';
import { TransientError } from '../../shared/errors.ts';
import { describePostgres, freshDatabase, ownPostgres } from '../support/postgres.ts';
import { query, readAll, selectionOf } from './values-subjects.ts';

const STALL_SECONDS = 0.4;

async function reader(url: string, stallSeconds = 60) {
  const session = await source.connect(url, { stallSeconds });
  onTestFinished(() => session.close());
  return session;
}

async function writer(url: string, stallSeconds = 60) {
  const session = await connectTarget(url, { readOnly: false, idleSeconds: 60, stallSeconds });
  onTestFinished(() => session.close());
  return session;
}

/** A proxy that can stop passing bytes, for the connections that it has or for later ones too, and closes none. */
async function blackHole(url: string) {
  const address = new URL(url);
  const port = Number(address.port);
  const sockets: Socket[] = [];
  let frozen = false;
  const listener = createServer({ noDelay: true }, (client) => {
    sockets.push(client.on('error', () => {}));
    if (frozen) return;
    const server = connect({ host: '127.0.0.1', port, noDelay: true }).on('error', () => {});
    sockets.push(server);
    client.pipe(server).pipe(client);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    listener.close();
  });
  address.port = String((listener.address() as AddressInfo).port);
  const swallow = (later: boolean) => {
    frozen = later;
    for (const socket of sockets) socket.unpipe();
  };
  return { url: address.href, swallow };
}

describePostgres('PostgreSQL as a source', () => {
  let database: Awaited<ReturnType<typeof freshDatabase>>;
  beforeAll(async () => {
    database = await freshDatabase();
    await database.query('CREATE TABLE t (id integer); CREATE TABLE sink (v text); CREATE SEQUENCE counter');
  });
  const t = { table: { name: 't' } };

  it("follows domains down, and gives a user's own types as text with no native type", async () => {
    await database.query(`CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN dear AS price; CREATE TYPE mood AS ENUM ('glad');
      CREATE TYPE pair AS (a int, b text); CREATE TABLE own (a dear, b mood, c pair, d varchar(7) NOT NULL);
      INSERT INTO own VALUES (1.5, 'glad', (NULL, 'x y'), 'd')`);
    const [session, own] = [await reader(database.url), { table: { name: 'own' } }];
    const { columns } = await selectionOf(session, own);
    expect(columns.map(({ native }) => native)).toEqual(['numeric(6,2)', undefined, undefined, 'character varying(7)']);
    expect(columns[3].field).toMatchObject({ required: true, maxLength: 7 });
    expect(await readAll(session, own)).toEqual([['1.50', 'glad', '(,"x y")', 'd']]);
  });

  it("does not depend on the login's settings", async () => {
    const settings =
      'TimeZone=Asia/Kolkata DateStyle=German IntervalStyle=sql_standard extra_float_digits=-3 statement_timeout=200';
    const options = settings
      .split(' ')
      .map((setting) => `-c ${setting}`)
      .join(' ');
    const session = await reader(`${database.url}?options=${encodeURIComponent(options)}`);
    const text = `SELECT ARRAY[timestamptz '2031-07-01 09:00+05:30'] a, interval '1 day' b, ARRAY[0.1::float8 + 0.2] c FROM pg_sleep(0.3)`;
    expect(await readAll(session, query(text))).toEqual([
      ['{"2031-07-01 03:30:00+00"}', '1 day', '{0.30000000000000004}'],
    ]);
  });

  it('lets no query write', async () => {
    const session = await reader(database.url);
    for (const call of ["nextval('counter')", "set_config('transaction_read_only', 'off', false)"])
      await expect(readAll(session, query(`SELECT ${call} AS a`))).rejects.toThrow(/read-only|read-write/);
    await expect(session.describe(query('COMMIT; DROP TABLE t'))).rejects.toThrow(/multiple commands/);
  });

  it('shares a snapshot for as long as its session lasts', async () => {
    const [holder, session] = [await reader(database.url), await reader(database.url)];
    const { token: snapshot } = (await holder.snapshot(t)) as Snapshot;
    await database.query('INSERT INTO t VALUES (1)');
    expect(await readAll(session, t, { snapshot })).toEqual([]);
    expect(await readAll(session, t)).toEqual([['1']]);
    // A session that is just starting in another database counts too, for a moment.
    await expect.poll(() => session.openTransactions()).toEqual([]);
  });

  it('hands on rows that have waited, and stops the statement of a session that is closed', async () => {
    const session = await reader(database.url);
    const text =
      "SELECT n, repeat('x', 100) AS v, pg_sleep(CASE n WHEN 200 THEN 600 ELSE 0 END) AS s FROM generate_series(1, 200) n";
    const batches = session.read(await selectionOf(session, query(text)))[Symbol.asyncIterator]();
    expect((await batches.next()).value.rows).toBeGreaterThan(0);
    await session.close();
    const asleep = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    await expect.poll(() => database.query(asleep)).toEqual([]);
  });

  it('shows a login with no rights a transaction that has only begun, by one name until it commits', async () => {
    const server = await ownPostgres({ max_prepared_transactions: '1' });
    const [here, elsewhere] = [await freshDatabase(server), await freshDatabase(server)];
    await here.query("CREATE ROLE plain LOGIN PASSWORD 'plain'; CREATE TABLE t (id integer)");
    const session = await reader(Object.assign(new URL(here.url), { username: 'plain', password: 'plain' }).href);
    await (await writer(elsewhere.url)).run('BEGIN');
    const other = await writer(here.url);
    await other.run('BEGIN');
    const names = await session.openTransactions();
    expect(names).toHaveLength(1);
    await other.run("INSERT INTO t VALUES (1); PREPARE TRANSACTION 'late'");
    expect(await session.openTransactions()).toEqual(names);
    await other.run("COMMIT PREPARED 'late'");
    expect(await session.openTransactions()).toEqual([]);
    expect(await session.tables()).toEqual([]);
  });

  it('waits for a long statement and for a lock, as a source and as a target', async () => {
    const [session, target] = [await reader(database.url, STALL_SECONDS), await writer(database.url, STALL_SECONDS)];
    const holder = await writer(database.url);
    await holder.run('BEGIN; LOCK t');
    const waits = Promise.all([
      readAll(session, query('SELECT count(*) >= 0 AS a FROM t')),
      target.run('SELECT pg_sleep(1.6)'),
    ]);
    await setTimeout(1600);
    await holder.commit();
    expect(await waits).toEqual([[['true']], 1]);
  });

  it.for([
    ['its connection is swallowed', false],
    ['the whole server stops answering', true],
  ] as const)('fails a read, a statement and a bulk load when %s', async ([, later]) => {
    const proxy = await blackHole(database.url);
    const session = await reader(proxy.url, STALL_SECONDS);
    const [idle, loading] = [await writer(proxy.url, STALL_SECONDS), await writer(proxy.url, STALL_SECONDS)];
    const selection = await selectionOf(session, query("SELECT generate_series(1, 1e9::int) n, repeat('x', 999) v"));
    const batches = session.read(selection)[Symbol.asyncIterator]();
    await batches.next();
    const load = await loading.bulk({ name: 'sink' }, [{ name: 'v', type: { kind: 'bytes' } }]);
    proxy.swallow(later);
    const read = async () => {
      while (!(await batches.next()).done);
    };
    const ends = await Promise.allSettled([read(), idle.run('SELECT 1'), load.write(Buffer.alloc(64 << 20), 1)]);
    for (const end of ends) {
      expect(end).toMatchObject({ reason: expect.any(TransientError) });
      expect(end).toMatchObject({ reason: { message: expect.stringContaining('has stalled') } });
    }
    await load.abort();
  });

  it('takes a session that the server ended for a passing fault', async () => {
    const session = await reader(database.url);
    const text = 'SELECT pg_terminate_backend(pg_backend_pid()) AS a, pg_sleep(60) AS b';
    await expect(readAll(session, query(text))).rejects.toThrow(TransientError);
    await expect(session.tables()).rejects.toThrow(TransientError);
  });
});
