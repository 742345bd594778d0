import { addStepped, type Stepped } from '../../engine/pass.ts';
import { describeFault, type Fault, RunError, TransientError } from '../../errors.ts';
import type { Outcome } from '../../job/schedule.ts';
import { flowsOf } from '../../pipeline/flows.ts';
import type { Branch } from '../../pipeline/model.ts';
import { withFlow } from '../../summary/diagram.ts';
import { addUp } from '../../summary/merge.ts';
import { highestOf, mergeStatistics } from '../../summary/statistics.ts';
import type { Failure, Summary } from '../../summary/summary.ts';
import { appendRejects } from '../../targets/rejects.ts';
import type { Stream } from '../../transforms/step.ts';
import type { Context } from '../context.ts';
import { zeroCounts } from '../summarise.ts';
import { Group } from './group.ts';
import { Input } from './input.ts';
import { SavedRejects } from './saved-rejects.ts';
import { Sink } from './sink.ts';
import { Topology } from './topology.ts';

type Loaded = Outcome & { readonly name: string };

/**
 * Runs a flow that needs all its rows in one process. Every branch is computed first. Then each target is loaded in
 * turn, in a run of its own with its own ledger, so that a rerun gives each only what it lacks. A table that is read
 * under the same `readId` again is skipped by the targets that have it.
 */
export async function runGraph(context: Context, readId: string): Promise<Summary> {
  const run = { runId: readId, startedAt: Date.now() };
  const topology = new Topology(context.pipeline);
  const inputs = inputsOf(context, topology);
  const groups: Group[] = [];
  const loaded: Loaded[] = [];
  try {
    for (const sink of await sinksOf(context, topology, inputs, run)) {
      if (groups.some((group) => group.join(sink))) continue;
      groups.push(new Group());
      groups.at(-1)?.join(sink);
    }
    const { meter } = context;
    const given: Readonly<Record<string, number>>[] = [];
    for (const group of groups) {
      await meter.timing(undefined, () =>
        context.retrying(() => group.compute(context, topology, inputs, run.startedAt)),
      );
      given.push(meter.statistics.rowsAfter);
    }
    // Each group counts afresh, and a step that several of them run would count the same rows again.
    const computing = { ...meter.statistics, rowsAfter: highestOf(given) };
    const { counted } = summaryOf(context, run, groups, [], [], 0);
    const kept = counted && (await context.options.keepCounts?.(counted));
    const saved = new SavedRejects(context.pipeline);
    for (const { name } of topology.ends) {
      const group = groups.find(({ sinks }) => sinks.some(({ branch }) => branch.name === name));
      const sink = group?.sinks.find(({ branch }) => branch.name === name);
      if (!group || !sink?.branch.loading) continue;
      // A later target may refer to this one's rows.
      const outcome = loaded.some(({ error }) => error) ? NOT_TRIED : await load(group, sink, saved, run.startedAt);
      if (group.ready.has(sink)) loaded.push({ name, ...outcome });
    }
    const unsaved = await saveOtherRejects(context, groups, saved, readId);
    const summary = summaryOf(context, run, groups, [...inputs.values()], loaded, unsaved);
    const statistics = mergeStatistics([computing, summary.statistics], { ...run, workers: summary.workers });
    return withFlow(
      context.pipeline,
      { ...summary, statistics, ...(kept && { counted: kept }) },
      (branch) => loaded.find(({ name }) => name === branch)?.summary?.targets,
      (branch) => rowsRead(groups, branch),
    );
  } finally {
    await Promise.all([...groups, ...inputs.values()].map((each) => each.close()));
  }
}

/** Computes the flow up to its first target, and hands the rows to `use`. It writes nothing, and runs no `sql` step. */
export async function lookAtGraph<T>(context: Context, use: (group: Group, sink: Sink) => Promise<T>): Promise<T> {
  const run = { runId: 'preview', startedAt: Date.now() };
  const topology = new Topology(context.pipeline);
  const [inputs, group] = [inputsOf(context, topology), new Group()];
  try {
    const [sink] = await sinksOf(context, topology, inputs, run);
    group.join(sink);
    await group.compute(context, topology, inputs, run.startedAt);
    return await use(group, sink);
  } finally {
    await Promise.all([group, ...inputs.values()].map((each) => each.close()));
  }
}

