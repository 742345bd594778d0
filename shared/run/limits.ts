import { RunError } from '../errors.ts';
import { formatFor } from '../formats/index.ts';
import { textBytes } from '../sources/files/list.ts';
import { storageKindOf } from '../storage/index.ts';
import type { SourceFile } from '../storage/storage.ts';
import type { Context } from './context.ts';
import type { FileFault, Item, Plan } from './model.ts';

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
/** Lambda gives a function one core for each this much memory. */
const BYTES_A_CORE = 1769 << 20;

export function coresOf(limits: Limits | undefined): number {
  return limits ? Math.max(1, Math.round(limits.memoryBytes / BYTES_A_CORE)) : Number.POSITIVE_INFINITY;
}

/** About how many bytes of text a stored byte is, in a file that can be cut. */
export function ratioOf({ path }: SourceFile): number {
  return formatFor(path).textRatio ?? 1;
}

/** About how many bytes of text an item has. */
export function textOf(all: readonly SourceFile[], { files, range }: Pick<Item, 'files' | 'range'>): number {
  return files.reduce(
    (sum, file) => sum + ratioOf(all[file]) * (range ? range.end - range.start : textBytes([all[file]])),
    0,
  );
}

/** The work of a file in bytes of text. Opening it counts too. */
export function costOf(file: SourceFile): number {
  return ratioOf(file) * textBytes([file]) + storageKindOf(file.path).openingBytes;
}

/** The most input for one item, and the size that would give every function a share. Undefined is all in one. */
export function sizesOf({ pipeline, options: { limits } }: Context, total: number): { most?: number; spread?: number } {
  if (pipeline.itemBytes !== undefined || !limits) return { most: pipeline.itemBytes };
  const most = limits.bytesPerSecond * Math.min(ITEM_SECONDS, limits.seconds / 4);
  return { most, spread: Math.max(LEAST_ITEM_BYTES, total / limits.concurrency) };
}

/** Refuses what would only run into a function's time limit: a file that cannot be split, or else the whole run. */
export async function withinLimits(
  context: Context,
  plan: Plan,
  all: readonly Item[],
): Promise<{ items: Item[]; refused: FileFault[] }> {
  const { pipeline, options } = context;
  const { limits } = options;
  // With commits inside files, each attempt goes on where the last one stopped.
  if (!limits || pipeline.commitRows !== undefined) return { items: [...all], refused: [] };
  const room = limits.bytesPerSecond * limits.seconds;
  const limit = `within the function's ${Math.round(limits.seconds)} seconds`;
  const otherwise = 'or load it with the command line, which has no time limit';
  const refused = all
    .flatMap(({ files, range }) => (range ? [] : files))
    .flatMap((file): FileFault[] => {
      const reason = `cannot be split, and is too large to load ${limit}; deliver it as plain UTF-8 CSV or JSON Lines, or Parquet of many row groups, which can be, or in smaller files, ${otherwise}`;
      return costOf(plan.files[file]) > room ? [{ file, fault: { reason } }] : [];
    });
  if (refused.length > 0 && pipeline.mode !== 'append') return { items: [], refused };
  const gone = new Set(refused.map(({ file }) => file));
  const items = all
    .map((item) => ({ ...item, files: item.files.filter((file) => !gone.has(file)) }))
    .filter(({ files }) => files.length > 0);
  const cost = ({ files, range, partition }: Item): number =>
    partition?.bytes ??
    (range ? textOf(plan.files, { files, range }) : files.reduce((sum, file) => sum + costOf(plan.files[file]), 0));
  if (items.some((item) => cost(item) > room)) {
    throw new RunError(
      `the input makes a work item too large to load ${limit}; write to one table or folder, lower \`itemSize\`, give it in several runs, ${otherwise}`,
    );
  }
  const staged = items.reduce((sum, item) => sum + (item.staged ? cost(item) : 0), 0);
  for (const target of await context.targets()) {
    const speedup =
      (await target.publishesInPlace?.(plan)) === false ? PUBLISH_SPEEDUP.copying : PUBLISH_SPEEDUP.inPlace;
    if (staged <= room * speedup) continue;
    throw new RunError(
      `${Math.round(staged / 2 ** 20)} MB would be staged, which is more than commit can publish to ${target.name} ${limit}; ` +
        `append files of under ${Math.round((sizesOf(context, 0).most ?? 0) / 2 ** 20)} MB to a table that you created, which needs no staging, ${otherwise}`,
    );
  }
  return { items, refused };
}
