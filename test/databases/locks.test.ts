import { setTimeout } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { DATABASES } from '../../shared/databases/index.ts';
import { workplace } from '../job/support.ts';
import { describePostgres } from '../support/postgres.ts';

async function holdsAll(kind: 'duckdb' | 'postgres') {
  const { connection } = await workplace(kind);
  const { database } = await DATABASES[kind].database();
  const connect = () => database.connect(connection, { readOnly: false, idleSeconds: 60, stallSeconds: 60 });
  const sessions = [await connect(), await connect(), await connect()];
  const [holder, ...others] = sessions;
  const locks = ['a', 'b'].map((key) => ({ key, shared: false }));
  try {
    await holder.begin(...locks);
    const waits = others.map((session, index) => session.begin(locks[index]));
    expect(await Promise.race([...waits, setTimeout(200, 'waiting')])).toBe('waiting');
    await holder.commit();
    await Promise.all(waits);
  } finally {
    for (const session of sessions) await session.close();
  }
}

it('a DuckDB transaction holds all its locks, and gives all up', () => holdsAll('duckdb'));
describePostgres('a PostgreSQL transaction', () =>
  it('holds all its locks, and gives all up', () => holdsAll('postgres')),
);
