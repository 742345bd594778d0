import * as z from 'zod';
import { TYPE_NAMES } from '../buffer/types.ts';
import { SOURCE_FORMATS, TARGET_FORMATS } from '../formats/options.ts';
import * as choices from './choices.ts';
import { stepSchemaOf } from './schema-steps.ts';
import { parametersSchema, taskSchema } from './schema-tasks.ts';

// Each option is described here once: scripts/generate-schema.ts writes pipeline.schema.json and the tables
// of docs/pipeline.md from it. The schema knows keys and shapes; the resolver gives values their meaning.

/** Stands in for a number, a boolean or a choice. */
const placeholder = z.string().regex(/\$\{(env|param|secret):[^{}\s]+\}/) as z.ZodType<Placeholder, Placeholder>;
type Placeholder = `${string}\${${string}}${string}`;

const fillable = <T extends z.ZodType>(type: T) => z.union([type, placeholder]);
const option = <T extends z.ZodType>(type: T, description: string) => type.optional().describe(description);

const text = z.string();
const texts = z.union([text, z.array(text).min(1)]);
const boolean = fillable(z.boolean());
const size = z.union([z.int().min(1), text]).meta({ title: 'size' });
const oneOf = <const T extends readonly string[]>(values: T) => fillable(z.enum(values));

/** An object lists keys such as "2024" first, whatever order they were written in. A `Map` keeps the order. */
type Columns = Readonly<Record<string, string>> | ReadonlyMap<string, string>;
// What is in the map is left to the resolver, which knows the types. The examples are for editors.
const columnType = z
  .unknown()
  .meta({ type: 'string', examples: TYPE_NAMES.map((name) => name.replace('p,s', '12,2')) });
const columns = z.record(text, columnType) as unknown as z.ZodType<Columns, Columns>;

type Widths = Readonly<Record<string, number | string>> | ReadonlyMap<string, number | string>;
const width = z.unknown().meta({ type: ['integer', 'string'], examples: [10, 'rest'] });
const widths = z.record(text, width) as unknown as z.ZodType<Widths, Widths>;

const lines = fillable(z.int().min(0));
const count = fillable(z.int().min(1));

const tableOptions = {
  cursor: option(text, 'A column that grows as rows are added or changed. Each run reads what is new since the last.'),
  overlap: option(
    count,
    `How many of the newest rows the next run reads again, to find late ones. Left out, ${choices.DEFAULT_OVERLAP}, and more while transactions are open.`,
  ),
  keepWatermark: option(
    boolean,
    'Keeps the watermark though the connection or the query has changed. Default: `false`.',
  ),
  partitionBy: option(text, "The column by which a read is cut into work items. Left out, a table's key or an index."),
  partitions: option(count, 'How many work items a read is cut into. Left out, `itemSize` decides.'),
  firstRows: option(count, 'Asks SQL Server or Oracle for the plan that gives this many rows soonest.'),
};

export const overrideSchema = z.strictObject({
  into: option(text, "The target table, or a folder in the target's."),
  mode: option(oneOf(choices.MODES), 'In place of `target.mode`.'),
  key: option(texts, 'As `target.key`.'),
  columns: option(columns, 'As `source.columns`.'),
  ...tableOptions,
});

export const databaseSourceSchema = z.strictObject({
  connection: option(
    text,
    'A database: a `postgres://`, `mssql://` or `oracle://` URL, an ADO.NET string, or `NAME.duckdb`.',
  ),
  table: option(text, 'The table or view to read: `NAME` or `SCHEMA.NAME`.'),
  query: option(text, 'The SQL to read. Its placeholders are bound as parameters.'),
  tables: option(texts, 'Many tables, as names or patterns with `*` and `?`, such as `sales.*`.'),
  exclude: option(texts, 'Names or patterns that `tables` leaves out.'),
  overrides: option(z.record(text, overrideSchema), 'Options for some of `tables`, by name or pattern.'),
  resume: option(text, 'The id of a run of many tables. Only those that it did not load are read.'),
  types: option(columns, "Types to read in place of the database's own, by its names: `{ number: int64 }`."),
  ...tableOptions,
});