/** A file that several groups have read counts once. */
function rowsRead(groups: readonly Group[], branch: string): number {
  const byFile = highestOf(groups.map((group) => group.rowsRead.get(branch) ?? {}));
  return Object.values(byFile).reduce((a, b) => a + b, 0);
}

function inputsOf(context: Context, { branches }: Topology): Map<Branch, Input> {
  return new Map(
    branches.flatMap((branch) =>
      branch.source
        ? [[branch, new Input(context, branch.source, context.options.narrowing, branch.steps)] as const]
        : [],
    ),
  );
}

const NOT_TRIED: Outcome = {
  error: { name: 'RunError', cause: 'its target was not loaded, as an earlier one failed' },
};

async function sinksOf(
  context: Context,
  topology: Topology,
  inputs: ReadonlyMap<Branch, Input>,
  run: { runId: string; startedAt: number },
): Promise<Sink[]> {
  const sinks: Sink[] = [];
  for (const branch of topology.ends) {
    const sink = new Sink(context, branch, topology.upstream(branch));
    await sink.ask(inputs, run);
    // A line with no target has no ledger, and so takes the files that the first target takes.
    for (const source of branch.loading ? [] : sink.upstream.driving) {
      const wanted = sinks.find(({ upstream }) => upstream.driving.has(source))?.wanted.get(source);
      if (wanted) sink.wanted.set(source, wanted);
    }
    sinks.push(sink);
  }
  return sinks;
}

async function load(group: Group, sink: Sink, saved: SavedRejects, startedAt: number): Promise<Outcome> {
  const ready = group.ready.get(sink);
  if (!ready) return {};
  const claims = group.claimsOf(sink);
  const files = group.files.map((file, place) => claims.get(place) ?? file);
  const computed = new Map(
    [...claims.keys()].flatMap((place) => {
      const own = group.computed.get(place);
      return own ? [[place, { ...own, rejects: saved.lacking(files[place].path, own.rejects) }] as const] : [];
    }),
  );
  try {
    if (sink.pipeline.mode === 'replace') await assertSomeRowsLeft(group, [...computed.keys()], ready.stream);
    const summary = await sink.load({ ...ready, files, computed }, startedAt);
    const failed = new Set(summary.failures.map(({ file }) => file));
    for (const [place, { rejects }] of computed)
      if (!failed.has(files[place].path)) saved.add(files[place].path, rejects);
    const isSunk = failed.size > 0 && summary.files.loaded === 0;
    return { summary, error: isSunk ? { name: 'FilesFailed', cause: summary.failures[0].message } : undefined };
  } catch (error) {
    if (!(error instanceof RunError) || error instanceof TransientError) throw error;
    return { error: { name: error.name, cause: error.message } };
  }
}

/** The target cannot tell this for itself, as an earlier one may have saved the rejects. */
async function assertSomeRowsLeft(
  { computed, files }: Group,
  places: readonly number[],
  stream: Stream,
): Promise<void> {
  const all = places.flatMap((place) => computed.get(place) ?? []);
  const bad = all.find(({ rejects }) => rejects.length > 0);
  if (!bad || all.some(({ rejects, good }) => new Set(rejects.map(({ line, text }) => `${line} ${text}`)).size < good))
    return;
  for await (const { rows } of stream.buffers()) if (rows > 0) return;
  throw new RunError(
    `every row was bad, so nothing was replaced. The first: ${describeFault(files[bad.result.file].path, bad.rejects[0])}`,
  );
}

/** Saves the rejects of the files that no target claims, and returns how many they are. */
async function saveOtherRejects(
  { pipeline }: Context,
  groups: readonly Group[],
  saved: SavedRejects,
  runId: string,
): Promise<number> {
  let count = 0;
  for (const group of groups) {
    const claimed = new Set(
      group.sinks.flatMap((sink) => (sink.branch.loading ? [...group.claimsOf(sink).keys()] : [])),
    );
    const rejects = [...group.computed].flatMap(([file, own]) =>
      claimed.has(file)
        ? []
        : saved.lacking(group.files[file].path, own.rejects).map((reject) => ({ ...reject, file })),
    );
    if (rejects.length > 0 && pipeline.rejects?.path === undefined)
      throw new RunError(
        `${describeFault(group.files[rejects[0].file].path, rejects[0])}. No target claims that file, so its rejects need \`rejects.path\``,
      );
    await appendRejects(pipeline, { runId, files: group.files }, rejects);
    for (const reject of rejects) saved.add(group.files[reject.file].path, [reject]);
    count += rejects.length;
  }
  return count;
}

