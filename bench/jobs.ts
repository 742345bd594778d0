import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { forward, serve } from '../test/support/loopback.ts';
import { programIn } from '../test/support/postgres-programs.ts';
import { awsEnvironment, startS3 } from '../test/support/s3-server.ts';
import type { BareJob, Command, LoadJob, Output, Served, Sink, Tools } from './case.ts';
import { csvFile, duckdbTable, postgresTable } from './sinks.ts';
import { literal } from './sql.ts';
import type { Workload } from './workloads/workload.ts';

export const CLI = fileURLToPath(new URL('../dist/millrace.cjs', import.meta.url));
const FUNCTIONS = fileURLToPath(new URL('../dist/functions/index.cjs', import.meta.url));
export const DUCKDB_PEER = fileURLToPath(new URL('./duckdb-peer.cjs', import.meta.url));

/** `millrace load`, with default options but for those given. */
export function millrace(workload: Workload, sink: Sink, ...options: string[]): LoadJob {
  return {
    label: options.length > 0 ? `\`${options.join(' ')}\`` : 'Millrace',
    workload,
    sink,
    commands: (tools, { source }, output) => [[...load(tools, source, output), ...options]],
  };
}

/** `millrace load` of a prefix in fauxqs, through a proxy that holds each request back. */
export function millraceFromS3(workload: Workload, sink: Sink, delayMs: number): LoadJob {
  return {
    ...millrace(workload, sink),
    label: delayMs > 0 ? `${delayMs} ms added` : 'no delay added',
    async serve({ files }): Promise<Served> {
      const s3 = await startS3();
      const proxy = await serve(async (call) => {
        if (delayMs > 0) await setTimeout(delayMs);
        return forward(s3.url, call);
      });
      const stop = (): Promise<void> => proxy.stop().finally(s3.stop);
      try {
        await s3.client.createBucket({ Bucket: 'bench' });
        await s3.putFiles('bench', 'in/', files);
      } catch (error) {
        await stop();
        throw error;
      }
      return { source: 's3://bench/in/', env: awsEnvironment(proxy.url), stop };
    },
  };
}

export function millraceForEachFile(workload: Workload, sink: Sink): LoadJob {
  return {
    label: 'one load for each file',
    workload,
    sink,
    commands: (tools, { files }, output) => files.map((file) => load(tools, file, output)),
  };
}

export function psqlCopy(workload: Workload): LoadJob {
  return {
    label: '`psql \\copy`',
    workload,
    sink: postgresTable,
    commands: async (tools, { source }, { target, table }) => {
      const psql = programIn((await tools.postgres()).programs, 'psql');
      const copy = `\\copy ${table} FROM ${literal(source)} WITH (FORMAT csv, HEADER, ENCODING 'UTF8')`;
      return [[psql, '--no-psqlrc', '--command', copy, '--dbname', target]];
    },
  };
}

export function duckdbToCsv(workload: Workload): LoadJob {
  return {
    label: 'DuckDB',
    workload,
    sink: csvFile,
    commands: ({ node }, { source }, { target }) => [
      [node, DUCKDB_PEER, ':memory:', `COPY (FROM read_csv(${literal(source)})) TO ${literal(target)}`],
    ],
  };
}

export function duckdbReader(workload: Workload): LoadJob {
  return {
    label: "DuckDB's own reader",
    workload,
    sink: duckdbTable,
    commands: ({ node }, { source }, { target, table }) => [
      [node, DUCKDB_PEER, target, `COPY ${table} FROM ${literal(source)} (HEADER)`],
    ],
  };
}

export const bareNode: BareJob = { label: '`node -e 0`', commands: ({ node }) => [[node, '-e', '0']] };

/** What a function does before its first event: Node starts, and loads the bundle with no compile cache. */
export const handlerStart: BareJob = {
  label: "the functions' bundle",
  commands: ({ node }) => [[node, '-e', 'require(process.argv[1])', FUNCTIONS]],
};

function load({ node }: Tools, source: string, { target, table }: Output): Command {
  return [node, CLI, 'load', source, target, ...(table ? ['--table', table] : [])];
}