export const sourceSchema = z.strictObject({
  path: option(texts, 'Files, folders or globs. Each must match something.'),
  todo: option(texts, 'Stands for a source that has yet to be written.'),
  script: option(text, 'A TypeScript module that gives the rows, in place of `path`.'),
  defaults: option(
    oneOf(choices.SOURCE_DEFAULTS),
    "`ssis` reads a flat file as SSIS does, where an option is left out: no layout is guessed, nothing is trimmed, and a glob's file name ignores case.",
  ),
  format: option(
    oneOf(SOURCE_FORMATS),
    "Left out, each file's extension decides, and an unknown one is delimited text.",
  ),
  encoding: option(text, 'The character set, such as `windows-1252` or `utf-16le`. Default: `utf-8`.'),
  members: option(texts, 'The files to read in a zip archive, as names or globs. Left out, all that hold data.'),
  separator: option(
    text,
    'One or more characters, `tab`, or `none` for one column. Left out, it is worked out from each file.',
  ),
  lineEnd: option(
    text,
    'The only thing that ends a row: `lf`, `crlf`, `cr`, any other text, or `none` for fixed-width records. Left out, any line end.',
  ),
  quote: option(text, 'One ASCII character, or `""` where nothing is quoted. Default: `"`.'),
  escape: option(oneOf(choices.ESCAPES), 'How a quote is written inside quotes. Left out, it is worked out.'),
  header: option(boolean, 'Whether the first row names the columns. Left out, it is worked out.'),
  skipLines: option(lines, 'Lines above the header or first row. Left out, it is worked out.'),
  skipAfterHeader: option(
    lines,
    'Rows between the header and the data, such as one of units. Left out, it is worked out.',
  ),
  footerRows: option(lines, 'Rows at the end that are not data.'),
  comment: option(text, 'What a line starts with if it is not data, such as `"#"`.'),
  totals: option(
    oneOf(choices.SKIP_OR_LOAD),
    'What becomes of a row that seems to hold totals. Left out, it is worked out.',
  ),
  emptyRows: option(oneOf(choices.SKIP_OR_LOAD), '`load` makes an empty row one of NULLs. Default: `skip`.'),
  shortRows: option(
    oneOf(choices.SHORT_ROWS),
    '`pad` gives NULL for the fields that a row lacks at its end. Default: `fail`.',
  ),
  emptyCells: option(
    oneOf(choices.EMPTY_CELLS),
    '`nulls` makes `""` NULL too. `zero` gives an empty text, 0, false or 1753-01-01 in place of NULL, as SSIS does.',
  ),
  extraDigits: option(
    oneOf(choices.EXTRA_DIGITS),
    "`drop` reads a float as the nearest, and cuts a decimal's further places and a date's time, as SSIS does. Default: `fail`.",
  ),
  nulls: option(texts, 'Values that stand for NULL, such as `NA`.'),
  trim: option(boolean, '`false` keeps the spaces around unquoted values. Default: `true`.'),
  widths: option(widths, 'The fields of fixed-width text, each with its characters. The last may be `rest`.'),
  recordsAt: option(
    texts,
    'The keys that lead to the array of records in JSON, or the elements that lead to a record in XML: `data.items`, `orders/order`, or a list.',
  ),
  flatten: option(
    boolean,
    'Whether nested objects become columns, or stay `json`. Default: `false` for JSON, `true` for XML.',
  ),
  namespaces: option(
    z.record(text, text),
    'XML namespaces by the prefix that they have in `recordsAt` and in column names.',
  ),
  sheet: option(texts, "A workbook's sheets, as names or patterns with `*`. Left out, the only one that has data."),
  range: option(text, 'The cells that hold the table: `B3:F200`, or `B3:F` to the last row.'),
  columns: option(
    columns,
    'Types by column name. In the order written, they name the columns of a file with no header.',
  ),
  fileColumn: option(text, "Adds a column of this name that holds each row's file."),
  lineColumn: option(text, 'Adds a column of this name that holds the line on which each row starts.'),
  decimalMark: option(
    oneOf(choices.DECIMAL_MARKS),
    'The character between the whole part of a number and its fraction.',
  ),
  thousandsMark: option(oneOf(choices.THOUSANDS_MARKS), 'The only mark between thousands. Left out, it is worked out.'),
  booleans: option(z.array(text).length(2), 'The words for true and for false, such as `[ja, nein]`.'),
  dateFormat: option(texts, 'Patterns for dates that are not recognised, such as `dd.MM.yy` or `yyyyMMddHHmmss`.'),
  dateOrder: option(oneOf(choices.DATE_ORDERS), 'Whether `01/02/2024` starts with the day or the month.'),
  timeZone: option(text, 'The zone of times with no offset: `UTC`, an offset such as `+05:30`, or an IANA name.'),
});

