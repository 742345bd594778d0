import { nameKey, TEXT } from '../../buffer/types.ts';
import type { TableName } from '../../databases/database.ts';
import { sameDatabase } from '../../databases/index.ts';
import type { Described } from '../../databases/source.ts';
import { parseTableName, quoteTable } from '../../databases/sql.ts';
import { ConfigError, show } from '../../errors.ts';
import { MAX_PARTITIONS } from '../../pipeline/defaults.ts';
import type { Context } from '../../run/context.ts';
import { isStaged } from '../../run/items.ts';
import { sizesOf, withinLimits } from '../../run/limits.ts';
import type { Item, Plan } from '../../run/model.ts';
import { emptyPlan, inspect, shapeFor } from '../../run/plan.ts';
import { storageKindOf } from '../../storage/index.ts';
import type { Definition } from '../../targets/target.ts';
import { placeIn } from '../../transforms/step.ts';
import type { SourceAccess } from './access.ts';
import { definitionOf, placeOf } from './columns.ts';
import type { Partition, TableRead } from './model.ts';
import { claimRead, incrementally, type Opened, openTable } from './open.ts';
import { cutPartitions, measure } from './partitions.ts';
import { rowsOf } from './reader.ts';
import { relationOf } from './sql.ts';

/** On AWS a smaller read is one item, which writes its rows once and reads one state of the database. */
const PARTITIONED_FROM_BYTES = 128 << 20;
const NO_SNAPSHOT =
  'so each partition reads the rows as they are when it starts. No row that stays unchanged is missed or doubled';

/**
 * Plans the load of a table or a query, which counts as the run's one file. It creates a missing target table, as that
 * takes its types from the source's catalogue.
 */
export async function planTable(context: Context): Promise<Plan> {
  const run = emptyPlan();
  const access = await context.source();
  const opened = await openTable(context);
  const { described, evidence } = opened;
  refuseItself(context, access, described.table);
  const notices = await createMissing(context, opened, run.startedAt);
  const targets = await inspect(context);
  const shape = await shapeFor(context, { ...run, evidence }, targets);
  const claim = await claimRead(context, opened, run);
  let { read } = opened;
  const planned = { ...run, evidence, shape, read, files: [claim.file], notices };
  if (claim.isHeld) return { ...planned, files: [], skipped: { count: 1, example: claim.file.path } };
  const unwanted = shape.schema.unused.find(({ reason }) => reason !== undefined);
  if (unwanted?.reason !== undefined) {
    const column = described.columns.find(({ field }) => nameKey(field.name) === unwanted.key)?.field.name;
    return { ...planned, failures: [{ file: 0, fault: { column, reason: unwanted.reason } }] };
  }
  read = await incrementally(context, opened, claim, notices);
  const partitions = context.options.lookOnly ? [] : await partition(context, access, read, described, notices);
  if (partitions.length > 1) read = { ...read, snapshot: await share(context, access, read, notices) };
  const drafts = partitions.length > 1 ? partitions.map((each) => ({ files: [0], partition: each })) : [{ files: [0] }];
  const cut = drafts.map(
    (item, id): Item => ({ ...item, id, position: id, staged: isStaged(context, planned, item, drafts.length) }),
  );
  const { items } = await withinLimits(context, planned, cut);
  return { ...planned, read, items, todo: items.map(({ id }) => id), nextId: items.length };
}

/** The target's table is named after the source's unless it is given, so a slip could load a table into itself. */
function refuseItself({ pipeline }: Context, { database, options }: SourceAccess, table: Described['table']): void {
  for (const target of pipeline.targets) {
    if (
      !table ||
      target.kind !== 'database' ||
      target.database !== options.kind ||
      !sameDatabase(options.kind, target.connection, options.connection)
    )
      continue;
    const [into, from] = [target.table, options.table ?? ''].map((text) => parseTableName(text, database.fold).folded);
    const isSame = (other: TableName): boolean => quoteTable(other) === quoteTable(into);
    const login = (connection: string): string => connection.replace(/(?<=\/\/|@)[^/@]*(?=\/)/, '');
    if (isSame(table) || (login(target.connection) === login(options.connection) && isSame(from)))
      throw new ConfigError(
        `${quoteTable(table)} is both the source and the target; name another table or schema to load`,
      );
  }
}

