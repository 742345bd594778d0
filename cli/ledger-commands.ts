import type { Command } from 'commander';
import { ConfigError } from '../shared/errors.ts';
import { historyOf, ledgerScript } from '../shared/inspect/history.ts';
import type { FileRecord, History, RunRecord } from '../shared/ledger/entry.ts';
import { DEFAULT_TARGET } from '../shared/pipeline/defaults.ts';
import { draftOfTarget } from '../shared/pipeline/ledger-draft.ts';
import { isPipelineFile } from '../shared/pipeline/location.ts';
import type { Pipeline } from '../shared/pipeline/model.ts';
import { resolveTargetsOf } from '../shared/pipeline/resolve.ts';
import { count, plural, printable, redact } from '../shared/text.ts';
import type { Action } from './commands.ts';
import { readFlags } from './flags.ts';
import { draftOfArguments } from './load-arguments.ts';

/** How many files, and how many errors, are shown of each run in a list of runs. */
const SHOWN = 5;

export const history: Action = async (command, output) => {
  const { limit, run, table } = command.opts<{ limit: string; run?: string; table?: string }>();
  if (!/^[1-9]\d{0,8}$/.test(limit)) throw new ConfigError('--limit: must be a whole number, 1 or more.');
  const { pipeline, everyTable } = await readTarget(command, table === undefined);
  const result = await historyOf(pipeline, { runs: Number(limit), run, everyTable });
  if (run !== undefined && result.runs.length === 0) throw new ConfigError(`--run: the ledger has no run ${run}.`);
  output.result(result, () => historyText(result, run !== undefined));
  return 0;
};

export const ledgerDdl: Action = async (command, output) => {
  const { role } = command.opts<{ role?: string }>();
  if (role === '') throw new ConfigError('--role: must not be empty.');
  const sql = await ledgerScript((await readTarget(command, false)).pipeline, role);
  output.result({ sql }, () => sql.trimEnd());
  return 0;
};

async function readTarget(command: Command, anyTable: boolean): Promise<{ pipeline: Pipeline; everyTable: boolean }> {
  const [target = DEFAULT_TARGET] = command.args;
  const flags = readFlags(command);
  if (isPipelineFile(target)) {
    const { readPipelineFile } = await import('../shared/pipeline/file.ts');
    return { pipeline: await resolveTargetsOf(await readPipelineFile(target), flags), everyTable: false };
  }
  const draft = draftOfTarget(target, process.cwd(), anyTable, flags);
  const { names } = draftOfArguments([], target);
  return { pipeline: await resolveTargetsOf({ ...draft, names }, flags), everyTable: draft.everyTable };
}

/** Each run, with its files and errors under it. With `whole`, none is left out. */
function historyText({ runs }: History, whole: boolean): string {
  if (runs.length === 0) return 'The ledger has no runs. If it is in a schema of its own, give --ledger-schema.';
  const most = whole ? Infinity : SHOWN;
  return runs.map((run) => linesOf(run, most).map(printable).join('\n')).join('\n\n');
}

function linesOf(
  { id, target, flow, mode, state, started, skipped, errors, files }: RunRecord,
  most: number,
): string[] {
  const total = (key: 'written' | 'rejected'): number => files.reduce((sum, file) => sum + file[key], 0);
  const time = `${new Date(started).toISOString().slice(0, 19)}Z`;
  const width = count(total('written')).length;
  const more = Math.max(0, files.length - most) + Math.max(0, errors.length - most);
  return [
    `${id}  ${time}  ${state}  ${mode} into ${target}${flow === '' ? '' : ` (flow ${flow})`}`,
    `  ${plural(total('written'), 'row')} written, ${count(total('rejected'))} rejected; ${plural(files.length, 'file')} loaded, ${count(skipped)} skipped`,
    ...files.slice(0, most).map((file) => `    ${count(file.written).padStart(width)}  ${file.path}${remarksOn(file)}`),
    ...errors.slice(0, most).map((error) => `    error: ${redact(error)}`),
    ...(more > 0 ? [`    and ${count(more)} more; --run ${id} lists them`] : []),
  ];
}

function remarksOn({ rejected, complete, counts }: FileRecord): string {
  const remarks = [
    ...(rejected > 0 ? [`${count(rejected)} rejected`] : []),
    ...(complete ? [] : ['in part']),
    ...(counts ? [] : ['the target was replaced or dropped since']),
  ];
  return remarks.length > 0 ? `  (${remarks.join('; ')})` : '';
}