export const bufferSchema = z.strictObject({
  maxRows: option(fillable(z.int().min(1)), 'A buffer closes at this many rows. Left out, the engine chooses.'),
  maxBytes: option(size, 'A buffer closes at this size, 1GB at most. Left out, the engine chooses.'),
  maxWait: option(
    fillable(z.int().min(0)),
    'A buffer closes once the source has given nothing for this many milliseconds; 0 is never. Left out, the engine chooses.',
  ),
  autoAdjust: option(boolean, 'Lets `maxBytes` grow until a buffer holds `maxRows`. Default: `false`.'),
});

export const commitSchema = z.strictObject({
  rows: fillable(z.int().min(1)).describe('The most rows in one commit. A rerun resumes after the last commit.'),
});

export const rejectsSchema = z.strictObject({
  path: option(text, 'A JSON Lines file, which is added to.'),
  table: option(text, "A table in the target's database, which is created if it is missing."),
  maxErrors: option(
    fillable(z.int().min(0)),
    `A file with more bad rows than this fails. Default: ${choices.DEFAULT_MAX_ERRORS}.`,
  ),
});

export const fastLoadSchema = z.strictObject({
  tableLock: option(boolean, 'Takes one lock on the table in place of many on rows. Default: `false`.'),
  checkConstraints: option(boolean, 'Checks constraints and foreign keys. Default: `true`.'),
  keepNulls: option(boolean, 'Keeps NULL where the column has a default. Default: `true`.'),
  keepIdentity: option(boolean, "Keeps the source's values in an identity column. Default: `true`."),
  fireTriggers: option(boolean, 'Fires insert triggers. Default: `true`.'),
  rowsPerBatch: option(count, 'Rows in one bulk statement. All batches commit together. Left out, there is one.'),
});

const outputSchema = z.strictObject({
  connection: option(
    text,
    'A database: a `postgres://`, `mssql://` or `oracle://` URL, an ADO.NET string, or `NAME.duckdb`.',
  ),
  table: option(
    text,
    "`NAME` or `SCHEMA.NAME`; double quotes keep a part's case and dots. The default is the source table's name or, in DuckDB, the source file's.",
  ),
  connections: option(
    fillable(z.int().min(1).max(choices.MAX_CONNECTIONS)),
    'How many database connections buffers are dealt to. Default: 1.',
  ),
  ledgerSchema: option(
    text,
    "The schema of the ledger and of staging tables. Default: the table's, or `millrace_ledger` in DuckDB.",
  ),
  fastLoad: option(
    fastLoadSchema,
    "SQL Server's fast-load options. Another database passes them over if `connection` is a placeholder.",
  ),
  path: option(text, 'A file, a folder (no extension, or a `/` at the end), or `-` for JSON Lines on standard output.'),
  format: option(oneOf(TARGET_FORMATS), "Left out, a file's extension decides, and a folder gets `csv`."),
  separator: option(text, 'Up to 32 characters, or the word `tab`. Default: a tab for `.tsv`, otherwise a comma.'),
  header: option(
    boolean,
    "Whether to write a header. Left out, one is written if the source's files name their columns.",
  ),
  encoding: option(text, 'The character set of delimited text. Default: `utf-8`.'),
  bom: option(boolean, 'Whether text starts with a byte-order mark. Left out, only UTF-16 does.'),
  lineEnd: option(oneOf(choices.TARGET_LINE_ENDS), 'What ends a row of delimited text. Default: `lf`.'),
  quoting: option(
    oneOf(choices.QUOTINGS),
    'Which values of delimited text are quoted. With `always` and `never`, NULL and an empty text look alike. Default: `needed`.',
  ),
  gzip: option(boolean, 'Whether text is compressed. Left out, it is if the name ends in `.gz`.'),
  sheet: option(text, "The name of a workbook's sheet. Default: `Sheet1`."),
});