/** Returns notices. */
async function createMissing(context: Context, opened: Opened, startedAt: number): Promise<string[]> {
  const { source, mode, key: given, steps } = context.pipeline;
  const notices: string[] = [];
  for (const target of context.options.lookOnly ? [] : await context.targets()) {
    if (!target.create || (await target.inspect())) continue;
    const { definitions, key } =
      steps.length > 0
        ? await afterSteps(context, opened, startedAt)
        : { definitions: opened.described.columns.map((column) => definitionOf(source, column)), key: opened.key };
    if (mode === 'upsert' && key.length === 0)
      throw new ConfigError('upsert needs `key` (--key), as the source has no primary key');
    // In append, a key that the user gives only tells rows apart, and each version of a row is kept.
    const primaryKey = mode === 'append' && given.length > 0 ? [] : [...key];
    await target.create({ columns: definitions, primaryKey, from: source.database?.kind ?? '' });
    const made = (await target.inspect())?.columns ?? [];
    for (const [index, { field }] of definitions.entries()) {
      if (field.type.kind === 'number' && made[index]?.field.type.kind === 'text') {
        notices.push(
          `column ${show(field.name)} was created as text, as no numeric type there holds all its values; \`types\` or \`columns\` gives it another`,
        );
      }
    }
  }
  return notices;
}

/** The columns and the key of a table for what steps give. A column that they leave alone is as the source has it. */
async function afterSteps(
  context: Context,
  { described, evidence }: Opened,
  startedAt: number,
): Promise<{ definitions: Definition['columns']; key: string[] }> {
  const { source, key } = context.pipeline;
  const { profiles, key: passed = [] } = (
    await (await import('../../flow/step-shapes.ts')).throughSteps(context, { evidence, startedAt }, [])
  ).output;
  const definitions = profiles.map(({ name, type = TEXT, passes }) => {
    const column = described.columns.find(({ field }) => nameKey(field.name) === passes);
    const own = column && definitionOf(source, column);
    return { ...own, field: { type, ...own?.field, name } };
  });
  const fields = definitions.map(({ field }) => field);
  return { definitions, key: (key.length > 0 ? key : passed).map((name) => fields[placeIn(fields, name)].name) };
}

/** None or one, where the read is one item. */
async function partition(
  context: Context,
  access: SourceAccess,
  read: TableRead,
  described: Described,
  notices: string[],
): Promise<Partition[]> {
  const { pipeline } = context;
  const { partitions: wanted } = access.options;
  const least = pipeline.itemBytes ?? (context.options.limits ? PARTITIONED_FROM_BYTES : Number.POSITIVE_INFINITY);
  // The catalogue counts compressed bytes, and may be out of date.
  const isSmall =
    least === Number.POSITIVE_INFINITY || (pipeline.itemBytes === undefined && (read.bytes || least) < least / 64);
  if (wanted === undefined ? isSmall : wanted === 1) return [];
  const oneWriter =
    pipeline.targets.length > 1 ||
    pipeline.targets.some((target) => target.kind === 'file' && !storageKindOf(target.path).onDisk);
  const columns = partitionColumns(access, read, described);
  if (oneWriter || columns.length === 0) {
    const why = oneWriter ? 'its target has one writer' : 'no column is known to cut it by; set `partitionBy`';
    notices.push(`the read is one work item, as ${why}`);
    return [];
  }
  const among = rowsOf(read);
  const size = await measure(access, read, among);
  const { most = least, spread = most } = sizesOf(context, size.bytes);
  const count =
    wanted ?? (size.bytes <= least ? 1 : Math.min(MAX_PARTITIONS, Math.ceil(size.bytes / Math.min(most, spread))));
  return count < 2 || size.rows < 2 ? [] : cutPartitions(access, read, among, columns, size, count);
}

/** The column to cut by, and then those by which to cut a value of it that has too many rows. */
function partitionColumns(
  { options }: SourceAccess,
  { columns, increment, table }: TableRead,
  described: Described,
): number[] {
  const place = (name: string): number => placeOf(columns, name, 'the column');
  // The versions of a row must be read in order, and so together.
  if (increment?.versionsOf) return increment.versionsOf.filter((index) => columns[index].sortable).slice(0, 3);
  // With no key, rows are told apart among all that have their cursor value, so those must stay together.
  if (increment && !(increment.next.keyed && increment.last?.keyed !== false)) return [increment.cursor];
  const named =
    options.partitionBy === undefined ? (increment?.last ? [increment.cursor] : []) : [place(options.partitionBy)];
  const indexed = [...described.primaryKey, ...described.indexed].map(place);
  const others =
    table && indexed.length === 0
      ? [...columns.keys()].filter((index) => /^(int|decimal|date|time)/.test(columns[index].field.type.kind))
      : [];
  return [...new Set([...named, ...indexed, ...others, ...(increment ? [increment.cursor] : [])])]
    .filter((index) => columns[index].sortable)
    .slice(0, 3);
}

async function share(
  context: Context,
  access: SourceAccess,
  read: TableRead,
  notices: string[],
): Promise<string | undefined> {
  const snapshot = await access.snapshot(relationOf(access, read.table));
  if (typeof snapshot !== 'string' && (snapshot.lasts || !context.options.limits)) return snapshot.token;
  const why =
    typeof snapshot === 'string' ? snapshot.replace(/\.$/, '') : 'a snapshot ends with the function that took it';
  notices.push(`the partitions share no snapshot (${why}), ${NO_SNAPSHOT}`);
  return undefined;
}
