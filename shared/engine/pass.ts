import { type RowBuffer, viewOf } from '../buffer/column.ts';
import { storeInt64 } from '../buffer/text/plain-loops.ts';
import type { Fault } from '../errors.ts';
import { type Layout, type LineNotice, MAX_COLUMNS, TOO_MANY_KEYS } from '../formats/format.ts';
import { addNotices, describeNotices } from '../formats/notices.ts';
import type { Budget } from './budget.ts';
import { type Cut, Cutter, type Input, MAX_RECORD_BYTES, RECORD_TOO_LONG, type Sizes, taskMemory } from './cutter.ts';
import type { Block, Flow, Piece, PieceResult, Reject, Task, TaskResult } from './flow.ts';
import type { Timed } from './jobs.ts';
import { type Meter, reasonFor } from './meter.ts';
import type { Pool } from './pool.ts';
import { Profiles } from './profiles.ts';
import { type Asked, settlesWithin, timed } from './waiting.ts';

/** What a pass has found in one file so far. */
export interface FileReport {
  layout?: Layout;
  /** Rows that were handed on. Those of a file that fails later must be taken back. */
  rows: number;
  lines: number;
  rounded: number;
  readonly rejects: Reject[];
  done: boolean;
  /** The bytes at the end of a range that only start a record. */
  tail: number;
  fault?: Fault;
  noted?: LineNotice[];
  profiles?: Profiles;
  /** Of the schema's optional columns, those that the file has. */
  present?: Set<number>;
  /** Where rows were converted or went through steps: how many, how many of those were dropped, and what was counted. */
  stepped?: Stepped;
}

export interface Stepped {
  readonly read: number;
  readonly filtered: number;
  readonly counted: Readonly<Record<string, number>>;
}

export function emptyReport(): FileReport {
  return { rows: 0, lines: 0, rounded: 0, rejects: [], done: false, tail: 0 };
}

export function addStepped(a: Stepped | undefined, b: Stepped): Stepped {
  const counted = { ...a?.counted };
  for (const [name, rows] of Object.entries(b.counted)) counted[name] = (counted[name] ?? 0) + rows;
  return { read: (a?.read ?? 0) + b.read, filtered: (a?.filtered ?? 0) + b.filtered, counted };
}

/** Fills the `order` column of a flow's buffer, if it has one, and returns the next number. */
export function numberRows({ schema }: Flow, buffer: RowBuffer, first: number): number {
  const index = schema?.columns.findIndex((column) => 'origin' in column && column.origin === 'order') ?? -1;
  const view = index < 0 ? undefined : viewOf(buffer.columns[index].data);
  for (let row = 0; view && row < buffer.rows; row++) storeInt64(view, row * 8, first + row);
  return first + buffer.rows;
}

/** Rows in input order: encoded already if the flow has an encoder. */
export type Batch = RowBuffer | Block;

export interface Resources {
  readonly pool: Pool;
  readonly budget: Budget;
  readonly sizes: Sizes;
  readonly signal?: AbortSignal;
  readonly meter?: Meter;
}

type Pending =
  | Exclude<Cut, Task>
  | {
      readonly pieces: readonly Piece[];
      readonly result: Promise<Timed<TaskResult>>;
      readonly cost: number;
      readonly filling?: Omit<Asked<never>, 'result'>;
    };

/** The fault of a file that has more bad rows than it may. They must be in order, and follow `earlier` others. */
export function tooManyRejects(rejects: readonly Reject[], maxErrors = 0, earlier = 0): Fault | undefined {
  if (earlier + rejects.length <= maxErrors) return undefined;
  const { line, column, value, reason } = rejects[Math.max(0, maxErrors - earlier)];
  return {
    line,
    column,
    value,
    reason: `${reason}. That is more bad rows than the ${maxErrors} that \`maxErrors\` allows`,
  };
}

/** Enough that a thread has its next task while its last result waits for an earlier one. */
const TASKS_A_THREAD = 3;
const HAND_ON_MS = 20;

/**
 * One pass over some files. Tasks are read side by side on the guess that each starts at a record. Their results are
 * taken in order, and one whose forerunner ended inside a record is read again from that record's start.
 */
