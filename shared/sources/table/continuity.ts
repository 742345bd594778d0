import { show } from '../../errors.ts';
import type { SourceAccess } from './access.ts';
import type { Condition, Watermark } from './model.ts';
import { RelationSql, type Shown } from './sql.ts';
import { contentsOf } from './window.ts';

/** Fewer rows than this may well all be changed between two runs. */
const FEWEST_CHANGED = 3;
/** Fewer rows than this may well all be updated, and so get newer cursor values. */
const FEWEST_MOVED = 100;

interface Comparison {
  readonly cursor: number;
  readonly upserts?: boolean;
  /** Whether there are rows above the watermark. */
  readonly hasNewer: boolean;
}

/**
 * What shows that a source no longer has the rows that a watermark stands for, as after it was reseeded or restored.
 * Undefined if nothing does. An upsert asks for less proof than an append, since it only has to read all rows again.
 */
export async function signOfRestart(
  access: SourceAccess,
  read: Shown,
  last: Watermark,
  { cursor, upserts, hasNewer }: Comparison,
): Promise<string | undefined> {
  const { floor, upTo } = last;
  const { known, digestOf } = contentsOf(last, read.columns, cursor);
  // With no floor, an upsert compares every row anyway.
  if (upTo === undefined || known.size === 0 || (upserts && !floor)) return undefined;
  const where = (is: Condition['is'], value: string): Condition => ({ column: cursor, is, value });
  /** Counts the rows that are as they were, and the others. It stops once it has met `enough` of the first. */
  const compare = async (conditions: Condition[], enough: number): Promise<{ same: number; others: number }> => {
    const sql = new RelationSql(access, read);
    const selection = { relation: sql.relation, columns: read.columns, where: sql.where([conditions]) };
    let [same, others, isLeft] = [0, 0, false];
    for await (const batch of (await access.session()).read({ ...selection, params: sql.params })) {
      isLeft = same >= enough;
      if (isLeft) break;
      for (let row = 0; row < batch.rows; row++)
        if (known.has(digestOf(batch, row))) same++;
        else others++;
    }
    // Leaving a read cancels it, and a cancel that arrives late must not end the next statement.
    if (isLeft) await access.disconnect();
    return { same, others };
  };

  // The newest row is the first to go in a restore, so most runs need to look at no other.
  if ((await compare([where('=', upTo)], 1)).same > 0) return undefined;
  const enough = known.size / (upserts ? 2 : 10);
  const lower = floor ? [where(floor.tied === undefined ? '>=' : '>', floor.value)] : [];
  const { same, others } = await compare([...lower, where('<=', upTo)], enough);
  const rows = `the rows that the last run read up to ${upTo} in the cursor ${show(last.cursor)}`;
  if (same < enough && others > same && (upserts || Math.min(others, known.size) >= FEWEST_CHANGED))
    return `other rows have taken the place of ${rows}`;
  // A queue is emptied of its old rows too, and its new ones are above the watermark.
  if (!floor || same + others > 0 || (hasNewer && !(upserts && known.size >= FEWEST_MOVED))) return undefined;
  const older = await new RelationSql(access, read).count([[where('<', floor.value)]]);
  return older > 0 ? `the newest of ${rows} have all gone` : undefined;
}