function summaryOf(
  { pipeline, pool }: Context,
  { runId, startedAt }: { runId: string; startedAt: number },
  groups: readonly Group[],
  inputs: readonly Input[],
  loaded: readonly Loaded[],
  unsaved: number,
): Summary {
  const total = addUp(runId, startedAt, loaded);
  const failureOf = (file: string, fault: Fault): Failure => ({ ...fault, file, message: describeFault(file, fault) });
  const wanted = groups.flatMap(({ sinks }) => sinks.flatMap(({ driving }) => driving));
  const all = [
    ...wanted.flatMap(({ failures, files }) => failures.map(({ file, fault }) => failureOf(files[file].path, fault))),
    ...groups.flatMap(({ faults, files }) => [...faults].map(([file, fault]) => failureOf(files[file].path, fault))),
    ...total.failures,
  ];
  const failures = [...new Map(all.map((failure) => [failure.message, failure])).values()];
  const failed = new Set(failures.map(({ file }) => file));
  const idle = new Set(loaded.flatMap(({ name, summary }) => (summary?.files.loaded ? [] : name)));
  const done = new Map(
    groups.flatMap((group) =>
      [...group.ready.keys()].flatMap((sink) =>
        [...group.claimsOf(sink)].flatMap(([place, { path, size }]) =>
          idle.has(sink.branch.name) || failed.has(path)
            ? []
            : [[path, group.computed.get(place)?.result.bytes ?? size] as const],
        ),
      ),
    ),
  );
  // A file counts as skipped if every target that it feeds has it.
  const skippedOf = (branch: Branch): number =>
    Math.min(
      ...groups.flatMap(({ sinks }) =>
        sinks.flatMap((sink) =>
          sink.upstream.driving.has(branch) ? (sink.wanted.get(branch)?.skipped.count ?? 0) : [],
        ),
      ),
    );
  const driving = new Set(groups.flatMap(({ sinks }) => sinks.flatMap(({ upstream }) => [...upstream.driving])));
  const lost = Math.max(0, ...loaded.map(({ summary }) => summary?.files.skipped ?? 0));
  const skipped = [...driving].reduce((sum, branch) => sum + skippedOf(branch), done.size === 0 ? lost : 0);
  // Where targets are at different watermarks, one reading of a table has all rows of the other.
  const size = ({ read, filtered, counted }: Stepped): number =>
    Object.values(counted).reduce((a, b) => a + b, read + filtered);
  const tallies = new Map(groups.flatMap((group) => [...group.tallies]).sort(([, a], [, b]) => size(a) - size(b)));
  const stepped = [...tallies.values()].reduce<Stepped>(addStepped, {
    read: 0,
    filtered: 0,
    counted: zeroCounts(flowsOf(pipeline).steps),
  });
  const notices = [...inputs, ...wanted, ...groups, ...loaded.flatMap(({ summary }) => summary ?? [])].flatMap(
    (each) => each.notices,
  );
  if (skipped > 0)
    notices.push(`skipped ${skipped} of the files, which the ledgers hold; --reload loads such files again`);
  return {
    ...total,
    rows: {
      read: stepped.read,
      written: total.rows.written,
      rejected: total.rows.rejected + unsaved,
      filtered: stepped.filtered,
    },
    ...(Object.keys(stepped.counted).length > 0 && { counted: stepped.counted }),
    files: { loaded: done.size, skipped, failed: failed.size },
    bytes: [...done.values()].reduce((sum, bytes) => sum + bytes, 0),
    workers: pool.size,
    columns: loaded[0]?.summary?.columns ?? [],
    failures,
    notices: [...new Set(notices)],
  };
}
