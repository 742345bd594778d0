import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

const DEBIAN_ROOT = '/usr/lib/postgresql';
const SUFFIX = process.platform === 'win32' ? '.exe' : '';

export const NO_POSTGRES =
  'PostgreSQL is not installed. Install it, or set MILLRACE_PG_BIN to the folder that holds initdb and pg_ctl.';

/** The folder of PostgreSQL's programs, if there is one. Where MILLRACE_PG_BIN is set, no other is tried. */
export function findPostgres(): string | undefined {
  const chosen = process.env.MILLRACE_PG_BIN;
  const folders = chosen ? [chosen] : [...pathFolders(), ...pgConfigFolders(), ...debianFolders()];
  const found = folders.find((folder) => ['initdb', 'pg_ctl'].every((name) => existsSync(programIn(folder, name))));
  // A folder on the PATH may hold links to only some of the programs.
  return found && dirname(realpathSync(programIn(found, 'initdb')));
}

export function programIn(folder: string, name: string): string {
  return join(folder, name + SUFFIX);
}

function pathFolders(): string[] {
  return (process.env.PATH ?? '').split(delimiter).filter(Boolean);
}

function pgConfigFolders(): string[] {
  const { status, stdout } = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' });
  return status === 0 ? [stdout.trim()] : [];
}

function debianFolders(): string[] {
  const versions = existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(DEBIAN_ROOT, version, 'bin'));
}
