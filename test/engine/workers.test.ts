import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, expect, it, vi } from 'vitest';
import { load, RunError } from '../../shared/index.ts';
import { tempFile, tempFolder } from '../support/files.ts';

const WORKER = new URL('../../shared/engine/worker.ts', import.meta.url);
const atThirdJob = (action: string) => `
  import { Runner } from '${new URL('runner.ts', WORKER)}';
  import '${WORKER}';
  const { run } = Runner.prototype;
  let requests = 0;
  Runner.prototype.run = function (request) {
    if (++requests === 3) ${action};
    return run.call(this, request);
  };`;

afterEach(() => {
  vi.unstubAllGlobals();
  vi.unstubAllEnvs();
});

it.each([
  ['cannot start', 'throw new Error("broken")', /broken/],
  ['exits', atThirdJob('process.exit(0)'), /exited with status 0/],
  ['fails in a request', atThirdJob('request.id = -1'), /not set up/],
])('fails the run and leaves nothing when a worker %s', async (_, script, cause) => {
  vi.stubGlobal('MILLRACE_WORKER', pathToFileURL(tempFile('worker.mjs', script)).href);
  vi.stubEnv('NODE_OPTIONS', '--unhandled-rejections=none');
  const folder = tempFolder();
  const source = tempFile('in.csv', `id,v\n${'1,some text\n'.repeat(200_000)}`);
  const error = await load(source, join(folder, 'out.csv'), { workers: 2, memory: '1MB' }).catch((error) => error);
  expect(error).toBeInstanceOf(RunError);
  expect(error.message).toMatch(/a worker thread died/);
  expect(error.message).toMatch(cause);
  expect(readdirSync(folder)).toEqual([]);
});
