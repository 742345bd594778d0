import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { queryPostgres } from '../../test/support/postgres-database.ts';
import type { PostgresServer } from '../../test/support/postgres-server.ts';
import { Random } from '../workloads/random.ts';
import { CLI, type Ended, HOOK, type Running, start } from './processes.ts';
import { type Input, type InputFile, type Scenario, writeInput } from './scenario.ts';
import { duckdbSink, folderSink, postgresSink, type Sink } from './sinks.ts';
import type { Request, Step } from './step.ts';

/** What trials share. Only one at a time uses the server, as some restart it. */
export interface Rig {
  readonly server?: PostgresServer;
  /** The path of the bundled step.ts. */
  readonly step: string;
}

/** How one process differs from a plain load of all the input. */
export interface Launch {
  readonly files?: readonly InputFile[];
  /** Reaches the target by another way. */
  readonly place?: string;
  readonly leaseSeconds?: number;
  /** Preloads hook.cjs. */
  readonly hook?: { readonly step: number; readonly signal: NodeJS.Signals };
  /** A command that runs Node. */
  readonly through?: readonly string[];
}

const COLUMNS = { id: 'int64', amount: 'int32', note: 'text' };
const ITEM_SIZE = '10KB';
const BUFFER_ROWS = 64;

/** The input and the target of one fault, and the processes that load the one into the other. */
export class Trial {
  readonly rig: Rig;
  readonly scenario: Scenario;
  readonly random: Random;
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'millrace-fault-')));
  /** Holds all that Millrace writes to files. */
  readonly out = join(this.folder, 'out');
  readonly rejectsPath = join(this.out, 'rejects.jsonl');
  readonly schema = basename(this.folder).toLowerCase().replaceAll('-', '_');
  readonly input: Input;
  readonly sink: Sink;
  readonly #started: Running[] = [];
  readonly #undo: (() => unknown)[] = [];

  constructor(rig: Rig, scenario: Scenario, seed: number) {
    this.rig = rig;
    this.scenario = scenario;
    this.random = new Random(seed);
    this.input = writeInput(this.random, scenario, this.folder);
    mkdirSync(this.out);
    if (scenario.target === 'postgres') this.sink = postgresSink(this.server.url, this.schema);
    else if (scenario.target === 'duckdb') this.sink = duckdbSink(join(this.out, 'db.duckdb'), this.schema);
    else this.sink = folderSink(join(this.out, 'parts'));
  }

  get server(): PostgresServer {
    assert(this.rig.server, 'this trial needs PostgreSQL');
    return this.rig.server;
  }

  /** Starts `millrace load`. */
  command(launch: Launch = {}): Running {
    const { target, mode, declared, split, connections, commitRows, rejects } = this.scenario;
    const flags = {
      to: launch.place ?? this.sink.place,
      table: target !== 'folder' && `${this.schema}.t`,
      mode,
      key: mode === 'upsert' && 'id',
      columns: declared && Object.entries(COLUMNS).map((column) => column.join(':')),
      'item-size': split && ITEM_SIZE,
      connections: connections > 1 && connections,
      'buffer-rows': connections > 1 && BUFFER_ROWS,
      'commit-rows': commitRows,
      rejects: rejects === 'file' && this.rejectsPath,
      'rejects-table': rejects === 'table' && `${this.schema}.bad`,
      'lease-seconds': launch.leaseSeconds,
    };
    const given = Object.entries(flags).flatMap(([flag, value]) => (value ? [`--${flag}`, String(value)] : []));
    return this.#start([CLI, 'load', ...this.#paths(launch), ...given, '--json'], launch);
  }

  /** Starts one part of the same load, in a process of its own. */
  step(step: Step, launch: Launch = {}): Running {
    const { target, mode, declared, split, connections, commitRows, rejects } = this.scenario;
    const place = launch.place ?? this.sink.place;
    const pipeline = {
      source: { path: this.#paths(launch), columns: declared ? COLUMNS : undefined },
      target: {
        ...(target === 'folder' ? { path: place } : { connection: place, table: `${this.schema}.t`, connections }),
        mode,
        key: mode === 'upsert' ? 'id' : undefined,
        commit: commitRows && { rows: commitRows },
      },
      buffer: connections > 1 ? { maxRows: BUFFER_ROWS } : undefined,
      itemSize: split ? ITEM_SIZE : undefined,
      rejects: rejects && (rejects === 'file' ? this.rejectsPath : { table: `${this.schema}.bad` }),
      leaseSeconds: launch.leaseSeconds,
    };
    const path = join(this.folder, `request-${this.#started.length}.json`);
    writeFileSync(path, JSON.stringify({ ...step, pipeline } satisfies Request));
    return this.#start([this.rig.step, path], launch);
  }

  /** Runs when the trial ends, after its processes are gone and its schema is dropped. */
  defer(undo: () => unknown): void {
    this.#undo.push(undo);
  }

  async close(): Promise<void> {
    for (const { child } of this.#started) child.kill('SIGKILL');
    await Promise.allSettled(this.#started.map(({ ended }) => ended));
    try {
      if (this.scenario.target === 'postgres')
        await queryPostgres(
          this.server.url,
          `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid();
          DROP SCHEMA IF EXISTS ${this.schema} CASCADE`,
        );
    } finally {
      for (const undo of this.#undo.reverse()) await undo();
      rmSync(this.folder, { recursive: true, force: true });
    }
  }

  #paths({ files = this.input.files }: Launch): string[] {
    return files.map(({ path }) => path);
  }

  #start(args: readonly string[], { hook, through = [] }: Launch): Running {
    const running = start([...through, process.execPath, ...(hook ? ['--require', HOOK] : []), ...args], this.folder, {
      TMPDIR: this.folder,
      NODE_COMPILE_CACHE: `${this.rig.step}.cache`,
      FAULT_TARGET: this.scenario.target,
      FAULT_STEP: hook && String(hook.step),
      FAULT_SIGNAL: hook?.signal,
    });
    this.#started.push(running);
    return running;
  }
}

/** What a process printed, which must have succeeded. */
export function answerOf<Answer>({ status, stdout, stderr }: Ended): Answer {
  assert.equal(status, 0, `a process that should have succeeded ended with ${status}: ${stderr}`);
  return JSON.parse(stdout);
}
