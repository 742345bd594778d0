import { DataError, type Fault, RunError } from '../../errors.ts';
import type { Entry } from '../../ledger/entry.ts';
import { once } from '../../once.ts';
import type { Pipeline } from '../../pipeline/model.ts';
import type { Source } from '../../pipeline/settings.ts';
import type { Context } from '../../run/context.ts';
import type { FileFault, Plan, PlannedFile } from '../../run/model.ts';
import { BlockDigests, fileDigest } from '../../storage/digest.ts';
import { storageOf } from '../../storage/index.ts';
import type { SourceFile } from '../../storage/storage.ts';
import { mixesFiles } from '../../transforms/model.ts';
import { inputsOf } from './list.ts';

const CHANGED =
  'was loaded before with other content; set `changedFiles` (--changed-files) to load if this is a new delivery, to replace if it corrects the last, or to skip';
const OTHER_RANGE = '. A second `range` of the sheet is a new delivery';
const SOME_TARGETS =
  'is in the ledgers of only some of the targets, so a run that dealt it was cut short; empty the targets and use --reload, or use --mode replace';
const UNREAD = 'could not be read, or changed while it was being read; run the load again';
const HALF_LOADED = 'was loaded in part, with `commit.rows`; finish it on one connection to one table';

/** What one ledger says of a file. */
type Decision =
  | { readonly skip: Entry; readonly restamp?: boolean; readonly changed?: boolean }
  | { readonly fail: string }
  | Pick<PlannedFile, 'replaces' | 'resumes'>;

export type Selected = Pick<Plan, 'files' | 'skipped' | 'restamped' | 'failures' | 'notices'>;

/** Drops the files that the ledger holds. The claims decide in the end; this saves reading them. */
export async function selectFiles(context: Context, listed: readonly SourceFile[]): Promise<Selected> {
  const { pipeline } = context;
  const targets = await context.targets();
  const ledgers: (Map<string, Entry[]> | undefined)[] = [];
  for (const { ledger } of targets) ledgers.push(await ledger?.lookUp(listed.map(({ path }) => path)));
  const holds = (ledger: Map<string, Entry[]> | undefined, { path, size, stamp }: SourceFile): boolean =>
    ledger
      ?.get(path)
      ?.some((entry) => entry.counts && entry.complete && entry.size === size && entry.stamp === stamp) ?? false;
  // A replace reads all files or none. An event that came twice, or a sweep that finds no news, asks for none.
  const idle =
    pipeline.mode === 'replace' &&
    context.options.narrowing?.ifNew &&
    listed.every((file) => ledgers.every((ledger) => holds(ledger, file)));
  if (idle)
    return {
      files: [],
      failures: [],
      restamped: [],
      skipped: { count: listed.length, example: listed[0]?.path },
      notices: [],
    };
  const files: PlannedFile[] = [];
  const failures: FileFault[] = [];
  const restamped: Plan['restamped'][number][] = [];
  const skipped: SourceFile[] = [];
  const changed: string[] = [];
  let skippedRows = 0;
  for (const file of listed) {
    context.signal?.throwIfAborted();
    const decisions: Decision[] = [];
    const digest = once(() => digestOf(file, pipeline.source));
    for (const ledger of file.fault ? [] : ledgers)
      if (ledger) decisions.push(await decide(pipeline, file, ledger.get(file.path) ?? [], digest));
    const [first = {}] = decisions;
    if ('skip' in first && decisions.every((decision) => 'skip' in decision)) {
      skipped.push(file);
      skippedRows += first.skip.rows;
      if (first.changed) changed.push(file.path);
      if (first.restamp && targets.length === 1)
        restamped.push({ path: file.path, stamp: file.stamp, seq: first.skip.seq });
      continue;
    }
    const alone =
      targets.length === 1 &&
      pipeline.targets.every((target) => target.kind === 'database' && target.connections === 1);
    const reason =
      file.fault?.reason ??
      decisions.flatMap((decision) => ('fail' in decision ? decision.fail : []))[0] ??
      (decisions.some((decision) => 'skip' in decision)
        ? SOME_TARGETS
        : 'resumes' in first && !alone
          ? HALF_LOADED
          : undefined);
    if (reason !== undefined)
      failures.push({ file: files.length, fault: file.fault ?? { reason, passing: reason === UNREAD || undefined } });
    const seqs = ledgers.map((ledger) => (ledger?.get(file.path)?.at(-1)?.seq ?? 0) + 1);
    files.push({ ...file, seqs, ...(reason === undefined && first) });
  }
  const resumed = files.some(({ resumes }) => resumes);
  if (skippedRows > 0 || resumed) await assertNotEmptied(context);
  const notices =
    changed.length > 0
      ? [`${changed.length} changed files were skipped, as \`changedFiles\` says, such as ${changed[0]}`]
      : [];
  return { files, failures, restamped, skipped: { count: skipped.length, example: skipped[0]?.path }, notices };
}

async function decide(
  pipeline: Pipeline,
  file: SourceFile,
  entries: readonly Entry[],
  digest: () => Promise<string | Fault>,
): Promise<Decision> {
  const { mode, reload, changedFiles } = pipeline;
  const counted = entries.filter(({ counts }) => counts);
  const last = counted.at(-1);
  if (mode === 'replace' || !last) return {};
  const swap = mode === 'append' && changedFiles === 'replace' ? { replaces: last.rows } : {};
  if (reload) return swap;
  const unchanged = ({ size, stamp }: Entry): boolean => size === file.size && stamp === file.stamp;
  if (!last.complete) return mode === 'upsert' || ('replaces' in swap && !unchanged(last)) ? swap : { resumes: true };
  // Where a version takes the place of the one before, only the last is in the table.
  const held = mode === 'upsert' || changedFiles === 'replace' ? [last] : counted.filter(({ complete }) => complete);
  const same = held.find(unchanged);
  if (same) return { skip: same };
  for (const entry of held) {
    if (entry.size !== file.size && !file.sheet) continue;
    const found = await digest();
    // What is wrong with a member or a sheet is in its content, and will not pass.
    if (typeof found !== 'string') return { fail: file.within && !found.passing ? found.reason : UNREAD };
    if (found === entry.digest) return { skip: entry, restamp: true };
  }
  if (changedFiles === 'skip') return { skip: last, changed: true };
  // A file that gave no rows has none that a new version could double, unless they are in a sum over several files.
  const gaveNothing = held.every(({ rows }) => rows === 0) && !pipeline.steps.some(mixesFiles);
  return mode === 'upsert' || changedFiles !== 'fail' || gaveNothing
    ? swap
    : { fail: file.sheet && pipeline.source.range ? CHANGED + OTHER_RANGE : CHANGED };
}

async function digestOf(file: SourceFile, source: Source): Promise<string | Fault> {
  const blocks = new BlockDigests();
  try {
    for (const { text } of file.sheet ? inputsOf([file], { files: [0] }, source) : [])
      for await (const chunk of text()) blocks.add(chunk);
    if (!file.sheet) for await (const chunk of (await storageOf(file.path)).read(file, 0, file.size)) blocks.add(chunk);
  } catch (error) {
    if (error instanceof DataError) return error.fault;
    throw error;
  }
  return fileDigest([blocks.finish()]);
}

async function assertNotEmptied(context: Context): Promise<void> {
  const targets = await context.targets();
  for (const { ledger } of targets) if (ledger && !(await ledger.isEmpty())) return;
  throw new RunError(
    `${targets[0].name} is empty, though the ledger says that some of these files were loaded into it; use --reload to load them again`,
  );
}
