import type { FileRecord, History, RunRecord } from '../shared/ledger/entry.ts';
import { count, plural, printable, redact } from './text.ts';

/** How many files, and how many errors, are shown of each run in a list of runs. */
const SHOWN = 5;

/** Each run, with its files and errors under it. With `whole`, none is left out. */
export function historyText({ runs }: History, whole: boolean): string {
  if (runs.length === 0) return 'The ledger has no runs. If it is in a schema of its own, give --ledger-schema.';
  return runs
    .map((run) =>
      linesOf(run, whole ? Infinity : SHOWN)
        .map(printable)
        .join('\n'),
    )
    .join('\n\n');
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
