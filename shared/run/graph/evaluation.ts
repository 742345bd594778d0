import type { RowBuffer } from '../../buffer/column.ts';
import { Converter } from '../../engine/converter.ts';
import type { Flow, TypedTask } from '../../engine/flow.ts';
import type { FileReport } from '../../engine/pass.ts';
import { TypedPass } from '../../engine/typed-pass.ts';
import { noticesOf, programOf } from '../../flow/step-shapes.ts';
import type { Branch } from '../../pipeline/model.ts';
import { Chain, labelled } from '../../transforms/chain.ts';
import type { Command } from '../../transforms/command.ts';
import type { Step } from '../../transforms/model.ts';
import { needsAllRows } from '../../transforms/model.ts';
import { Spool } from '../../transforms/spool.ts';
import type { FlowField, Room, RowStep, Stream } from '../../transforms/step.ts';
import { united } from '../../transforms/union.ts';
import type { Context } from '../context.ts';
import { trackedOf } from './input.ts';
import type { Topology } from './topology.ts';

/** Rows that can be read any number of times. */
export interface Held extends Stream {
  /** Takes them all in, once. */
  fill(): Promise<void>;
}

/** Steps that one job takes a buffer through, and the rows that they send to other branches. */
interface Segment {
  readonly stream: Stream;
  readonly sent: ReadonlyMap<string, Stream>;
}

interface Run {
  readonly startedAt: number;
  /** The file that rows count to which steps have made of several rows of these sources. */
  fileOf(sources: ReadonlySet<Branch>): number;
  /** Whether this source has no file for this run to read. */
  isIdle(source: Branch): boolean;
}

/**
 * One computation of a flow's branches. Rows stream along a line. Where they part ways they are all taken in first and
 * held, on disk if need be, so that no branch ever waits for another and a join of two of them cannot deadlock.
 */
export class Evaluation {
  /** What each pass through steps found in each file, by the label of its first step. */
  readonly passes = new Map<string, ReadonlyMap<number, FileReport>>();
  readonly notices: string[] = [];
  readonly #context: Context;
  readonly #topology: Topology;
  readonly #sources: ReadonlyMap<Branch, Stream>;
  readonly #run: Run;
  readonly #segments = new Map<string, Promise<Segment>>();
  readonly #ends = new Map<Branch, Promise<Stream>>();
  readonly #spools: Spool[] = [];
  readonly #commands: Command[] = [];

  constructor(context: Context, topology: Topology, sources: ReadonlyMap<Branch, Stream>, run: Run) {
    this.#context = context;
    this.#topology = topology;
    this.#sources = sources;
    this.#run = run;
  }

  /** The rows at the end of a branch. All steps before are checked, and no row moves until they are read. */
  end(branch: Branch): Promise<Stream> {
    const isShared =
      branch.loading !== undefined || this.#context.options.lookOnly || this.#topology.readersOf(branch) > 1;
    const end =
      this.#ends.get(branch) ??
      this.#after(branch, branch.steps.length).then(({ stream }) => (isShared ? this.#held(stream) : stream));
    this.#ends.set(branch, end);
    return end;
  }

