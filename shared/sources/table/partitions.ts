import type { SourceAccess } from './access.ts';
import type { Condition, Partition, Rows } from './model.ts';
import { RelationSql, type Shown } from './sql.ts';

/** Enough rows that each partition's size is known to a few percent. */
const LEAST_SAMPLE = 20_000;
const SAMPLE_A_PARTITION = 50;

export interface Size {
  readonly rows: number;
  readonly bytes: number;
}

/** Rows that have one value in a column, or that lie between the last such value and this one. */
export interface Weighed {
  readonly value: string | null;
  readonly bytes: number;
}

export async function measure(
  access: SourceAccess,
  read: Shown,
  ...among: readonly (Rows | undefined)[]
): Promise<Size> {
  const sql = new RelationSql(access, read);
  const [[rows, bytes]] = await sql.select(`SUM(CAST(1 AS float)), SUM(${sql.bytes})`, sql.where(...among));
  return { rows: Number(rows), bytes: Number(bytes) };
}

/**
 * Cuts some rows into about `count` partitions of equal bytes, by the first column. A value that has too many bytes for
 * one partition is cut by the next column. Together they hold every row that there is or will be, once.
 */
export async function cutPartitions(
  access: SourceAccess,
  read: Shown,
  among: Rows | undefined,
  columns: readonly number[],
  size: Size,
  count: number,
): Promise<Partition[]> {
  const share = size.bytes / count;
  const cut = async (within: readonly Condition[], depth: number, { rows, bytes }: Size): Promise<Partition[]> => {
    const column = columns[depth];
    const sampled = await sample(access, read, [among, [within]], column, { rows, bytes }, count);
    const nullable = !read.columns[column].field.required;
    const pieces: Partition[] = [];
    for (const piece of rangesOf(sampled, column, share, nullable)) {
      const conditions = [...within, ...piece.conditions];
      if (piece.isOneValue && piece.bytes > 1.5 * share && depth + 1 < columns.length)
        pieces.push(...(await cut(conditions, depth + 1, await measure(access, read, among, [conditions]))));
      else pieces.push({ rows: [conditions], bytes: piece.bytes });
    }
    return pieces;
  };
  return joinSmall(await cut([], 0, size), share);
}

/** Every large row is looked at, since a few of them can outweigh all others. The rest stand for those left out. */
async function sample(
  access: SourceAccess,
  read: Shown,
  among: readonly (Rows | undefined)[],
  column: number,
  { rows, bytes }: Size,
  count: number,
): Promise<Weighed[]> {
  const sql = new RelationSql(access, read);
  const wanted = Math.max(LEAST_SAMPLE, SAMPLE_A_PARTITION * count);
  const oneIn = Math.max(1, Math.floor(rows / wanted));
  const isLarge = `${sql.bytes} > ${Math.ceil(bytes / wanted)}`;
  const chosen = oneIn > 1 ? `(${access.database.random} * ${oneIn} < 1 OR ${isLarge})` : undefined;
  const found = await sql.select(
    `${sql.textOf(column)}, SUM(${sql.bytes} * CASE WHEN ${isLarge} THEN 1 ELSE ${oneIn} END)`,
    [sql.where(...among), chosen].filter(Boolean).join(' AND '),
    `GROUP BY ${sql.column(column)} ORDER BY ${sql.column(column)}`,
  );
  return found.map(([value, weight]) => ({ value, bytes: Number(weight) }));
}

interface Range {
  readonly conditions: readonly Condition[];
  readonly bytes: number;
  readonly isOneValue?: boolean;
}

/** Ranges of about `share` bytes that leave no gap. NULL, and each value with more than that, is one of its own. */
export function rangesOf(sampled: readonly Weighed[], column: number, share: number, nullable: boolean): Range[] {
  const ranges: Range[] = [];
  let lower: Condition[] = [];
  let bytes = 0;
  /** What the ranges so far have had beyond their shares, so that errors do not add up. */
  let ahead = 0;
  let last: string | undefined;
  const close = (is: '<' | '<=', value: string): void => {
    ranges.push({ conditions: [...lower, { column, is, value }], bytes });
    ahead = is === '<' ? 0 : Math.max(-share / 2, Math.min(share / 2, ahead + bytes - share));
    [lower, bytes] = [[{ column, is: '>', value }], 0];
  };
  for (const { value, bytes: weight } of sampled) {
    if (value === null) continue;
    if (weight > 1.5 * share) {
      close('<', value);
      ranges.push({ conditions: [{ column, is: '=', value }], bytes: weight, isOneValue: true });
      continue;
    }
    if (last !== undefined && bytes > 0 && ahead + bytes + weight / 2 > share) close('<=', last);
    bytes += weight;
    last = value;
  }
  ranges.push({ conditions: lower.length > 0 || !nullable ? lower : [{ column, is: '<>' }], bytes });
  const nulls = sampled.find(({ value }) => value === null)?.bytes ?? 0;
  return nullable ? [...ranges, { conditions: [{ column, is: '=' }], bytes: nulls, isOneValue: true }] : ranges;
}

/** A piece that is not worth an item of its own joins its neighbour. */
function joinSmall(pieces: readonly Partition[], share: number): Partition[] {
  const joined: Partition[] = [];
  for (const piece of pieces) {
    const before = joined.at(-1);
    const fits =
      before && (before.bytes + piece.bytes <= 1.1 * share || Math.min(before.bytes, piece.bytes) < share / 4);
    if (fits) joined[joined.length - 1] = { rows: [...before.rows, ...piece.rows], bytes: before.bytes + piece.bytes };
    else joined.push(piece);
  }
  return joined;
}
