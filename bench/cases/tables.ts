import { execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { programIn } from '../../test/support/postgres-programs.ts';
import type { BareJob, Case, Command, FigureCase } from '../case.ts';
import { CLI } from '../jobs.ts';
import { duration, median, verdict } from '../measure.ts';
import { type Bench, check, timeJob, weighJob } from '../run-job.ts';
import { digestOf, TABLE, type TableWorkload, tableOf, W2, w1 } from '../workloads/tables.ts';

const W1_RATIO = 1.3;
const W1_MEGABYTES = 400;
const W2_MEGABYTES = 600;
const W2_FIRST_SECONDS = 1;
const POLL_MS = 10;

/** Runs something that copies the table into a new, empty one, checks the rows, and returns its figure. */
type Copy = (run: (from: string, to: string) => Promise<number>) => Promise<number>;

async function withSource<T>(bench: Bench, workload: TableWorkload, work: (copy: Copy) => Promise<T>): Promise<T> {
  const { url } = await bench.postgres();
  const source = await tableOf(url, workload, true);
  try {
    const expected = await digestOf(source);
    return await work(async (run) => {
      const target = await tableOf(url, workload, false);
      try {
        const figure = await run(source.url, target.url);
        check('The copy', await digestOf(target), expected);
        return figure;
      } finally {
        await target.drop();
      }
    });
  } finally {
    await source.drop();
  }
}

const load = (node: string, from: string, to: string): Command => [node, CLI, 'load', from, to, '--from-table', TABLE];
const millrace = (from: string, to: string): BareJob => ({
  label: 'Millrace',
  commands: ({ node }) => [load(node, from, to)],
});

function pipedPsql(psql: string, from: string, to: string): BareJob {
  const side = (url: string, way: string): string => `"$0" -X -d "${url}" -c "COPY ${TABLE} ${way} (FORMAT binary)"`;
  const script = `${side('$1', 'TO STDOUT')} | ${side('$2', 'FROM STDIN')}`;
  return { label: 'two piped `psql`', commands: () => [['sh', '-c', script, psql, from, to]] };
}

function w1Case(name: string, rows: number, runs: number): FigureCase {
  return {
    kind: 'figure',
    name,
    work: `W1, ${rows / 1e6}M rows, PostgreSQL -> PostgreSQL`,
    measure: (bench) =>
      withSource(bench, w1(rows), async (copy) => {
        const psql = programIn((await bench.postgres()).programs, 'psql');
        const sides = [millrace, pipedPsql.bind(null, psql)].map((job) => ({ job, times: [] as number[] }));
        for (let run = 0; run < runs; run++) {
          for (const { job, times } of run % 2 === 0 ? sides.toReversed() : sides)
            times.push(await copy((from, to) => timeJob(job(from, to), bench)));
        }
        const [ours, theirs] = sides.map(({ times }) => median(times));
        const megabytes = await copy((from, to) => weighJob(millrace(from, to), bench));
        return {
          runs,
          measured: `${duration(ours)} (${Math.round((ours / rows) * 1e9)} ns a row); ${Math.ceil(megabytes)} MB`,
          peer: `two piped \`psql\`: ${duration(theirs)}`,
          ratio: `${(ours / theirs).toFixed(2)} ×`,
          goal: `at most ${W1_RATIO} ×; ${W1_MEGABYTES} MB`,
          verdict: verdict(ours / theirs <= W1_RATIO && megabytes <= W1_MEGABYTES),
        };
      }),
  };
}

/** The seconds from the start of the process until the target's server reports that it has taken a row. */
async function timeFirstRows({ node }: Bench, from: string, to: string): Promise<number> {
  const watcher = new pg.Client(to);
  await watcher.connect();
  const [program, ...args] = load(node, from, to);
  const start = performance.now();
  const loading = promisify(execFile)(program, args);
  const ended = loading.then(() => true);
  try {
    const taken = 'SELECT FROM pg_stat_progress_copy WHERE datname = current_database() AND tuples_processed > 0';
    while ((await watcher.query(taken)).rowCount === 0) if (await Promise.race([ended, setTimeout(POLL_MS)])) break;
    return (performance.now() - start) / 1000;
  } finally {
    await watcher.end();
    await ended;
  }
}

export const TABLES: readonly Case[] = [
  w1Case('w1-5m', 5e6, 5),
  { ...w1Case('w1-77m', 77e6, 1), onlyByName: true },
  {
    kind: 'figure',
    name: 'w2-postgres',
    work: 'W2, PostgreSQL -> PostgreSQL',
    measure: (bench) =>
      withSource(bench, W2, async (copy) => {
        const first = await copy((from, to) => timeFirstRows(bench, from, to));
        const megabytes = await copy((from, to) => weighJob(millrace(from, to), bench));
        return {
          measured: `${Math.ceil(megabytes)} MB; first rows after ${duration(first)}`,
          goal: `at most ${W2_MEGABYTES} MB; ${W2_FIRST_SECONDS} s`,
          verdict: verdict(megabytes <= W2_MEGABYTES && first <= W2_FIRST_SECONDS),
        };
      }),
  },
];
