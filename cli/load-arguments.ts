import { statSync } from 'node:fs';
import { dirname, extname } from 'node:path';
import type { Command } from 'commander';
import { ConfigError } from '../shared/errors.ts';
import { DEFAULT_TARGET } from '../shared/pipeline/defaults.ts';
import { classify, isPipelineFile } from '../shared/pipeline/location.ts';
import type { Draft } from '../shared/pipeline/resolve.ts';
import { FLAGS } from './flags.ts';

export interface LoadArguments {
  readonly sources: readonly string[];
  readonly target: string;
  /** Said before the run, where the arguments have a second reading. */
  readonly notice?: string;
}

/**
 * Tells the sources from the target. A shell turns `load *.csv` into `load a.csv b.csv c.csv`, so a last argument
 * that is an existing data file may be a source. It is taken as the target only in the fixed form
 * `SOURCE TARGET --mode replace`.
 */
export function splitArguments(paths: readonly string[], flags: { to?: string; mode?: string }): LoadArguments {
  const [first = '', last = first] = [paths[0], paths.at(-1)];
  if (isPipelineFile(first)) throw new ConfigError(`${first} is a pipeline file. Use: millrace run ${first}`);
  if (flags.to !== undefined) return { sources: paths, target: flags.to };
  if (paths.length === 1) return { sources: paths, target: DEFAULT_TARGET };
  const split = { sources: paths.slice(0, -1), target: last };
  if (classify(last) !== 'file') return split;
  const asSource = `If it is a source, name the target too: --to ${DEFAULT_TARGET}`;
  // Windows shells leave a glob as it is.
  if (last.includes('*')) throw new ConfigError(`The target is a glob. ${asSource}`);
  if (!isFile(last)) return split;
  if (paths.length > 2) {
    throw new ConfigError(
      `${last} exists, and may be one of the sources. To overwrite it, write --to ${last} --mode replace. ${asSource}`,
    );
  }
  if (flags.mode === undefined || flags.mode === 'append') {
    throw new ConfigError(`The target ${last} exists. To overwrite it, add --mode replace. ${asSource}`);
  }
  const alike = dirname(first) === dirname(last) && extname(first) === extname(last);
  return alike ? { ...split, notice: `${last} is taken as the target, not as a source, and is replaced.` } : split;
}

/** The pipeline that arguments stand for. Its mistakes are told by flag, since it has no keys. */
export function draftOfArguments(sources: readonly string[], target: string): Draft {
  const names = new Map([
    ['target', 'TARGET'],
    ...sources.map((_, index): [string, string] => [`source.${index}`, 'SOURCE']),
    ...FLAGS.map((flag): [string, string] => [flag.key, flag.name]),
  ]);
  return { input: { source: sources, target }, base: process.cwd(), names };
}

/** The pipeline file that is the argument of a command which also takes data. Undefined if no argument is one. */
export async function pipelineAmong(command: Command): Promise<Draft | undefined> {
  if (!command.args.some(isPipelineFile)) return undefined;
  if (command.args.length > 1 || command.opts().to !== undefined)
    throw new ConfigError('A pipeline file names its own source and target. Give it alone.');
  return (await import('../shared/pipeline/file.ts')).readPipelineFile(command.args[0]);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
