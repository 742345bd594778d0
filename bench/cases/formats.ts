import type { Case } from '../case.ts';
import { millrace } from '../jobs.ts';
import { duration, median } from '../measure.ts';
import { type Bench, timeJob, weighJob } from '../run-job.ts';
import { csvFile } from '../sinks.ts';
import { FIELD_WIDTH, mixedRows, WRITERS } from '../workloads/formats.ts';

type Format = keyof typeof WRITERS;

/** Each format at one size, at ten times that, and with as many cells as the second in 2,000 columns. */
export const FORMATS: readonly Case[] = (Object.keys(WRITERS) as Format[]).map((format) => ({
  kind: 'figure',
  name: `format-${format}`,
  work: `${format} -> CSV: 100,000 and 1,000,000 rows of 5 columns, and 2,500 of 2,000`,
  async measure(bench, asked) {
    const runs = Math.min(asked, 3);
    const small = await sized(format, 100_000, 5, runs, bench);
    const large = await sized(format, 1_000_000, 5, runs, bench);
    const wide = await sized(format, 2500, 2000, runs, bench);
    return {
      runs,
      verdict: 'reported',
      measured: [small, large, wide]
        .map(({ seconds, megabytes }) => `${duration(seconds)}, ${megabytes} MB`)
        .join('; '),
      ratio: `ten times the rows: ${(large.seconds / small.seconds).toFixed(1)} ×; wide: ${(wide.seconds / large.seconds).toFixed(1)} ×`,
    };
  },
}));

async function sized(
  format: Format,
  rows: number,
  width: number,
  runs: number,
  bench: Bench,
): Promise<{ seconds: number; megabytes: number }> {
  const workload = mixedRows(format, rows, width);
  const widths = workload.columns.map(({ name }) => `${name}:${FIELD_WIDTH}`).join(',');
  const job = millrace(workload, csvFile, ...(format === 'fixed' ? ['--widths', widths] : []));
  const times: number[] = [];
  for (let run = 0; run < runs; run++) times.push(await timeJob(job, bench));
  return { seconds: median(times), megabytes: Math.ceil(await weighJob(job, bench)) };
}
