import { execFileSync, spawnSync } from 'node:child_process';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import duckdb from '@duckdb/node-bindings';
import { queryPostgres } from '../test/support/postgres-database.ts';
import type { Result } from './measure.ts';

const HEADINGS = ['Case', 'Work', 'Millrace', 'Peer', 'Ratio', 'Goal', 'Result', 'Runs'];

export function markdownTable(results: readonly Result[]): string {
  const rows = results.map(({ name, work, measured, peer, ratio, goal, verdict, runs }) => {
    return [name, work, measured, peer, ratio, goal, verdict, runs];
  });
  return [HEADINGS, HEADINGS.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** The hardware and the versions, without which the figures mean nothing. */
export async function describeMachine(node: string, postgresUrl: string | undefined): Promise<string> {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GB of memory`;
  const versions = [
    `Node ${execFileSync(node, ['--version'], { encoding: 'utf8' }).trim()}`,
    `DuckDB ${duckdb.library_version()}`,
  ];
  if (postgresUrl) {
    const [{ server_version }] = await queryPostgres(postgresUrl, 'SHOW server_version');
    versions.push(`PostgreSQL ${server_version} with stock settings on loopback`);
  }
  return `${availableParallelism()} cores of ${processor()}, ${memory}, ${type()} ${machine()}. ${versions.join(', ')}.`;
}

/** On Arm Linux, Node often knows no model where lscpu does. */
function processor(): string {
  const { stdout } = spawnSync('lscpu', { encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } });
  return /^Model name:\s*(.+)$/m.exec(stdout ?? '')?.[1] ?? cpus()[0].model;
}
