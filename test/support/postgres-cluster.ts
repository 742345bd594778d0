import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { programIn } from './postgres-programs.ts';

/** A temporary folder that holds one server's data, as `data`, and its log. */
export interface Cluster {
  readonly programs: string;
  readonly folder: string;
  /** Who runs the server. Left out, the current user. */
  readonly owner?: Owner;
}

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

/** PostgreSQL refuses to run as root, so root borrows another account. */
export function chooseOwner(): Owner | undefined {
  if (process.getuid?.() !== 0) return undefined;
  for (const user of ['postgres', 'nobody']) {
    const [uid, gid] = ['-u', '-g'].map((flag) => spawnSync('id', [flag, user], { encoding: 'utf8' }));
    if (uid.status === 0 && gid.status === 0) return { uid: Number(uid.stdout), gid: Number(gid.stdout) };
  }
  throw new Error('PostgreSQL cannot run as root, and there is no user "postgres" or "nobody" to run it as.');
}

/** Runs `initdb` or `pg_ctl` on the cluster. A failure carries the end of the log. */
export async function control(cluster: Cluster, program: 'initdb' | 'pg_ctl', args: readonly string[]): Promise<void> {
  const logPath = join(cluster.folder, 'log');
  // The server inherits this output, so a pipe would never close.
  const log = openSync(logPath, 'a');
  const child = spawn(programIn(cluster.programs, program), ['--pgdata', 'data', ...args], {
    ...cluster.owner,
    cwd: cluster.folder,
    env: { ...withoutPostgresSettings(process.env), LC_ALL: 'C' },
    stdio: ['ignore', log, log],
  });
  closeSync(log);
  const [status] = await once(child, 'exit');
  if (status !== 0) throw new Error(`${program} ${args[0]} failed:\n${readFileSync(logPath, 'utf8').slice(-2000)}`);
}

/** Stops the server, if it runs, and deletes the folder. */
export async function destroy(cluster: Cluster): Promise<void> {
  try {
    if (existsSync(join(cluster.folder, 'data', 'postmaster.pid'))) {
      await control(cluster, 'pg_ctl', ['stop', '--wait', '--mode', 'immediate']);
    }
  } finally {
    rmSync(cluster.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Drops PGHOST, PGOPTIONS and their kin, which are meant for the user's own servers. */
export function withoutPostgresSettings(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith('PG')));
}
