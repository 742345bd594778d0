import { RunError } from '../errors.ts';
import type { UnitFault } from '../ledger/unit.ts';
import type { Cutting, Slice } from '../sources/source.ts';
import type { Context } from './context.ts';
import { planFor, remainderOf } from './loads.ts';
import type { Item, Plan } from './model.ts';
import { assertJoinable } from './plan.ts';

/** What each step has to work with, where it runs in a function. */
export interface Limits {
  /** The time that a load, or a commit, is given. */
  readonly seconds: number;
  readonly memoryBytes: number;
  /** How many items run at once. */
  readonly concurrency: number;
  /** What one item is taken to load, with all the others writing to the same database. */
  readonly bytesPerSecond: number;
}

/** Far below what an item does alone. An item that is too small costs a little, and one too large never ends. */
export const DEFAULT_BYTES_PER_SECOND = 10 << 20;
export const ITEM_SECONDS = 180;
/** Below this, calling another function takes about as long as the work. */
const LEAST_ITEM_BYTES = 32 << 20;
/** Commit has the database to itself. Publishing in place only counts the rows. */
export const PUBLISH_SPEEDUP = { copying: 2, inPlace: 20 };

/** The most input for one item, and the size that would give every function a share. Undefined is all in one. */
export function sizesOf({ flow, options }: Context, total: number): ReturnType<Cutting['sizesFor']> {
  const [{ itemBytes }, { limits }] = [flow, options];
  if (itemBytes !== undefined) return { most: itemBytes, spread: itemBytes };
  if (!limits) return undefined;
  const most = limits.bytesPerSecond * Math.min(ITEM_SECONDS, limits.seconds / 4);
  return { most, spread: Math.max(LEAST_ITEM_BYTES, total / limits.concurrency) };
}

/** Refuses what would only run into a function's time limit: a file that cannot be split, or else the whole run. */
export async function withinLimits(
  context: Context,
  plan: Plan,
  all: readonly Item[],
): Promise<{ items: Item[]; refused: UnitFault[] }> {
  const { graph, options } = context;
  const { limits } = options;
  // With commits inside units, each attempt goes on where the last one stopped.
  if (!limits || all.every((item) => item.hasCheckpoints)) return { items: [...all], refused: [] };
  const sources = await context.sources();
  const weigh = ({ units, ...part }: Slice): number =>
    units.reduce(
      (sum, unit) => sum + sources[plan.units[unit].source].weigh(plan.units, { ...part, units: [unit] }),
      0,
    );
  const room = limits.bytesPerSecond * limits.seconds;
  const limit = `within the function's ${Math.round(limits.seconds)} seconds`;
  const otherwise = 'or load it with the command line, which has no time limit';
  const reason = `cannot be split, and is too large to load ${limit}; deliver it as plain UTF-8 CSV or JSON Lines, or Parquet of many row groups, which can be, or in smaller files, ${otherwise}`;
  const refused = all
    .flatMap(({ units, range, hasCheckpoints }) => (range || hasCheckpoints ? [] : units))
    .flatMap((unit) => (weigh({ units: [unit] }) > room ? { unit, fault: { reason } } : []));
  assertJoinable(graph, plan, refused);
  const items =
    refused.length === 0
      ? [...all]
      : all.flatMap((item) => remainderOf(graph, plan, item, { failures: refused, lost: [] }) ?? []);
  if (items.some((item) => !item.hasCheckpoints && weigh(item) > room)) {
    throw new RunError(
      `the input makes a work item too large to load ${limit}; write to one table or folder, lower \`itemSize\`, give it in several runs, ${otherwise}`,
    );
  }
  const staged = items.reduce((sum, item) => sum + (item.staged ? weigh(item) : 0), 0);
  for (const [place, target] of (await context.targets()).all.entries()) {
    const copies = (await target.publishesInPlace?.(planFor(graph, plan, place))) === false;
    if (staged <= room * (copies ? PUBLISH_SPEEDUP.copying : PUBLISH_SPEEDUP.inPlace)) continue;
    throw new RunError(
      `${Math.round(staged / 2 ** 20)} MB would be staged, which is more than commit can publish to ${target.name} ${limit}; ` +
        `append files of under ${Math.round((sizesOf(context, 0)?.most ?? 0) / 2 ** 20)} MB to a table that you created, which needs no staging, ${otherwise}`,
    );
  }
  return { items, refused };
}
