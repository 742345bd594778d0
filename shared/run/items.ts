import { SLACK } from '../buffer/column.ts';
import { formatOf, openLayout } from '../engine/layout.ts';
import { DataError } from '../errors.ts';
import { type FormatEntry, HEAD_BYTES, type Layout } from '../formats/format.ts';
import { formatFor } from '../formats/index.ts';
import { openOptions } from '../sources/files/list.ts';
import { isPlain } from '../storage/decode.ts';
import { BLOCK_BYTES } from '../storage/digest.ts';
import { storageKindOf, storageOf } from '../storage/index.ts';
import type { SourceFile } from '../storage/storage.ts';
import type { Context } from './context.ts';
import { costOf, ratioOf, sizesOf } from './limits.ts';
import { followsInput, type Item, type Plan, type Range } from './model.ts';

/** What a state machine's Map is given at the most. Beyond it, items grow. */
export const MOST_ITEMS = 10_000;
/** How far before a cut the guess looks for the start of a record. */
const GUESS_BYTES = 128 << 10;
const GUESSES_AT_ONCE = 16;

type Draft = Pick<Item, 'files' | 'range' | 'partition'>;

/** Cuts files into items of about equal size, in input order: batches of whole files, and ranges of large ones. */
export async function cutItems(context: Context, plan: Plan, files: readonly number[]): Promise<Item[]> {
  const drafts = files.length === 0 ? [] : await draft(context, plan, files);
  return drafts.map((item, position) => ({
    ...item,
    id: position,
    position,
    staged: isStaged(context, plan, item, drafts.length),
  }));
}

/** An item publishes its own rows if it holds all that must go in together, and if no other can change their types. */
export function isStaged({ pipeline }: Context, { shape, files }: Plan, item: Draft, items: number): boolean {
  const tables = pipeline.targets.filter((target) => target.kind === 'database');
  if (tables.length === 0 || tables.some(({ connections }) => connections > 1) || item.range || item.partition)
    return true;
  if (items === 1 || item.files.some((file) => files[file].resumes) || pipeline.commitRows !== undefined) return false;
  return pipeline.mode !== 'append' || followsInput(shape) || shape.gathers === true;
}

async function draft(context: Context, plan: Plan, files: readonly number[]): Promise<Draft[]> {
  const { commitRows, targets } = context.pipeline;
  const cost = (file: number): number => costOf(plan.files[file]);
  const total = files.reduce((sum, file) => sum + cost(file), 0);
  const { most, spread } = sizesOf(context, total);
  const oneWriter =
    targets.length > 1 || targets.some((target) => target.kind === 'file' && !storageKindOf(target.path).onDisk);
  if (most === undefined || oneWriter || commitRows !== undefined || files.some((file) => plan.files[file].resumes))
    return [{ files }];
  // Small items are worth it only where each can publish its own rows, and so writes them once.
  const wanted =
    isStaged(context, plan, { files }, 2) && targets[0].kind === 'database' ? most : Math.min(most, spread ?? most);
  // Batches close early and ranges round up, which can double the count at the worst.
  const evenly = (bytes: number): number => total / Math.min(Math.ceil(total / bytes), MOST_ITEMS / 2 - 1);
  const [size, rangeSize] = [evenly(wanted), evenly(most)];
  const drafts: Draft[] = [];
  let batch: number[] = [];
  let filled = 0;
  const close = (): void => {
    if (batch.length > 0) drafts.push({ files: batch });
    [batch, filled] = [[], 0];
  };
  for (const file of files) {
    const stored = rangeSize / ratioOf(plan.files[file]);
    const ranges = plan.files[file].size > 1.5 * stored ? await rangesOf(context, plan, plan.files[file], stored) : [];
    if (ranges.length > 1 || filled + cost(file) / 2 > size) close();
    if (ranges.length > 1) {
      for (const range of ranges) drafts.push({ files: [file], range });
    } else {
      batch.push(file);
      filled += cost(file);
    }
  }
  close();
  return drafts;
}

/** None if the file cannot be read from its middle. What is wrong with it is left for its item to find. */
async function rangesOf({ pipeline }: Context, plan: Plan, file: SourceFile, size: number): Promise<Range[]> {
  const { source, targets, steps } = pipeline;
  const { splitPoints, rewrite } = formatFor(file.path, source);
  const hasGroups = splitPoints && !file.member && isPlain(file.path, undefined);
  // Only in a staging table can a range's line numbers be put right afterwards, and only if no step has seen them.
  if (
    (!hasGroups && (!isPlain(file.path, source.encoding) || rewrite)) ||
    (source.lineColumn !== undefined && (targets[0].kind !== 'database' || steps.length > 0))
  )
    return [];
  const options = openOptions(source, plan.shape.knownNames);
  try {
    if (hasGroups) return await groupRanges(file, size, splitPoints);
    const end = Math.min(file.size, HEAD_BYTES + 1);
    const layout = openLayout(
      { bytes: await read(file, 0, end), start: 0, end, scratch: end + SLACK, final: end === file.size },
      options,
      file.path,
    );
    if (!layout.cuttable) return [];
    const count = Math.round(file.size / size);
    const places = Array.from({ length: count - 1 }, (_, index) => Math.round((file.size * (index + 1)) / count));
    const cuts: number[] = [];
    for (let at = 0; at < places.length; at += GUESSES_AT_ONCE) {
      const guesses = places.slice(at, at + GUESSES_AT_ONCE).map(async (place) => {
        const from = Math.min(place, Math.max(layout.start, place - GUESS_BYTES));
        const cut = formatOf(file.path, options).guessCut(await read(file, from, place), 0, place - from, layout);
        return cut > 0 ? from + cut : -1;
      });
      cuts.push(...(await Promise.all(guesses)));
    }
    return toRanges(
      [layout.start, ...new Set(cuts.filter((cut) => cut > layout.start).sort((a, b) => a - b)), file.size],
      layout,
    );
  } catch (error) {
    if (error instanceof DataError) return [];
    throw error;
  }
}

/** Cuts a file at those of its format's split points that are nearest to even shares. */
async function groupRanges(
  file: SourceFile,
  size: number,
  splitPoints: NonNullable<FormatEntry['splitPoints']>,
): Promise<Range[]> {
  const storage = await storageOf(file.path);
  const { layout, starts } = await splitPoints({ size: file.size, read: (from, to) => storage.read(file, from, to) });
  const share = file.size / Math.round(file.size / size);
  const shareOf = (index: number): number => Math.floor((starts[index] + (starts[index + 1] ?? file.size)) / 2 / share);
  const cuts = starts.filter((_, index) => index > 0 && shareOf(index) > shareOf(index - 1));
  return toRanges([0, ...cuts, file.size], layout);
}

function toRanges(bounds: readonly number[], layout: Layout): Range[] {
  const last = bounds.length - 1;
  // A block belongs to the range in which it starts.
  const block = (index: number): number =>
    index === 0 ? 0 : Math.min(bounds[last], Math.ceil(bounds[index] / BLOCK_BYTES) * BLOCK_BYTES);
  return bounds.slice(0, -1).map((start, index) => ({
    start,
    end: bounds[index + 1],
    digestStart: block(index),
    digestEnd: block(index + 1),
    layout: index === 0 ? layout : { ...layout, lines: 0, notices: [] },
  }));
}

/** With the room after them that a format needs. */
async function read(file: SourceFile, start: number, end: number): Promise<Buffer> {
  const bytes = Buffer.alloc(2 * (end - start + 2 * SLACK));
  let at = 0;
  for await (const chunk of (await storageOf(file.path)).read(file, start, end)) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}
