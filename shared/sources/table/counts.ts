import type { Context } from '../../run/context.ts';
import type { Plan } from '../../run/model.ts';
import type { Summary } from '../../summary/summary.ts';
import { RelationSql } from './sql.ts';

/** The rows that the source and the target have, once a run has ended. A whole read has counted the source's itself. */
export async function countsOf(context: Context, { read }: Plan, summary: Summary): Promise<Summary['counts']> {
  if (!read) return undefined;
  const whole = !read.increment && summary.files.loaded > 0;
  return {
    source: whole ? summary.rows.read : await new RelationSql(await context.source(), read).count(),
    target: (await (await context.targets())[0].count?.()) ?? 0,
  };
}
