import { addStepped, tooManyRejects } from '../engine/pass.ts';
import { Profiles } from '../engine/profiles.ts';
import { RunError } from '../errors.ts';
import type { LineNotice } from '../formats/format.ts';
import { addNotices, describeNotices } from '../formats/notices.ts';
import { joinWatermarks } from '../sources/table/model.ts';
import type { Read } from '../targets/target.ts';
import type { Context } from './context.ts';
import { isStaged } from './items.ts';
import {
  type FileFault,
  type FileReject,
  type FileResult,
  followsInput,
  type Item,
  type ItemResult,
  type Plan,
  without,
} from './model.ts';
import { inspect, shapeFor } from './plan.ts';

/** After this many rounds, what is left of a file whose ranges keep being misjudged becomes one range. */
const ROUNDS_OF_GUESSES = 3;
const MOST_ROUNDS = 12;

/** An item with its result. */
export interface Report {
  readonly item: Item;
  readonly result: ItemResult;
  /** The lines of its file above its range. */
  readonly linesAbove: number;
}

/** What a round's results come to, once the ranges have been held against each other. */
export interface Round {
  /** Those that count. The ranges of a file that failed do not. */
  readonly reports: readonly Report[];
  readonly failures: readonly FileFault[];
  readonly lost: readonly number[];
  /** For an item whose range started at the wrong place, the one to run instead, or none. */
  readonly redo: ReadonlyMap<number, Item | undefined>;
}

export function review({ pipeline }: Context, plan: Plan, results: readonly ItemResult[]): Round {
  const byId = new Map(results.map((result) => [result.item, result]));
  const ranges = new Map<number, Report[]>();
  const all = plan.items.map((item): Report => {
    const result = byId.get(item.id);
    if (!result) throw new RunError(`work item ${item.id} left no result`);
    return { item, result, linesAbove: 0 };
  });
  for (const report of all)
    if (isPart(report.item))
      ranges.get(report.item.files[0])?.push(report) ?? ranges.set(report.item.files[0], [report]);
  const reports = all.filter(({ item }) => !isPart(item));
  const failures = [...plan.failures, ...reports.flatMap(({ result }) => result.failures)];
  const redo = new Map<number, Item | undefined>();
  for (const [file, chain] of ranges) {
    const { verified, fault } = follow(chain, plan.round, redo);
    const rejects = verified.flatMap(rejectsOf);
    const failure = tooManyRejects(rejects, pipeline.rejects?.maxErrors) ?? fault;
    if (failure) failures.push({ file, fault: failure });
    else reports.push(...verified);
    if (failure) for (const { item } of chain) redo.delete(item.id);
  }
  reports.sort((a, b) => a.item.position - b.item.position);
  return { reports, failures, lost: [...plan.lost, ...reports.flatMap(({ result }) => result.lost)], redo };
}

function isPart({ range, partition }: Item): boolean {
  return range !== undefined || partition !== undefined;
}

/** A range's rows and faults count only if it starts where the one before it ended. */
function follow(
  chain: readonly Report[],
  round: number,
  redo: Map<number, Item | undefined>,
): { verified: Report[]; fault?: FileFault['fault'] } {
  const verified: Report[] = [];
  let linesAbove = 0;
  let reached: number | undefined;
  for (const [index, { item, result }] of chain.entries()) {
    const { range } = item;
    const sure = verified.length === index;
    if (range && reached !== undefined && reached !== range.start) {
      const last = round < ROUNDS_OF_GUESSES ? range : (chain.at(-1)?.item.range ?? range);
      redo.set(item.id, {
        ...item,
        again: true,
        range: { ...range, start: reached, end: last.end, digestEnd: last.digestEnd },
      });
      if (last !== range) {
        for (const later of chain.slice(index + 1)) redo.set(later.item.id, undefined);
        break;
      }
      // Where it will end is not known, so the guess of the next one stands for now.
      reached = undefined;
      continue;
    }
    const [failure] = result.failures;
    if (sure && failure) {
      const { fault } = failure;
      return { verified, fault: fault.line === undefined ? fault : { ...fault, line: fault.line + linesAbove } };
    }
    if (sure) verified.push({ item, result, linesAbove });
    linesAbove += result.reached?.lines ?? 0;
    reached = result.reached?.end;
  }
  return { verified };
}

function rejectsOf({ result, linesAbove }: Report): FileReject[] {
  return result.rejects.map((reject) => ({ ...reject, line: reject.line + linesAbove }));
}