export class Pass {
  readonly files = new Map<number, FileReport>();
  /** Bytes of text that were read. */
  bytes = 0;
  /** Whether the pass stopped at a value that does not fit its schema. */
  misfit = false;
  readonly #flow: Flow;
  readonly #resources: Resources;
  readonly #pending: Pending[] = [];
  readonly #noticed = new Map<number, readonly string[]>();
  #order: number;
  /** The start of a record that the last piece did not finish, and the pieces after it. */
  #carry: { parts: Uint8Array[]; bytes: number; tried: number } | undefined;

  constructor(flow: Flow, resources: Resources) {
    this.#flow = flow;
    this.#resources = resources;
    this.#order = flow.firstOrder ?? 0;
  }

  /** Yields after each task, with its rows if it has any. */
  async *read(inputs: Iterable<Input>): AsyncGenerator<Batch | undefined> {
    const { pool, budget, sizes, signal, meter } = this.#resources;
    let asked: Promise<Asked<IteratorResult<Cut>>> | undefined;
    const pending = this.#pending;
    const cuts = new Cutter(this.#flow.options, sizes, pool.inputs).cut(
      this.#watched(inputs),
      (file) => this.files.get(file)?.fault !== undefined,
    );
    try {
      for (let more = true; !this.misfit; ) {
        signal?.throwIfAborted();
        while (more && (pending.length === 0 || (pending.length < pool.size * TASKS_A_THREAD && !budget.spent))) {
          asked ??= timed(cuts.next(), sizes.pieceBytes, meter, () => pending.length === 0);
          // Tasks that are done do not wait for a slow source.
          if (pending.length > 0 && !(await settlesWithin(asked, HAND_ON_MS))) break;
          const { result, ...filling } = await asked;
          asked = undefined;
          if (result.done) more = false;
          else pending.push('pieces' in result.value ? this.#submit(result.value, filling) : result.value);
        }
        const next = pending.shift();
        if (!next) return;
        if ('result' in next) {
          const result = await next.result.finally(() => budget.give(next.cost));
          const [before, workMs] = [this.bytes, pool.share(result.ms)];
          const batch = this.#accept(next.pieces, result);
          meter?.busy('work', workMs);
          const { asked: size = sizes.pieceBytes, fillMs = 0 } = next.filling ?? {};
          const bytes = this.bytes - before;
          if (batch)
            meter?.filled(batch, {
              asked: size,
              bytes,
              fillMs,
              workMs,
              reason: reasonFor(size, bytes, batch.rows, next.pieces.at(-1)?.last ? 'end' : 'bytes'),
            });
          yield batch;
        } else if ('layout' in next) {
          Object.assign(this.#report(next.file), { layout: next.layout, lines: next.layout.lines });
        } else {
          const line = next.fault.reason === RECORD_TOO_LONG ? this.#report(next.file).lines + 1 : undefined;
          this.#fail(next.file, line ? { line, ...next.fault } : next.fault);
        }
      }
    } finally {
      for (const left of pending.splice(0)) if ('cost' in left) budget.give(left.cost);
      await cuts.return(undefined);
      pool.forget(this.#flow);
    }
  }

  /** What was worked out or skipped in a file so far. A range does not know its line numbers, and does without lines. */
  noticesOf(file: number, withLines = true): string[] {
    const { layout, noted } = this.files.get(file) ?? {};
    const lines = noted && withLines ? describeNotices(noted) : [];
    return [...(this.#noticed.get(file) ?? []), ...(layout?.notices ?? []), ...lines];
  }

  *#watched(inputs: Iterable<Input>): Iterable<Input> {
    for (const input of inputs) {
      if (input.notices) this.#noticed.set(input.file, input.notices);
      yield input;
    }
  }

  #submit(task: Task, filling?: Omit<Asked<never>, 'result'>): Pending {
    // The input, and as much again for the rows that it becomes.
    const cost = 2 * task.pieces[task.pieces.length - 1].end;
    this.#resources.budget.take(cost);
    return { pieces: task.pieces, cost, filling, result: this.#resources.pool.read(this.#flow, task) };
  }

  #accept(pieces: readonly Piece[], result: TaskResult): Batch | undefined {
    const { pool } = this.#resources;
    const { memory, block, rows } = result;
    // A file that was cut has its tasks to itself, so a task is used or thrown away whole.
    if (this.#carry || this.#report(pieces[0].file).fault) {
      if (this.#carry) this.#extendCarry(this.#carry, pieces[0], memory);
      if (block) pool.blocks.give(block.memory);
      pool.inputs.give(memory);
      return undefined;
    }
    this.misfit = result.misfit === true;
    this.#resources.meter?.gave(result.gave);
    let row = 0;
    const rest = pieces.slice(result.pieces.length);
    for (const [index, outcome] of result.pieces.entries()) {
      const piece = pieces[index];
      const report = this.#report(piece.file);
      if (rows) this.#numberLines(rows, row, row + outcome.rows, report.lines);
      row += outcome.rows;
      this.#record(piece, outcome, report);
      if (outcome.paused) {
        rest.unshift({ ...piece, start: outcome.end, layout: report.layout, resumed: true });
      } else if (piece.end - outcome.end > MAX_RECORD_BYTES) {
        this.#fail(piece.file, { line: report.lines + 1, reason: RECORD_TOO_LONG });
      } else if (piece.last) {
        report.tail = piece.end - outcome.end;
      } else if (outcome.end < piece.end) {
        const bytes = piece.end - outcome.end;
        this.#carry = { parts: [Uint8Array.prototype.slice.call(memory, outcome.end, piece.end)], bytes, tried: bytes };
      }
    }
    if (rows) this.#order = numberRows(this.#flow, rows, this.#order);
    if (rest.length > 0 && !this.misfit) this.#pending.unshift(this.#submit({ memory, pieces: rest }));
    else pool.inputs.give(memory);
    return block ?? rows;
  }

  #record(piece: Piece, outcome: PieceResult, report: FileReport): void {
    const { fault } = outcome;
    this.bytes += outcome.end - piece.start;
    report.layout ??= outcome.layout;
    report.rows += outcome.rows;
    if (outcome.tally) report.stepped = addStepped(report.stepped, outcome.tally);
    if (outcome.present) report.present = new Set([...(report.present ?? []), ...outcome.present]);
    for (const reject of outcome.rejects ?? []) report.rejects.push({ ...reject, line: report.lines + reject.line });
    const tooMany = tooManyRejects(report.rejects, this.#flow.maxErrors);
    if (tooMany) this.#fail(piece.file, tooMany);
    if (fault) this.#fail(piece.file, fault.line === undefined ? fault : { ...fault, line: report.lines + fault.line });
    if (outcome.profiles) report.profiles = (report.profiles ?? new Profiles()).merge(outcome.profiles);
    if ((report.profiles?.size ?? 0) > MAX_COLUMNS) this.#fail(piece.file, TOO_MANY_KEYS);
    if (report.fault) return;
    if (outcome.notices) report.noted = addNotices(report.noted ?? [], outcome.notices, report.lines);
    report.lines += outcome.lines;
    report.rounded += outcome.rounded;
    report.done = piece.last && !outcome.paused;
  }

  /** Reading again only when the bytes have grown fourfold keeps the time for a huge record linear. */
  #extendCarry(carry: { parts: Uint8Array[]; bytes: number; tried: number }, piece: Piece, memory: Uint8Array): void {
    carry.parts.push(Uint8Array.prototype.slice.call(memory, piece.start, piece.end));
    carry.bytes += piece.end - piece.start;
    if (!piece.last && carry.bytes < Math.min(4 * carry.tried, MAX_RECORD_BYTES + 1)) return;
    const joined = taskMemory(carry.bytes, this.#resources.pool.inputs);
    let end = 0;
    for (const part of carry.parts) {
      joined.set(part, end);
      end += part.length;
    }
    this.#carry = undefined;
    this.#pending.unshift(this.#submit({ memory: joined, pieces: [{ ...piece, start: 0, end }] }));
  }

  /** A job counts lines from its piece's start. Only here is it known how many came before. */
  #numberLines(buffer: RowBuffer, from: number, to: number, above: number): void {
    for (const [index, column] of (above > 0 ? (this.#flow.schema?.columns ?? []) : []).entries()) {
      if (!('origin' in column) || column.origin !== 'line') continue;
      const view = viewOf(buffer.columns[index].data);
      for (let row = from; row < to; row++) {
        if (column.field.type.kind === 'int32') view.setInt32(row * 4, view.getInt32(row * 4, true) + above, true);
        else storeInt64(view, row * 8, view.getInt32(row * 8, true) + above);
      }
    }
  }

  #fail(file: number, fault: Fault): void {
    this.#report(file).fault ??= fault;
    this.#carry = undefined;
  }

  #report(file: number): FileReport {
    const report = this.files.get(file) ?? emptyReport();
    this.files.set(file, report);
    return report;
  }
}
