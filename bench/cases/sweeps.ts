import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { queryPostgres } from '../../test/support/postgres-database.ts';
import type { Case, Command, FigureCase, Output } from '../case.ts';
import { CLI } from '../jobs.ts';
import { duration, median, verdict } from '../measure.ts';
import { type Bench, check, timeJob } from '../run-job.ts';
import { postgresTable } from '../sinks.ts';
import { sweepPlot, type Timed } from '../sweep-plot.ts';
import { type Pace, throttle } from '../throttle.ts';
import type { Digest } from '../workloads/checksum.ts';
import { generate } from '../workloads/dataset.ts';
import { W5 } from '../workloads/employees.ts';
import { W3 } from '../workloads/orders.ts';
import { digestOf, TABLE, type TableWorkload, tableOf, W2, w1 } from '../workloads/tables.ts';
import type { Workload } from '../workloads/workload.ts';

const WITHIN = 1.1;
const [KB, MB] = [1 << 10, 1 << 20];

interface Setting {
  readonly label: string;
  readonly flags: readonly string[];
  readonly bytes?: number;
}

const DEFAULT: Setting = { label: 'default', flags: [] };
const SIZES = [32 * KB, 128 * KB, 512 * KB, 2 * MB, 16 * MB].map(sized);
const SSIS_ROWS = ['--buffer-rows', '10000', '--buffer-wait', '0'];
const SSIS: Setting = { label: "SSIS's policy", flags: [...SSIS_ROWS, '--buffer-size', '10MB'] };
/** SSIS does not count large values, so only the rows close its buffers. */
const SSIS_LARGE: Setting = { ...SSIS, flags: [...SSIS_ROWS, '--auto-adjust'] };

function sized(bytes: number): Setting {
  const label = bytes < MB ? `${bytes / KB}KB` : `${bytes / MB}MB`;
  return { label, bytes, flags: ['--buffer-size', label] };
}

/** A source that is made once, for all runs of a sweep. */
interface Input {
  readonly source: readonly string[];
  readonly expected: Digest;
  /** Where the target's server is reached, if not directly. */
  readonly targetHost?: string;
  output(): Promise<Output>;
}

type Open = (bench: Bench, cleanUp: AsyncDisposableStack) => Promise<Input>;

function files(workload: Workload): Open {
  return async (bench) => {
    const { source, expected } = generate(workload, bench.cache);
    return { source: [source], expected, output: () => postgresTable(workload.columns, bench.scratch, bench) };
  };
}

function table(workload: TableWorkload, paces: { source?: Pace; target?: Pace } = {}): Open {
  return async (bench, cleanUp) => {
    const { url } = await bench.postgres();
    const behind = async (address: string, pace?: Pace): Promise<string> =>
      pace ? cleanUp.adopt(await throttle(address, pace), (link) => link.close()).url : address;
    const source = cleanUp.adopt(await tableOf(url, workload, true), ({ drop }) => drop());
    return {
      source: [await behind(source.url, paces.source), '--from-table', TABLE],
      expected: await digestOf(source),
      targetHost: new URL(await behind(url, paces.target)).host,
      async output(): Promise<Output> {
        const target = await tableOf(url, workload, false);
        return { target: target.url, table: TABLE, digest: () => digestOf(target), dispose: target.drop };
      },
    };
  };
}

async function timeSetting(bench: Bench, input: Input, { label, flags }: Setting, first: boolean): Promise<number> {
  const { target, table = TABLE, digest, dispose } = await input.output();
  try {
    const to = new URL(target);
    to.host = input.targetHost ?? to.host;
    const command: Command = [bench.node, CLI, 'load', ...input.source, '--to', to.href, '--table', table, ...flags];
    const seconds = await timeJob({ label, commands: () => [command] }, bench);
    const counted = async (): Promise<Digest> => {
      const [{ count }] = await queryPostgres(target, `SELECT count(*) FROM ${table}`);
      return { ...input.expected, rows: Number(count) };
    };
    check(label, await (first ? digest() : counted()), input.expected);
    return seconds;
  } finally {
    await dispose?.();
  }
}

function sweep(id: string, work: string, open: Open, fixed = SIZES, policy = SSIS): FigureCase {
  const name = `sweep-${id}`;
  return {
    kind: 'figure',
    name,
    work,
    async measure(bench, runs) {
      await using cleanUp = new AsyncDisposableStack();
      const input = await open(bench, cleanUp);
      const sides = [DEFAULT, policy, ...fixed].map((setting) => ({ setting, times: [] as number[] }));
      for (let run = 0; run < runs; run++) {
        // Each round starts elsewhere, which spreads the machine's drift over all settings.
        for (const index of sides.keys()) {
          const { setting, times } = sides[(index + 1 + 2 * run) % sides.length];
          times.push(await timeSetting(bench, input, setting, run === 0));
          console.error(`${name} ${run + 1}/${runs}: ${setting.label} ${duration(times[run])}`);
        }
      }
      const [own, ssis, ...others] = sides.map(
        ({ setting, times }): Timed => ({
          ...setting,
          median: median(times),
          least: Math.min(...times),
          most: Math.max(...times),
        }),
      );
      const [best] = [ssis, ...others].sort((a, b) => a.median - b.median);
      if (bench.plots) {
        const sizes = others.filter(({ bytes }) => bytes !== undefined);
        mkdirSync(bench.plots, { recursive: true });
        writeFileSync(join(bench.plots, `${name}.svg`), sweepPlot(work, sizes, own, ssis));
      }
      const ratio = (other: Timed): string => `${(own.median / other.median).toFixed(2)} ×`;
      const times = [ssis, ...others].map((each) => `${each.label} ${duration(each.median)}`);
      return {
        runs,
        measured: duration(own.median),
        peer: `best fixed (${best.label}): ${duration(best.median)}; SSIS's policy: ${duration(ssis.median)}`,
        ratio: `${ratio(best)}; ${ratio(ssis)}`,
        goal: `at most ${WITHIN} × the best`,
        verdict: verdict(own.median <= WITHIN * best.median),
        note: `${times.join(', ')}. Each setting's first run is checked by checksum, and every run by count.`,
      };
    },
  };
}

const slow: Pace = () => 10 * MB;
/** Of every 20 MB, the last comes at 2 MB a second. */
const alternating: Pace = (passed) => (passed % (20 * MB) < 19 * MB ? Infinity : 2 * MB);
const W2_SETTINGS = [...[128 * KB, 1 * MB, 16 * MB].map(sized), { label: '500 rows', flags: ['--buffer-rows', '500'] }];

export const SWEEPS: readonly Case[] = [
  sweep('w1', 'W1, 5M rows, PostgreSQL -> PostgreSQL', table(w1(5e6))),
  sweep('w2', 'W2, PostgreSQL -> PostgreSQL', table(W2), W2_SETTINGS, SSIS_LARGE),
  sweep('w3', 'W3 -> PostgreSQL', files(W3)),
  sweep('w5', 'W5 -> PostgreSQL', files(W5)),
  sweep('slow', 'A slow source and a slow target, 10 MB/s each', table(w1(350_000), { source: slow, target: slow })),
  sweep('alternating', 'A source that alternates fast and slow', table(w1(1_200_000), { source: alternating })),
];
