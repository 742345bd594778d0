import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPipeline } from '../../shared/job/run.ts';
import { resolvePipeline } from '../../shared/pipeline/resolve.ts';
import { tempFolder } from '../support/files.ts';

/** Runs a pipeline in a folder. Left out, its source is `in.csv`. */
export async function runIn(folder: string, pipeline: object, sizes?: { pieceBytes: number }) {
  return runPipeline(await resolvePipeline({ input: { source: 'in.csv', ...pipeline }, base: folder }), { sizes });
}

/** Writes `in.csv` to one file, in a new folder. */
export async function write(csv: string, target: { path: string; [key: string]: unknown }, pipeline: object = {}) {
  const folder = tempFolder({ 'in.csv': csv });
  const summary = await runIn(folder, { target, ...pipeline });
  const path = join(folder, target.path);
  return { folder, path, summary, error: summary.failures[0]?.message, bytes: () => readFileSync(path) };
}

export const lines = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => `${line(index)}\n`).join('');
