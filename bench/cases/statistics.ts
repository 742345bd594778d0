import { readdirSync, readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Case, LoadJob } from '../case.ts';
import { millrace } from '../jobs.ts';
import { duration, median, verdict } from '../measure.ts';
import { inNewFolder, timeJob } from '../run-job.ts';
import { postgresTable } from '../sinks.ts';
import { W5 } from '../workloads/employees.ts';

const MOST_SHARE = 0.02;
const SAMPLE_MICROSECONDS = 200;
/** A profile of the bundle would not tell which file a function is from. */
const MAIN = fileURLToPath(new URL('../../cli/main.ts', import.meta.url));
/** The meter, the merging of what it gathered, and every reading of the clock, whatever that is for. */
const COUNTED = /\/shared\/(engine\/(meter|waiting)|summary\/statistics)\.ts$|^node:internal\/perf\//;
/** These close a buffer when the source pauses, which is no part of the statistics. */
const EARLY_CLOSE = ['settlesWithin', 'settled'];

/** The seconds in which that code, or anything that it calls, was running. */
function metered({ nodes, samples = [], timeDeltas = [] }: Profiler.Profile): number {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const counts = ({ callFrame }: Profiler.ProfileNode): boolean =>
    (COUNTED.test(callFrame.url) && !EARLY_CLOSE.includes(callFrame.functionName)) ||
    callFrame.functionName === 'largeValuesIn';
  const inside = new Set(nodes.filter(counts).map(({ id }) => id));
  for (const id of inside) {
    const node = byId.get(id);
    // What `Meter.timing` calls is the load's own work.
    if (node?.callFrame.functionName !== 'timing') for (const child of node?.children ?? []) inside.add(child);
  }
  return samples.reduce((sum, id, index) => sum + (inside.has(id) ? timeDeltas[index] : 0), 0) / 1e6;
}

function profiled(job: LoadJob, folder: string): LoadJob {
  // The workers take no flags from the command line.
  const options = `NODE_OPTIONS=--cpu-prof --cpu-prof-dir=${JSON.stringify(folder)} --cpu-prof-interval=${SAMPLE_MICROSECONDS}`;
  return {
    ...job,
    commands: async (...given) =>
      (await job.commands(...given)).map(([, , ...args]) => ['env', options, process.execPath, MAIN, ...args]),
  };
}

export const STATISTICS: readonly Case[] = [
  {
    kind: 'figure',
    name: 'statistics-cost',
    work: 'Gathering statistics, W5 -> PostgreSQL',
    async measure(bench, runs) {
      const job = millrace(W5, postgresTable);
      const whole = await timeJob(job, bench);
      const costs: number[] = [];
      for (let run = 0; run < runs; run++) {
        await inNewFolder(bench, async (folder) => {
          await timeJob(profiled(job, folder), bench);
          const profiles = readdirSync(folder).map((file) => JSON.parse(readFileSync(join(folder, file), 'utf8')));
          if (profiles.length < 2) throw new Error('No worker thread was profiled.');
          costs.push(profiles.reduce((sum, profile) => sum + metered(profile), 0));
        });
      }
      const cost = median(costs);
      if (cost === 0) throw new Error('The profiles have no sample in shared/engine/meter.ts.');
      return {
        runs,
        measured: duration(cost),
        peer: `the whole load: ${duration(whole)}`,
        ratio: `${((100 * cost) / whole).toFixed(2)}%`,
        goal: `under ${100 * MOST_SHARE}%`,
        verdict: verdict(cost / whole < MOST_SHARE),
        note: 'The time in shared/engine/meter.ts and waiting.ts, shared/summary/statistics.ts, the search for large values and readings of the clock, with all that they call, summed over the CPU profiles of all threads, against the wall time of a load with no profiler. Collecting their garbage is not counted.',
      };
    },
  },
];
