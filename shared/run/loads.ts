import { nameKey } from '../buffer/types.ts';
import { describeFault, RunError } from '../errors.ts';
import type { End, Graph } from '../flow/graph.ts';
import type { Shape } from '../flow/model.ts';
import type { UnitFault } from '../ledger/unit.ts';
import { DEALT_BY, dealsNote, encodeDeals } from '../ledger/view.ts';
import { hasLedger } from '../pipeline/flows.ts';
import type { Declined, Pending, Read, Target, TargetPlan, UnitsRead, Verdict } from '../targets/target.ts';
import { countByUnit, only } from '../targets/target.ts';
import { mixesFiles } from '../transforms/model.ts';
import type { Context } from './context.ts';
import type { Item, ItemResult, Plan } from './model.ts';

// What a plan means for each load and target: which units it takes, and what it is told.

type Units = Pick<Plan, 'units'>;

/** What has become of units since they were planned. */
export type Setbacks = Declined;

/** The places of the loads that a failed unit keeps from loading any. Outside append, a load is all or nothing. */
export function stoppedLoads({ ends }: Graph, { units }: Units, failures: readonly UnitFault[]): Set<number> {
  const isStopped = ({ place, load }: End): boolean =>
    failures.some(
      (failure) => failure.load === place || (load.mode !== 'append' && units[failure.unit].loads.includes(place)),
    );
  return new Set(ends.filter((end) => isStopped(end) || isStopped(ends[end.leader])).map(({ place }) => place));
}

/** The loads of an item that have something to load, each with its units. */
export function unitsByLoad(
  graph: Graph,
  plan: Units,
  item: Pick<Item, 'units' | 'loads'>,
  { failures, lost }: Setbacks,
): Map<End, number[]> {
  const stopped = stoppedLoads(graph, plan, failures);
  const [failed, taken] = [new Set(failures.map(({ unit }) => unit)), new Set(lost)];
  const byLoad = new Map<End, number[]>();
  for (const end of item.loads.filter((place) => !stopped.has(place)).map((place) => graph.ends[place])) {
    const { mode, targets } = graph.ends[end.leader].load;
    // What another run has loaded is still needed for a replace, for a single file, and to be joined.
    const takesNew = mode !== 'replace' && targets.some(hasLedger);
    const drives = (unit: number): boolean => end.driving.includes(plan.units[unit].source);
    const units = item.units.filter(
      (unit) =>
        plan.units[unit].loads.includes(end.place) &&
        !failed.has(unit) &&
        !(takesNew && drives(unit) && taken.has(unit)),
    );
    if (units.some(drives)) byLoad.set(end, units);
  }
  return byLoad;
}

/** An item with only what it still has to load. Undefined if that is nothing. */
export function remainderOf(graph: Graph, plan: Plan, item: Item, setbacks: Setbacks): Item | undefined {
  const byLoad = unitsByLoad(graph, plan, item, setbacks);
  const units = new Set([...byLoad.values()].flat());
  const loads = [...byLoad.keys()].map(({ place }) => place);
  return loads.length > 0 ? { ...item, loads, units: item.units.filter((unit) => units.has(unit)) } : undefined;
}

/** The places of a load's targets that want any of these units. */
export function targetsFor({ units: all }: Units, { targets }: End, units: readonly number[]): number[] {
  return targets.filter((place) => units.some((unit) => all[unit].claims[place]));
}

/** A run as the target at a place sees it, while those at `written` are being written. */
export function planFor({ targets }: Graph, plan: Plan, place: number, written = [place]): TargetPlan {
  const { runId, startedAt, round, shapedIn, units, shapes } = plan;
  const { end } = targets[place];
  const isOwn = (item: Item): boolean =>
    item.loads.includes(end.place) && item.units.some((unit) => units[unit]?.claims[place]);
  return {
    ...{ runId, startedAt, round, shapedIn, units, place },
    restamped: plan.restamped[end.place] ?? [],
    shape: shapes.loads[end.place],
    items: targets.length > 1 ? plan.items.filter(isOwn) : plan.items,
    hasFailures: plan.failures.length > 0,
    peers: new Map(written.map((each) => [each, shapes.loads[targets[each].end.place]])),
  };
}

