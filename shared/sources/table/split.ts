import type { Described } from '../../databases/source.ts';
import { MAX_PARTITIONS } from '../../pipeline/defaults.ts';
import type { Cutting, SourceContext } from '../source.ts';
import type { SourceAccess } from './access.ts';
import { placeOf } from './columns.ts';
import type { Partition, TableRead } from './model.ts';
import { cutPartitions, measure } from './partitions.ts';
import { rowsOf } from './reader.ts';
import { relationOf } from './sql.ts';

/** On AWS a smaller read is one item, which writes its rows once and reads one state of the database. */
const PARTITIONED_FROM_BYTES = 128 << 20;

const NO_SNAPSHOT =
  'so each partition reads the rows as they are when it starts. No row that stays unchanged is missed or doubled';

/** The partitions of a read. None, where it is one item. */
export async function partitionsOf(
  { flow, isRemote }: SourceContext,
  access: SourceAccess,
  read: TableRead,
  described: Described,
  cutting: Cutting,
): Promise<Partition[]> {
  const { partitions: wanted } = access.options;
  const least = flow.itemBytes ?? (isRemote ? PARTITIONED_FROM_BYTES : Number.POSITIVE_INFINITY);
  // The catalogue counts compressed bytes, and may be out of date.
  const isSmall =
    least === Number.POSITIVE_INFINITY || (flow.itemBytes === undefined && (read.bytes || least) < least / 64);
  if (wanted === undefined ? isSmall : wanted === 1) return [];
  const columns = partitionColumns(access, read, described);
  if (columns.length === 0) {
    cutting.notice('the read is one work item, as no column is known to cut it by; set `partitionBy`');
    return [];
  }
  const among = rowsOf(read);
  const size = await measure(access, read, among);
  const { most = least, spread = most } = cutting.sizesFor(size.bytes) ?? {};
  const count =
    wanted ?? (size.bytes <= least ? 1 : Math.min(MAX_PARTITIONS, Math.ceil(size.bytes / Math.min(most, spread))));
  const partitions = count < 2 || size.rows < 2 ? [] : await cutPartitions(access, read, among, columns, size, count);
  if (partitions.length < 2) return [];

  const snapshot = await access.snapshot(relationOf(access, read.table));
  if (typeof snapshot !== 'string' && (snapshot.lasts || !isRemote))
    return partitions.map((each) => ({ ...each, snapshot: snapshot.token }));
  const why =
    typeof snapshot === 'string' ? snapshot.replace(/\.$/, '') : 'a snapshot ends with the function that took it';
  cutting.notice(`the partitions share no snapshot (${why}), ${NO_SNAPSHOT}`);
  return partitions;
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
