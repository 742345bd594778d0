import type { ChildProcess } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { startProxy } from '../../bench/faults/proxy.ts';
import type { Database } from './site.ts';

const HOOK = fileURLToPath(new URL('strike.cjs', import.meta.url));

/** The environment in which the command is killed, or fails, as it is about to give a file a path that matches. */
export function strikingAt(path: RegExp, how: 'kill' | 'failure') {
  return { NODE_OPTIONS: `--require ${JSON.stringify(HOOK)}`, STRIKE_PATH: path.source, STRIKE_WITH: how };
}

/** A database behind a proxy. After `kill`, that process dies in place of the first COMMIT at which `isDue` holds. */
export async function behindProxy(database: Database) {
  let order: { child: ChildProcess; isDue(): Promise<boolean> } | undefined;
  const proxy = await startProxy(database.url, async (sql) => {
    if (!order || !/(^|;)\s*COMMIT\b/i.test(sql) || !(await order.isDue())) return 'pass';
    order?.child.kill('SIGKILL');
    order = undefined;
    return 'cut';
  });
  onTestFinished(() => proxy.close());
  return {
    url: proxy.url,
    query: database.query,
    kill(child: ChildProcess, isDue: () => Promise<boolean>) {
      order = { child, isDue };
    },
  };
}

/** Makes a PostgreSQL table that takes any row, and then fails the COMMIT. Returns what mends it. */
export async function failingAtCommit(database: Database, name: string) {
  await database.query(`CREATE TABLE ${name} (id integer, name text);
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON ${name} INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`);
  return () => database.query('DROP FUNCTION refuse CASCADE');
}
