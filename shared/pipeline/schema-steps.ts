import * as z from 'zod';
import * as choices from './choices.ts';

const option = <T extends z.ZodType>(type: T, description: string) => type.optional().describe(description);
const text = z.string();
const names = z.union([text, z.array(text)]);
const expression = z.union([text, z.number(), z.boolean()]).meta({ title: 'expression' });
const pairs = z.union([text, z.array(text), z.record(text, text)]);
const disposition = z.enum(choices.DISPOSITIONS);
const dispositions = z.union([disposition, z.record(text, disposition)]);

/** Its `source` is that of a pipeline, from which a lookup reads. */
export function stepSchemaOf<Source extends z.ZodType>(source: Source) {
  const sort = z.strictObject({ by: names, distinct: z.boolean().optional(), ignoreCase: z.boolean().optional() });
  const lookup = z.strictObject({
    from: source,
    on: pairs,
    columns: pairs.optional(),
    noMatch: z.enum(choices.NO_MATCH).nullable().optional(),
    unmatched: text.optional(),
    ignoreCase: z.boolean().optional(),
    ignorePadding: z.boolean().optional(),
    nullsMatch: z.boolean().optional(),
  });
  const join = z.strictObject({
    with: text,
    on: pairs,
    type: z.enum(choices.JOIN_TYPES).optional(),
    columns: pairs.optional(),
    nullsMatch: z.boolean().optional(),
  });
  return z.strictObject({
    derive: option(z.record(text, expression), 'Adds or replaces columns: `{ gross: amount * 1.25 }`.'),
    convert: option(z.record(text, text), 'Gives columns other types: `{ code: text(10) }`.'),
    select: option(names, 'Keeps these columns, in this order.'),
    rename: option(z.record(text, text), 'Renames columns: `{ old: new }`.'),
    drop: option(names, 'Leaves these columns out.'),
    filter: option(expression, 'Keeps the rows for which this is true.'),
    split: option(
      z.record(text, expression),
      'Sends each row to the first branch whose condition is true. The others go on.',
    ),
    multicast: option(names, 'Sends a copy of all rows to these branches.'),
    union: option(names, 'Adds the rows of these branches.'),
    count: option(text, 'Counts the rows into a parameter of this name.'),
    lookup: option(lookup, 'Adds columns of the matching row of a file, table or query.'),
    sort: option(z.union([...names.options, sort]), 'Sorts by these columns: `[region, amount desc]`.'),
    aggregate: option(
      z.strictObject({ by: names.optional(), columns: z.record(text, text).optional() }),
      'Gives one row a group.',
    ),
    join: option(join, 'Joins the rows of another branch.'),
    sql: option(
      z.strictObject({ connection: text, statement: text, columns: names.optional() }),
      'Runs a statement for each row.',
    ),
    script: option(
      z.union([text, z.strictObject({ path: text, ordered: z.boolean().optional() })]),
      'Runs a TypeScript module.',
    ),
    todo: option(text, 'Stands for a step that has yet to be written.'),
    onNull: option(
      disposition,
      'For a row whose condition in `filter` or `split` is NULL. Default: `ignore`, as not true.',
    ),
    onError: option(
      dispositions,
      'For a row that the step cannot handle; in `derive` and `convert`, also by column. Default: `fail`, or `redirect` if `rejects` or `errors` is set.',
    ),
    onTruncation: option(dispositions, 'The same for a text that is cut.'),
    errors: option(text, 'The branch that redirected rows go to. Left out, they go to the rejects.'),
  });
}