  /** Commits what the SQL steps did. */
  async commit(): Promise<void> {
    for (const command of this.#commands) await command.commit();
  }

  async close(): Promise<void> {
    for (const spool of this.#spools) spool.close();
    await Promise.all(this.#commands.map((command) => command.close()));
  }

  async #named(name: string): Promise<Stream> {
    const branch = this.#topology.named(name);
    return branch ? this.end(branch) : this.#sentTo(name);
  }

  async #sentTo(name: string): Promise<Stream> {
    const point = this.#topology.senderOf(name);
    const stream =
      point && (await this.#after(point.branch, segmentEnd(point.branch.steps, point.steps))).sent.get(name);
    if (!stream) throw new Error(`no step sends rows to ${name}`);
    return stream;
  }

  /** The segment that ends after this many steps of a branch. */
  #after(branch: Branch, steps: number): Promise<Segment> {
    const key = `${steps} ${branch.name}`;
    const segment = this.#segments.get(key) ?? this.#compile(branch, steps);
    this.#segments.set(key, segment);
    return segment;
  }

  async #compile(branch: Branch, end: number): Promise<Segment> {
    const sent = new Map<string, Stream>();
    if (end === 0) return { sent, stream: this.#sources.get(branch) ?? (await this.#start(branch)) };
    const last = branch.steps[end - 1];
    const start = needsAllRows(last) ? end - 1 : branch.steps.slice(0, end).findLastIndex(needsAllRows) + 1;
    const { stream: input } = await this.#after(branch, start);
    const room = { bytes: this.#context.budget.limit, signal: this.#context.signal };
    const others =
      last.kind === 'union' ? await this.#all(last.branches) : last.kind === 'join' ? await this.#all([last.with]) : [];
    const stream = await labelled(last, () => gathering(last, input, others, room));
    // A total of no input would be one more row in every run that only another source has news for.
    const isIdle =
      last.kind === 'aggregate' && [...this.#topology.upstream(branch, start).driving].every(this.#run.isIdle);
    if (stream) return { stream: isIdle ? { ...stream, async *buffers() {} } : this.#counted(last, stream), sent };
    return this.#chain(
      branch.steps.slice(start, end),
      input,
      this.#run.fileOf(this.#topology.upstream(branch, start).driving),
    );
  }

  async #start({ name, from }: Branch): Promise<Stream> {
    return from.length === 0 ? this.#sentTo(name) : united(await this.#all(from));
  }

  async #all(names: readonly string[]): Promise<Stream[]> {
    const streams: Stream[] = [];
    for (const name of names) streams.push(await this.#named(name));
    return streams;
  }

  async #chain(steps: readonly Step[], given: Stream, file: number): Promise<Segment> {
    const context = this.#context;
    const { pipeline } = context;
    const [first] = steps;
    const program = await programOf(context, steps, this.#run.startedAt);
    this.notices.push(...noticesOf(program));
    const chain = await Chain.compile(
      program,
      given.fields,
      first.kind === 'sql' ? await this.#command(first) : undefined,
    );
    const flow: Flow = {
      options: { knownNames: [] },
      from: given.fields,
      file,
      tracked: trackedOf(pipeline),
      maxErrors: pipeline.rejects?.maxErrors,
      pauseBytes: 0,
      program: needsAllRows(first) ? undefined : program,
    };
    const here = needsAllRows(first) ? await Converter.open(flow, chain) : undefined;
    // A statement may change the very table that is being read.
    const input = first.kind === 'sql' ? this.#held(given) : given;
    const spools = new Map([...chain.branches].map(([branch, fields]) => [branch, this.#spool(fields, given)]));
    const pass = new TypedPass(flow, context);
    this.passes.set(first.label, pass.files);
    const buffers = (): AsyncIterable<RowBuffer> =>
      pass.read(tasksOf(input), {
        here,
        send: ({ branch, rows }) => spools.get(branch)?.add(rows),
      }) as AsyncIterable<RowBuffer>;
    const stream = { fields: chain.fields, tracking: given.tracking, buffers };
    if (spools.size === 0) return { stream, sent: new Map() };
    const held = this.#held(stream);
    const sent = [...spools].map(([branch, spool]): [string, Stream] => [
      branch,
      heldIn(spool, chain.branches.get(branch) ?? [], given, held.fill),
    ]);
    return { stream: held, sent: new Map(sent) };
  }

  async #command(step: Step & { kind: 'sql' }): Promise<(fields: readonly FlowField[]) => RowStep> {
    const { openCommand } = await import('../../transforms/command.ts');
    const { pipeline, signal, options } = this.#context;
    return (fields) => {
      const command = openCommand(step, fields, {
        stallSeconds: pipeline.stallSeconds,
        idleSeconds: pipeline.leaseSeconds,
        signal,
      });
      this.#commands.push(command);
      return options.lookOnly ? { fields, run: (buffer) => buffer } : command;
    };
  }

  /** A step that gathers rows does so on this thread, in the time that no other stage accounts for. */
  #counted({ label }: Step, stream: Stream): Stream {
    const { meter } = this.#context;
    return {
      ...stream,
      async *buffers() {
        let timer = meter.unaccounted();
        for await (const buffer of stream.buffers()) {
          meter.busy('work', timer());
          meter.gave({ [label]: buffer.rows });
          yield buffer;
          timer = meter.unaccounted();
        }
      },
    };
  }

  #held(stream: Stream): Held {
    if (isHeld(stream)) return stream;
    const spool = this.#spool(stream.fields, stream);
    let filled: Promise<void> | undefined;
    const fill = async (): Promise<void> => {
      for await (const buffer of stream.buffers()) spool.add(buffer);
    };
    return heldIn(spool, stream.fields, stream, () => (filled ??= fill()));
  }

  #spool(fields: readonly FlowField[], { tracking }: Stream): Spool {
    const { budget, signal } = this.#context;
    const spool = new Spool([...fields, ...tracking], {
      bytes: budget.limit / (2 * this.#topology.branches.length),
      signal,
    });
    this.#spools.push(spool);
    return spool;
  }
}

export function isHeld(stream: Stream): stream is Held {
  return 'fill' in stream;
}

function heldIn(spool: Spool, fields: readonly FlowField[], { tracking }: Stream, fill: () => Promise<void>): Held {
  return {
    fields,
    tracking,
    fill,
    async *buffers() {
      await fill();
      yield* spool.buffers();
    },
  };
}

/** Where the segment ends that has the step at this place. */
function segmentEnd(steps: readonly Step[], place: number): number {
  if (needsAllRows(steps[place])) return place + 1;
  const next = steps.findIndex((step, index) => index > place && needsAllRows(step));
  return next < 0 ? steps.length : next;
}

/** Undefined for a step that takes one buffer at a time. */
async function gathering(
  step: Step,
  input: Stream,
  others: readonly Stream[],
  room: Room,
): Promise<Stream | undefined> {
  switch (step.kind) {
    case 'union':
      return united([input, ...others]);
    case 'sort':
      return (await import('../../transforms/sort.ts')).sorted(step, input, room);
    case 'aggregate':
      return (await import('../../transforms/aggregate.ts')).aggregated(step, input, room);
    case 'join':
      return (await import('../../transforms/join.ts')).joined(step, input, others[0], room);
    default:
      return undefined;
  }
}

async function* tasksOf(stream: Stream): AsyncIterable<Omit<TypedTask, 'above'>> {
  for await (const buffer of stream.buffers()) yield { buffer };
}
