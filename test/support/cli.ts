import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { afterFile } from './cleanup.ts';
import { tempFolder } from './files.ts';
import { withoutPostgresSettings } from './postgres-cluster.ts';

export const CLI = fileURLToPath(new URL('../../dist/millrace.cjs', import.meta.url));

export interface CliOptions {
  /** Left out, an empty temporary folder. */
  readonly cwd?: string;
  /** Added to this process's environment. `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
}

export interface CliResult {
  /** Null if a signal ended the process. */
  readonly status: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs the built command to its end. A failure is a result, not an error. */
export function runCli(args: readonly string[], options: CliOptions = {}): Promise<CliResult> {
  const { child, result } = spawnCli(args, options);
  child.stdin.end();
  return result;
}

/** Starts the built command, for tests that signal it. If it outlives the test file, it is killed. */
export function spawnCli(
  args: readonly string[],
  { cwd = tempFolder(), env }: CliOptions = {},
): { child: ChildProcessWithoutNullStreams; result: Promise<CliResult> } {
  const child = spawn(process.execPath, [CLI, ...args], {
    cwd,
    env: { ...withoutPostgresSettings(process.env), NODE_EXTRA_CA_CERTS: undefined, FORCE_COLOR: undefined, ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const result = once(child, 'close').then(([status, signal]) => ({ status, signal, ...output }));
  afterFile(() => child.kill('SIGKILL') && result);
  return { child, result };
}