export const targetSchema = outputSchema.extend({
  distribute: option(
    z.array(z.union([text, outputSchema])).min(1),
    'Several targets that whole buffers are dealt to. Each is text, or a map of the keys above.',
  ),
  todo: option(texts, 'Stands for a target that has yet to be written.'),
  schema: option(text, 'The schema for all of `source.tables`. Left out, each keeps its own.'),
  mode: option(
    oneOf(choices.MODES),
    '`append` adds rows, and refuses a single file that exists; `replace` swaps the contents; `upsert` updates or adds by `key`. Default: `append`.',
  ),
  key: option(texts, "The columns by which `upsert` finds a row. Left out, the table's primary key."),
  dimension: option(
    z.strictObject({
      history: option(texts, 'Type 2 columns: a change in one closes the current version and adds another.'),
      fixed: option(texts, 'Columns that may not change. A row that changes one is a bad row.'),
      insertOnly: option(texts, 'Columns that are written in new versions, and never overwritten.'),
      overwrite: option(
        oneOf(choices.OVERWRITES),
        'The versions in which all other columns, those of type 1, are overwritten. Default: `all`.',
      ),
      validFrom: option(
        text,
        "The column for a version's start. If the rows have it, it gives their time; otherwise that is the start of the run.",
      ),
      validTo: option(text, "The column for a version's end, which is the start of the next."),
      current: option(text, 'The column that is true, or 1, in the current version.'),
      flags: option(z.array(text), 'The two words of a `current` that is text, such as `[Current, Expired]`.'),
      surrogateKey: option(text, 'The column that numbers the versions.'),
    }),
    'Makes `upsert` load a slowly changing dimension, whose business key is `key`.',
  ),
  changedFiles: option(
    oneOf(choices.CHANGED_FILES),
    'What `append` does with a known path that has other content. `replace` swaps its earlier rows, and needs `source.fileColumn`. Default: `fail`.',
  ),
  newColumns: option(
    oneOf(choices.NEW_COLUMNS),
    'What becomes of a source column that the table lacks. Default: `fail`.',
  ),
  commit: option(commitSchema, 'Commits inside files, in place of once for all of them.'),
  policy: option(
    oneOf(choices.POLICIES),
    'How buffers are dealt to several targets or connections: in turn, or so that a slow one does not stall the rest. Default: `round-robin`.',
  ),
});

const anySource = z.union([...texts.options, sourceSchema.extend(databaseSourceSchema.shape)]).meta({ id: 'source' });
const anyTarget = z.union([text, targetSchema]).meta({ id: 'target' });
export const stepSchema = stepSchemaOf(anySource).meta({ id: 'step' });

export const branchSchema = z.strictObject({
  source: option(anySource, 'A further source.'),
  from: option(
    texts,
    'The branches whose rows it starts with. With neither key, it starts with those that a step sends it.',
  ),
  steps: option(z.array(stepSchema), 'What is done to its rows.'),
  target: option(anyTarget, 'Where they are written.'),
});

const flowSchema = z.strictObject({
  name: option(text, 'Names the flow. The ledger keeps the files of each flow apart, so a new name loads them again.'),
  source: anySource.describe('What to read: one or more paths, or a map of options for files or for a database.'),
  steps: option(z.array(stepSchema), 'What is done to the rows, in order.'),
  branches: option(z.record(text, branchSchema), 'Further lines of the flow, by name.'),
  buffer: option(bufferSchema, 'When a buffer closes.'),
  workers: option(
    fillable(z.int().min(0).max(choices.MAX_WORKERS)),
    'Worker threads; 0 works on the main thread. Left out, the engine chooses.',
  ),
  memory: option(size, 'How much may be on its way from source to target at once. Left out, the engine chooses.'),
  target: option(anyTarget, 'Where to write: a database, a file, a folder, `-`, or a map of options.'),
  rejects: option(
    z.union([text, rejectsSchema]),
    'Where bad rows go, so that the rest load: a JSON Lines file, or a map of options. Left out, a bad row fails its file.',
  ),
  reload: option(boolean, 'Loads again the files that the ledger holds. Default: `false`.'),
  itemSize: option(size, 'About how much input makes one work item. Left out, a run on one machine is one item.'),
  leaseSeconds: option(
    fillable(z.int().min(1)),
    `How long a run that shows no sign of life keeps its staged rows. Default: ${choices.DEFAULT_LEASE_SECONDS}.`,
  ),
  stallSeconds: option(
    count,
    `How long a database may give no sign of life before it is asked whether it is at work. Default: ${choices.DEFAULT_STALL_SECONDS}.`,
  ),
  todo: option(texts, 'What is left to do. A pipeline with a `todo` anywhere passes `check`, but does not run.'),
});

export const pipelineSchema = flowSchema
  .extend({
    source: option(anySource, flowSchema.shape.source.description ?? ''),
    parameters: option(parametersSchema, 'Parameters by name, each with its default or a map of `type` and `default`.'),
    tasks: option(
      z.array(flowSchema.partial().extend(taskSchema.shape)),
      'Flows and SQL statements to run in order, in place of `source` and `target`.',
    ),
  })
  .meta({ title: 'Millrace pipeline' });

/** A pipeline as it is written, in a file or in code. */
export type PipelineInput = z.input<typeof pipelineSchema>;
export type SourceInput = NonNullable<PipelineInput['source']>;
export type TargetInput = NonNullable<PipelineInput['target']>;
