import { emptyProfile } from '../../buffer/text/profile.ts';
import { nameKey } from '../../buffer/types.ts';
import type { Described } from '../../databases/source.ts';
import { parseTableName, quoteTable } from '../../databases/sql.ts';
import { ConfigError, RunError, show } from '../../errors.ts';
import type { Context } from '../../run/context.ts';
import type { Evidence, Plan, PlannedFile } from '../../run/model.ts';
import type { Target } from '../../targets/target.ts';
import { passedFrom } from '../../transforms/lineage.ts';
import type { SourceAccess } from './access.ts';
import { overrideOf, placeOf, sortablePlaceOf } from './columns.ts';
import type { TableRead } from './model.ts';
import { relationOf } from './sql.ts';
import { IncrementPlanner } from './watermark.ts';

const RUNS_LOOKED_AT = 1000;

/** A table or a query, as the catalogue has it. */
export interface Opened {
  readonly described: Described;
  /** Of all its rows. */
  readonly read: TableRead;
  readonly evidence: Evidence;
  /** The columns by which its rows are told apart. */
  readonly key: readonly string[];
}

/** What a target's ledger says of a read. */
export interface Claim {
  readonly file: PlannedFile;
  /** An earlier run of the same name has loaded it. */
  readonly isHeld: boolean;
  readonly watermark?: string;
}

export async function openTable(context: Context): Promise<Opened> {
  const { source, key: given, steps } = context.pipeline;
  const access = await context.source();
  const described = await describe(access);
  const { table, columns, primaryKey, bytes } = described;
  const { cursor, partitionBy } = access.options;
  for (const { name } of source.columns) placeOf(columns, name, 'the declared column');
  if (partitionBy !== undefined) sortablePlaceOf(columns, partitionBy, '`partitionBy`');
  if (cursor !== undefined) sortablePlaceOf(columns, cursor, 'the cursor');
  // A key that steps make is none of the source's.
  const passed = given.map((name) => (steps.length > 0 ? passedFrom(name, steps) : name));
  const isOwn = steps.length === 0 || passed.every((name) => columns.some(({ field }) => nameKey(field.name) === name));
  const key =
    given.length > 0 && isOwn
      ? passed.map((name = '') => columns[placeOf(columns, name, 'the key')].field.name)
      : primaryKey;
  const profiles = columns.map((column) => ({
    name: column.field.name,
    profile: emptyProfile(),
    type: overrideOf(source, column) ?? column.field.type,
  }));
  return {
    described,
    key,
    read: { table, columns, primaryKey, bytes },
    evidence: { named: true, settled: true, profiles, key: primaryKey },
  };
}

/** The ledger knows an incremental read by what it reads, and any other by its run, so that each is a fresh one. */
export async function claimRead(
  context: Context,
  { read: { table } }: Opened,
  run: Pick<Plan, 'runId' | 'startedAt'>,
  suffix = '',
): Promise<Claim> {
  const { pipeline } = context;
  const { cursor, resume, query } = (await context.source()).options;
  const values = query?.values.length ? ` with ${JSON.stringify(query.values)}` : '';
  const what = `${table ? quoteTable(table) : `the query${values}`}${suffix}`;
  const claim = await claimPath(
    context,
    cursor === undefined ? `${what} in run ${resume ?? run.runId}` : what,
    run.startedAt,
  );
  const [target] = await context.targets();
  if (cursor === undefined || !target) return claim;
  const watermark =
    claim.isHeld && pipeline.mode !== 'replace' && !pipeline.reload ? await target.ledger?.watermark(what) : undefined;
  if (watermark === undefined && pipeline.mode === 'append' && !pipeline.reload)
    await refuseSecondCopy(target, pipeline.name, what);
  return { ...claim, isHeld: false, watermark };
}

/** For input that is no file. */
export async function claimPath(context: Context, path: string, modified: number): Promise<Claim> {
  const entries = [];
  for (const { ledger } of await context.targets()) entries.push((await ledger?.lookUp([path]))?.get(path)?.at(-1));
  const seqs = entries.map((entry) => (entry?.seq ?? 0) + 1);
  return { file: { path, size: 0, modified, stamp: 'read', seqs }, isHeld: entries[0]?.counts === true };
}

/** The read of what is new, if the source has a cursor. */
export async function incrementally(
  context: Context,
  { read, key }: Opened,
  { watermark }: Pick<Claim, 'watermark'>,
  notices: string[],
): Promise<TableRead> {
  const access = await context.source();
  const { columns, primaryKey } = read;
  if (access.options.cursor === undefined) return read;
  const planner = new IncrementPlanner(context, access, read, placeOf(columns, access.options.cursor, 'the cursor'));
  const isUnique = primaryKey.length > 0 && primaryKey.every((name) => key.includes(name));
  const versionsOf =
    context.pipeline.mode === 'upsert' && key.length > 0 && !isUnique
      ? key.map((name) => placeOf(columns, name, 'the key'))
      : undefined;
  const increment = { ...(await planner.plan(watermark, key)), versionsOf };
  notices.push(...planner.notices);
  const [target] = await context.targets();
  if (increment.last?.upTo !== undefined && context.pipeline.steps.length === 0 && (await target?.ledger?.isEmpty()))
    notices.push(`${target.name} was empty, and gets only what is new since the watermark; --reload reads all rows`);
  return { ...read, bytes: watermark ? undefined : read.bytes, increment };
}

/** A table that is named exactly as written wins over one with the folded name. */
async function describe(access: SourceAccess): Promise<Described> {
  const session = await access.session();
  const { table } = access.options;
  const names = table === undefined ? undefined : parseTableName(table, access.database.fold);
  const found =
    (await session.describe(relationOf(access, names?.written))) ??
    (names && (await session.describe({ table: names.folded })));
  if (!found) throw new RunError(`${access.name} has no table ${table} that this login can read`);
  if (found.columns.length === 0) throw new RunError(`${table ?? 'the query'} has no columns`);
  const byKey = new Map<string, string>();
  for (const { field } of found.columns) {
    const other = byKey.get(nameKey(field.name));
    if (other !== undefined)
      throw new ConfigError(
        `the source has the columns ${show(other)} and ${show(field.name)}, and case does not count in names; rename one in a query`,
      );
    byKey.set(nameKey(field.name), field.name);
  }
  return found;
}

/** A read with no cursor leaves no watermark, so the first with one would append all its rows again. */
async function refuseSecondCopy({ ledger, name }: Target, flow: string, what: string): Promise<void> {
  const { runs = [] } = (await ledger?.history({ runs: RUNS_LOOKED_AT })) ?? {};
  const files = runs.flatMap((run) => (run.flow === flow ? run.files : []));
  const hasRows = files.some(
    ({ path, counts, written }) => counts && written > 0 && path.startsWith(`${what} in run `),
  );
  if (hasRows && !(await ledger?.isEmpty()))
    throw new RunError(
      `${name} has rows of ${what} that were read with no cursor, and they would be added again. Run once with the cursor and --mode replace or upsert, which sets the watermark`,
    );
}
