import { nameKey } from '../buffer/types.ts';
import { ConfigError, RunError, show } from '../errors.ts';
import { expectedNames, type Inspected, shapeOf } from '../flow/shape.ts';
import { formatFor } from '../formats/index.ts';
import { uniqueId } from '../ids.ts';
import { listFiles, textBytes } from '../sources/files/list.ts';
import { type Scanned, sample, scan } from '../sources/files/scan.ts';
import { selectFiles } from '../sources/files/select.ts';
import type { SourceFile } from '../storage/storage.ts';
import type { Context } from './context.ts';
import { cutItems } from './items.ts';
import { withinLimits } from './limits.ts';
import { type Plan, RUN_FORMAT, type Shape, without } from './model.ts';

/** Finds the files, fixes the schema and cuts the work into items. It writes no rows. */
export async function plan(context: Context): Promise<Plan> {
  const { pipeline } = context;
  if (pipeline.source.database) return (await import('../sources/table/plan.ts')).planTable(context);
  const run = emptyPlan();
  const listed = await listFiles(pipeline, context.options.narrowing);
  // Threads boot while the target is asked, unless its ledger may leave them nothing to do.
  const startThreads = (files: readonly SourceFile[]): void =>
    context.pool.grow(context.options.lookOnly || context.options.limits ? 0 : context.workersFor(textBytes(files)));
  if (listed.files.length === 1 || pipeline.targets.every(({ kind }) => kind === 'file' || kind === 'stdout'))
    startThreads(listed.files);
  const targets = await inspect(context);
  const selected = await selectFiles(context, listed.files);
  const { files } = selected;
  startThreads(files);
  const wanted = without(files.keys(), selected.failures);
  const sampled = await sample(context, files, wanted, expectedNames(pipeline.source, targets));
  const { failures: found, ...evidence } =
    pipeline.steps.length > 0
      ? await (await import('../flow/step-shapes.ts')).enough(context, files, wanted, sampled, targets)
      : sampled;
  // With commits inside files, the rows before a fault are loaded.
  const failures = [...selected.failures, ...(pipeline.commitRows === undefined ? found : [])];
  if (pipeline.mode === 'replace' && evidence.named === undefined && failures.length === 0 && files.length > 0) {
    throw new RunError(
      `${files[0].path} is empty, with not even a header, so ${targets[0].target.name} was not replaced`,
    );
  }
  const shape = await shapeFor(context, { ...run, evidence }, targets);
  const notices = [...listed.notices, ...selected.notices];
  const planned: Plan = { ...run, ...selected, failures, evidence, shape, notices };
  await checkDeclared(context, planned);
  const cut =
    failures.length > 0 && pipeline.mode !== 'append'
      ? []
      : await cutItems(context, planned, without(wanted, failures));
  const { items, refused } = await withinLimits(context, planned, cut);
  return {
    ...planned,
    failures: [...failures, ...refused],
    items,
    todo: items.map(({ id }) => id),
    nextId: cut.length,
  };
}

/** A new run with nothing to do. */
export function emptyPlan(): Omit<Plan, 'evidence' | 'shape'> {
  const none = { files: [], restamped: [], failures: [], lost: [], items: [], todo: [], notices: [] };
  const run = { version: RUN_FORMAT, runId: uniqueId(), startedAt: Date.now(), round: 0, shapedIn: 0 } as const;
  return { ...run, ...none, skipped: { count: 0 }, nextId: 0 };
}

export async function shapeFor(
  context: Context,
  run: Pick<Plan, 'evidence' | 'startedAt'>,
  targets: readonly Inspected[],
): Promise<Shape> {
  const { pipeline } = context;
  const { named, profiles } = run.evidence;
  const hasColumns = profiles.length > 0 || (named === false && pipeline.source.columns.length > 0);
  // With no columns there are no rows for steps to take.
  if (pipeline.steps.length === 0 || !hasColumns) return shapeOf(pipeline, run.evidence, targets);
  return (await import('../flow/step-shapes.ts')).shapeWithSteps(context, run, targets);
}

export async function inspect(context: Context): Promise<Inspected[]> {
  const inspected: Inspected[] = [];
  for (const target of await context.targets()) inspected.push({ target, ...(await target.inspect()) });
  return inspected;
}

/** Takes the run's lease and makes what its items write to. It is called once a round, and may be called again. */
export async function prepare(context: Context, planned: Plan): Promise<void> {
  for (const target of await context.targets()) await target.prepare(planned);
}

/** A declared column that no header has is a slip. In JSON it may be a key that this delivery happens to lack. */
export async function checkDeclared(context: Context, planned: Scanned): Promise<void> {
  const { source } = context.pipeline;
  const { evidence, files } = planned;
  const absent = (columns: readonly { name: string }[]): string | undefined =>
    source.columns.find(({ name }) => !columns.some((column) => nameKey(column.name) === nameKey(name)))?.name;
  if (
    files.length === 0 ||
    !evidence.named ||
    absent(evidence.profiles) === undefined ||
    files.some(({ path }) => formatFor(path, source).keyed)
  )
    return;
  const { profiles } = evidence.settled ? evidence : await scan(context, planned, { files: [...files.keys()] });
  const name = absent(profiles);
  if (name === undefined || profiles.length === 0) return;
  const names = profiles.slice(0, 12).map((column) => show(column.name));
  throw new ConfigError(
    `the declared column ${show(name)} is in no header, which has ${names.join(', ')}; if that row is data, set \`header: false\``,
  );
}