/** What some reports read, with the ranges of each file made one. */
export function readOf(reports: readonly Report[]): Read {
  const files = new Map<number, FileResult>();
  for (const next of reports.flatMap(({ result }) => result.loaded)) {
    const {
      rows = 0,
      rejected = 0,
      rounded = 0,
      notices = [],
      lacks,
      blocks,
      bytes = 0,
      watermark,
      stepped,
    } = files.get(next.file) ?? {};
    const joined =
      blocks === undefined
        ? next.blocks
        : Buffer.concat([blocks, next.blocks ?? ''].map((each) => Buffer.from(each, 'base64'))).toString('base64');
    files.set(next.file, {
      ...next,
      rows: rows + next.rows,
      rejected: rejected + next.rejected,
      rounded: rounded + next.rounded,
      notices: [...notices, ...next.notices],
      lacks: files.has(next.file) ? lacks?.filter((index) => next.lacks?.includes(index)) : next.lacks,
      blocks: joined,
      stepped: next.stepped ? addStepped(stepped, next.stepped) : stepped,
      bytes: next.bytes === undefined ? undefined : bytes + next.bytes,
      watermark: watermark && next.watermark ? joinWatermarks(watermark, next.watermark) : next.watermark,
    });
  }
  const noted = new Map<number, LineNotice[]>();
  for (const { result, linesAbove } of reports)
    for (const { file, noted: more } of result.loaded)
      if (more) noted.set(file, addNotices(noted.get(file) ?? [], more, linesAbove));
  for (const [file, lines] of noted) {
    const whole = files.get(file);
    if (whole) files.set(file, { ...whole, noted: undefined, notices: [...whole.notices, ...describeNotices(lines)] });
  }
  return { files: [...files.values()], rejects: reports.flatMap(rejectsOf) };
}

/** Whether an item's rows are in the target for good. */
export function isPublished({ item, result }: Report): boolean {
  return !item.staged && result.written.length > 0;
}

/** The plan of another round, if the results do not stand as they are. */
export async function nextRound(context: Context, plan: Plan, round: Round): Promise<Plan | undefined> {
  const { reports, failures, redo } = round;
  if (redo.size > 0) {
    // Rows that were staged for a range that another has swallowed must not be counted.
    if ([...redo.values()].includes(undefined))
      return again(
        context,
        plan,
        round,
        plan.items.flatMap((item) => (redo.has(item.id) ? (redo.get(item.id) ?? []) : item)),
      );
    return handBack(
      plan,
      plan.items.map((item) => [redo.get(item.id) ?? item, redo.has(item.id)]),
    );
  }
  const open = reports.filter((report) => !isPublished(report) && remaining(report.item, round).length > 0);
  // A file that has failed since the shape was decided may have had a part in it.
  const known = [...plan.failures, ...reports.filter(isPublished).flatMap(({ result }) => result.failures)];
  const misshapen = failures.length > known.length && followsInput(plan.shape) && open.length > 0;
  if (!misshapen && !reports.some(({ result }) => result.wider)) {
    return reports.some(({ result }) => result.stale) ? again(context, plan, round) : undefined;
  }
  // Types are decided from all of the input, so that they do not depend on how it was cut.
  const unprofiled = new Set(open.filter(({ result }) => !result.wider).map(({ item }) => item.id));
  if (unprofiled.size > 0) {
    const needed = new Set(open);
    const items = reports
      .filter((report) => needed.has(report) || isPublished(report))
      .map(({ item }): [Item, boolean] =>
        unprofiled.has(item.id) ? [{ ...item, files: remaining(item, round), scanOnly: true }, true] : [item, false],
      );
    const covered = new Set(items.flatMap(([item]) => item.files));
    const dropped = (file: number): boolean => !covered.has(file);
    return handBack(
      { ...plan, failures: failures.filter(({ file }) => dropped(file)), lost: round.lost.filter(dropped) },
      items,
    );
  }
  const profiles = open.reduce((all, { result }) => all.merge(result.wider ?? []), new Profiles()).list();
  return again(context, { ...plan, evidence: { ...plan.evidence, profiles, settled: true } }, round);
}

/** Runs all that is not yet published again, against the targets as they now are. */
export async function again(
  context: Context,
  plan: Plan,
  round: Round,
  from: readonly Item[] = plan.items,
): Promise<Plan> {
  const published = round.reports.filter(isPublished);
  const kept = new Set(published.map(({ item }) => item.id));
  // What published items found stays in their results.
  const theirs = published.flatMap(({ item }) => item.files);
  const elsewhere = new Set(without(plan.files.keys(), theirs));
  const shape = await shapeFor(context, plan, await inspect(context));
  const failures = round.failures.filter(({ file }) => elsewhere.has(file));
  const next = {
    ...plan,
    shape,
    shapedIn: plan.round + 1,
    failures,
    lost: round.lost.filter((file) => elsewhere.has(file)),
  };
  const items = from.flatMap((item): [Item, boolean][] => {
    if (kept.has(item.id)) return [[item, false]];
    const files = remaining(item, round);
    const staged = isStaged(context, next, item, from.length);
    return files.length === 0 ? [] : [[{ ...item, files, staged, scanOnly: undefined, again: undefined }, true]];
  });
  return handBack(next, items);
}

const gone = new WeakMap<Round, Set<number>>();

function remaining(item: Item, round: Round): number[] {
  const files = gone.get(round) ?? new Set([...round.failures.map(({ file }) => file), ...round.lost]);
  gone.set(round, files);
  return item.files.filter((file) => !files.has(file));
}

/** Each item comes with whether it must be run. One that must gets a new id, so that no marker of the old one stops it. */
function handBack(plan: Plan, items: readonly (readonly [Item, boolean])[]): Plan {
  if (plan.round >= MOST_ROUNDS)
    throw new RunError(`the run has been through ${MOST_ROUNDS} rounds and its target keeps changing; run it again`);
  let { nextId } = plan;
  const numbered = items.map(([item, fresh]) => (fresh ? { ...item, id: nextId++ } : item));
  return {
    ...plan,
    round: plan.round + 1,
    items: numbered,
    todo: numbered.map(({ id }) => id).filter((id) => id >= plan.nextId),
    nextId,
  };
}
