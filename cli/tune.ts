import Table from 'cli-table3';
import type { Command } from 'commander';
import { ConfigError, RunError } from '../shared/errors.ts';
import { type Draft, resolvePipeline } from '../shared/pipeline/resolve.ts';
import { checkReportPath, savePage } from '../shared/report/place.ts';
import { count, plural } from '../shared/text.ts';
import { tunePipeline } from '../shared/tune/index.ts';
import type { Tuning } from '../shared/tune/model.ts';
import { tuningPage } from '../shared/tune/page.ts';
import { marksOf } from '../shared/tune/verdict.ts';
import type { Action } from './commands.ts';
import { readFlags } from './flags.ts';
import { draftOfArguments, pipelineAmong, splitArguments } from './load-arguments.ts';
import { type Output, write } from './output.ts';

const LONGEST_BAR = 24;

export const tune: Action = async (command, output) => {
  const { runs, task, report } = command.opts<{ runs: string; task?: string; report?: string }>();
  if (!/^[1-9]\d{0,3}$/.test(runs)) throw new ConfigError('--runs: must be a whole number, from 1 to 9999.');
  const pipeline = await resolvePipeline((await pipelineAmong(command)) ?? draftOf(command), readFlags(command));
  if (report !== undefined) await checkReportPath(report, pipeline);
  const tuning = await tunePipeline(pipeline, {
    runs: Number(runs),
    task,
    signal: cancelling(output),
    onRun: ({ run, total, label }) => write(process.stderr, `run ${run} of ${total}: ${label}`),
  });
  if (report !== undefined) await savePage(report, await tuningPage(tuning, pipeline.name));
  output.remarks({ notices: tuning.notices, failures: [] });
  output.result(tuning, () => tuningTable(tuning));
  return 0;
};

function draftOf(command: Command): Draft {
  const { sources, target } = splitArguments(command.args, command.opts());
  return draftOfArguments(sources, target);
}

/** The first signal lets the sweep remove its twins, for as long as that takes. The second ends the process. */
function cancelling(output: Output): AbortSignal {
  const controller = new AbortController();
  const left = 'tune was stopped while it cleaned up. Remove any schema or folder with millrace_tune_ in its name.';
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      if (controller.signal.aborted) process.exit(output.failure(new RunError(left)));
      controller.abort(new RunError(`The sweep was cancelled by ${signal}.`));
    });
  }
  return controller.signal;
}

/** Each setting with its times and a bar, and then what they mean. */
function tuningTable(tuning: Tuning): string {
  const { trials, rows, runs, verdict } = tuning;
  const slowest = Math.max(...trials.map(({ seconds }) => seconds));
  const table = new Table({
    head: ['Setting', 'Buffers', 'Seconds', 'Range', 'Time'],
    colAligns: ['left', 'right', 'right', 'right', 'left'],
    style: { head: [], border: [], compact: true },
  });
  for (const trial of trials) {
    const { label, buffers, seconds, times } = trial;
    const range = `${Math.min(...times).toFixed(2)}-${Math.max(...times).toFixed(2)}`;
    const bar = '█'.repeat(Math.max(1, Math.round((LONGEST_BAR * seconds) / slowest)));
    table.push([label, count(buffers), seconds.toFixed(2), range, `${bar} ${marksOf(tuning, trial)}`.trimEnd()]);
  }
  return [table.toString(), `${plural(rows.read, 'row')}; medians of ${plural(runs, 'run')}.`, ...verdict].join('\n');
}