/** Of what all loads have read, the part for the target at a place, with the notes that its ledger is to keep. */
export function readFor(graph: Graph, all: readonly Target[], plan: Plan, place: number, read: UnitsRead): Read {
  const { end } = graph.targets[place];
  const isOwn = ({ load, unit }: { load: number; unit: number }): boolean =>
    load === end.place && Boolean(plan.units[unit].claims[place]);
  const units = read.units.filter(isOwn);
  const notes: Record<string, string> = {};
  for (const { unit } of units) Object.assign(notes, plan.units[unit].notes);
  const byPath = units.flatMap(({ unit, deal }) => (deal ? [[plan.units[unit].path, deal] as const] : []));
  const targets = end.targets.map((each) => all[each].ledger?.name ?? '');
  if (byPath.length > 0 && end.load.mode === 'append') notes[dealsNote(plan.runId)] = encodeDeals({ targets, byPath });
  if (end.targets.length > 1 && all[place].transaction)
    notes[DEALT_BY] = dealtBy(end, plan.shapes.loads[end.place], place);
  return { units, rejects: read.rejects.filter(isOwn), notes };
}

/** Whether each key of a load has one of its targets, which gets all its rows. */
export function dealsByKey({ load }: End): boolean {
  return load.targets.length > 1 && (load.mode === 'upsert' || (load.mode === 'replace' && load.key.length > 0));
}

/** Says which of a load's rows the target at a place is dealt. */
export function dealtBy(end: End, { key }: Shape, place: number): string {
  return JSON.stringify(
    dealsByKey(end) ? [key.map(nameKey), end.targets.indexOf(place), end.targets.length] : 'buffer',
  );
}

/** A delivery of nothing but bad rows is a broken export, and not an empty one. */
export function assertSomeRowsLeft({ ends }: Graph, plan: Plan, { units, rejects }: UnitsRead): void {
  const counts = countByUnit(rejects);
  for (const { place, load } of rejects.length > 0 ? ends : []) {
    const own = units.filter(
      (result) => result.load === place && ends[place].driving.includes(plan.units[result.unit].source),
    );
    const first = rejects.find(({ unit }) => own.some((result) => result.unit === unit));
    const hasGoodRows = own.some(({ unit, rows, read }) => rows > 0 || read > (counts.get(unit) ?? 0));
    if (load.mode !== 'replace' || !first || hasGoodRows) continue;
    throw new RunError(
      `every row was bad, so nothing was replaced. The first: ${describeFault(plan.units[first.unit].path, first)}`,
    );
  }
}

/** Takes a target's verdict on its own load's part of what was read. A unit that it has failed or lost goes for all. */
export function withVerdict(read: UnitsRead, end: End, verdict: Verdict): UnitsRead {
  const counts = countByUnit(verdict.rejects);
  const units = read.units.map((result) => {
    const refused = (result.load === end.place && counts.get(result.unit)) || 0;
    return { ...result, rows: result.rows - refused, rejected: result.rejected + refused };
  });
  return only({ units, rejects: [...read.rejects, ...verdict.rejects] }, [...verdict.failures, ...verdict.lost]);
}

/** The failures of a verdict. Where a load's rows are made of all its units together, one that is refused stops it. */
export function failuresOf(end: End, { failures }: Declined): UnitFault[] {
  return failures.map((failure) => (end.steps.some(mixesFiles) ? { ...failure, load: end.place } : failure));
}

/** The places of the targets that each commit makes rows visible in. */
export function commitGroups(all: readonly Target[], pendings: ReadonlyMap<number, Pending>): number[][] {
  const byCommit = new Map<object, number[]>();
  for (const [place, { publishes }] of pendings) {
    const commit = all[place].transaction ?? all[place];
    if (publishes) byCommit.set(commit, [...(byCommit.get(commit) ?? []), place]);
  }
  return [...byCommit.values()];
}

/** Notes where the run's single files wait, so that a later run can put them in place. See `Journal`. */
export async function noteFiles(
  context: Context,
  plan: Plan,
  results: readonly ItemResult[],
  isDecided: boolean,
): Promise<void> {
  const { journal, all } = await context.targets();
  const { targets } = context.graph;
  const files = [...all.keys()].filter((place) => all[place].recovery && results.some(({ written }) => written[place]));
  // A replace needs no note, and that of an earlier run stays until this one has ended well.
  if (!journal || plan.finished || files.length === 0 || targets.every(({ end }) => end.load.mode !== 'append')) return;
  const receipts = files.flatMap((place) => {
    const receipt = results.find(({ written }) => written[place])?.written[place]?.receipt;
    return receipt !== undefined && targets[place].end.load.mode === 'append'
      ? [[all[place].name, receipt] as const]
      : [];
  });
  await journal.write({ runId: plan.runId, receipts, isDecided });
}
