import type { Summary, TableSummary, TaskSummary } from '../shared/summary/summary.ts';
import { count, plural, printable, size } from './text.ts';

/**
 * The table that closes a run. It is laid out here because a table library takes longer to load than a small file
 * does. Only the last column holds names, so no width depends on how wide a terminal draws a character.
 */
export function summaryTable(summary: Summary, more = ''): string {
  return [totals(summary) + more, ...(summary.statistics ? [summary.statistics.bottleneck] : [])].join('\n');
}

function totals(summary: Summary): string {
  const { rows, files, targets, seconds } = summary;
  const [only] = targets.length === 1 ? targets : [];
  const head = ['read', 'written', 'rejected', 'bytes', 'time', 'rows/s'];
  const parts = only ? [] : targets.map((target) => ({ cells: ['', count(target.rows)], name: target.name }));
  const total = [
    count(rows.read),
    count(rows.written),
    count(rows.rejected),
    size(summary.bytes),
    `${seconds.toFixed(2)} s`,
    count(seconds > 0 ? rows.written / seconds : 0),
  ];
  const widths = head.map((title, index) => Math.max(title.length, total[index]?.length ?? 0));
  const line = (cells: readonly string[], name: string): string =>
    [...widths.map((width, index) => (cells[index] ?? '').padStart(width)), printable(name)].join('  ');
  const rule = line(
    widths.map((width) => '-'.repeat(width)),
    '------',
  );
  const work = [
    plural(summary.buffers, 'buffer'),
    plural(summary.commits, 'commit'),
    plural(summary.workers, 'worker'),
  ];
  const counted = Object.entries(summary.counted ?? {}).map(
    ([name, total]) => `${printable(name)}: ${plural(total, 'row')}`,
  );
  if (summary.tasks) {
    const done = summary.tasks.filter(({ state }) => state === 'done').length;
    return [
      ...(summary.tables ? [...tableLines(summary.tables), ''] : []),
      ...taskLines(summary.tasks),
      '',
      ...counted,
      `${count(rows.written)} rows written in ${seconds.toFixed(2)} s; ${count(done)} of ${plural(summary.tasks.length, 'task')} done`,
    ].join('\n');
  }
  if (summary.tables)
    return [
      ...tableLines(summary.tables),
      '',
      `${count(rows.written)} rows written in ${seconds.toFixed(2)} s; ${plural(files.loaded, 'table')} loaded, ${count(files.skipped)} skipped, ${count(files.failed)} failed`,
    ].join('\n');
  return [
    line(head, 'target'),
    rule,
    ...parts.map(({ cells, name }) => line(cells, name)),
    ...(parts.length > 0 ? [rule] : []),
    line(total, only?.name ?? 'total'),
    '',
    ...counted,
    `${plural(files.loaded, 'file')} loaded, ${count(files.skipped)} skipped, ${count(files.failed)} failed; ${work.join(', ')}`,
  ].join('\n');
}

/** One sentence, if anything failed. */
export function whatFailed({ failures, tables, tasks }: Summary): string | undefined {
  const task = tasks?.find(({ state }) => state === 'failed');
  if (task) return `The task ${task.name} failed.`;
  return failures.length > 0 ? `${plural(failures.length, tables ? 'table' : 'file')} failed.` : undefined;
}

const known = (rows: number | undefined): string => (rows === undefined ? '' : count(rows));

function taskLines(tasks: readonly TaskSummary[]): string[] {
  return aligned([
    ['read', 'written', 'rejected', 'state', 'task'],
    ...tasks.map(({ name, state, rows }) => [
      ...[rows?.read, rows?.written, rows?.rejected].map(known),
      state,
      printable(name),
    ]),
  ]);
}

function tableLines(tables: readonly TableSummary[]): string[] {
  return aligned([
    ['written', 'rejected', 'in source', 'in target', 'state', 'table'],
    ...tables.map(({ source, target, state, rows, sourceRows, targetRows }) => [
      ...[rows.written, rows.rejected, sourceRows, targetRows].map(known),
      state,
      printable(`${source} -> ${target}`),
    ]),
  ]);
}

export function aligned(lines: readonly (readonly string[])[]): string[] {
  const width = (index: number): number => lines.reduce((most, cells) => Math.max(most, cells[index].length), 0);
  const widths = lines[0].slice(0, -1).map((_, index) => width(index));
  return lines.map((cells) => cells.map((cell, index) => cell.padStart(widths[index] ?? 0)).join('  '));
}
