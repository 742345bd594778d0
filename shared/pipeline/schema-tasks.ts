import * as z from 'zod';

const text = z.string();
const scalar = z.union([text, z.number(), z.boolean(), z.null()]);

export const parameterSchema = z.strictObject({
  type: text.optional().describe("A column's type. Left out, the narrowest that changes nothing."),
  default: scalar.optional().describe('Its value, unless `--param` or a task gives another.'),
});

export const parametersSchema = z.record(text, z.union([...scalar.options, parameterSchema]));

/** The keys that a task has beside those of a flow. */
export const taskSchema = z.strictObject({
  name: text
    .optional()
    .describe('Names the task in the summary. A flow needs one, under which the ledger keeps its files.'),
  when: z
    .union([text, z.boolean()])
    .optional()
    .describe('An expression, worked out when its turn comes. Unless it is true, the task is skipped.'),
  catch: text
    .optional()
    .describe('A parameter that becomes true if the task fails. The run then goes on, and still ends as failed.'),
  sql: text.optional().describe('SQL to run. Its placeholders are bound as parameters.'),
  connection: text.optional().describe('The database in which `sql` runs.'),
  sets: z
    .union([text, z.array(text).min(1), z.record(text, z.union([text, z.int().min(1)]))])
    .optional()
    .describe(
      "The parameters that take the columns of the first row of `sql`'s result: in order, or as a map, each with its column's name or number.",
    ),
  transaction: z
    .boolean()
    .optional()
    .describe('Whether `sql` runs in one transaction. Left out, it does unless it holds a statement that cannot.'),
  set: z
    .record(text, z.union([text, z.number(), z.boolean()]))
    .optional()
    .describe('Parameters, each with the expression that gives its value.'),
});
