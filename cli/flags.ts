import { type Command, Option } from 'commander';
import { ConfigError, show } from '../shared/errors.ts';
import { SOURCE_FORMATS, TARGET_FORMATS } from '../shared/formats/options.ts';
import { CHANGED_FILES, MODES, NEW_COLUMNS, POLICIES } from '../shared/pipeline/choices.ts';
import type { Override, ResolveOptions } from '../shared/pipeline/resolve.ts';
import { pairsOf } from './pairs.ts';

/** A flag that sets one key of the pipeline. The resolver checks its value, as it does a written one. */
export interface Flag {
  /** The dotted path of the key. */
  readonly key: string;
  /** `--name <value>`, `--name`, or `--[no-]name` for a switch with both forms. */
  readonly usage: string;
  readonly help: string;
  readonly parse?: (text: string) => unknown;
}

const list = (text: string): string[] => text.split(',');

const SOURCE: readonly Flag[] = [
  { key: 'source.defaults', usage: '--defaults <name>', help: 'ssis: read a flat file as SSIS does' },
  { key: 'source.format', usage: '--format <name>', help: `${SOURCE_FORMATS.join(', ')} (default: by extension)` },
  { key: 'source.encoding', usage: '--encoding <name>', help: 'such as windows-1252 (default: utf-8)' },
  { key: 'source.members', usage: '--members <list>', help: 'the files to read in a zip: "*.csv"', parse: list },
  { key: 'source.separator', usage: '--separator <text>', help: 'one or more characters, tab, or none' },
  { key: 'source.lineEnd', usage: '--line-end <text>', help: 'all that ends a row: lf, crlf, cr, none, any text' },
  { key: 'source.quote', usage: '--quote <char>', help: 'one character, or "" where nothing is quoted' },
  { key: 'source.escape', usage: '--escape <style>', help: 'a quote inside quotes: double or backslash' },
  { key: 'source.header', usage: '--[no-]header', help: 'whether the first row names the columns' },
  { key: 'source.skipLines', usage: '--skip-lines <n>', help: 'lines above the header or first row' },
  { key: 'source.skipAfterHeader', usage: '--skip-after-header <n>', help: 'rows between the header and the data' },
  { key: 'source.footerRows', usage: '--footer-rows <n>', help: 'rows at the end that are not data' },
  { key: 'source.comment', usage: '--comment <text>', help: 'what starts a line that is not data' },
  { key: 'source.totals', usage: '--totals <what>', help: 'a row of totals: skip or load' },
  { key: 'source.emptyRows', usage: '--empty-rows <what>', help: 'skip or load (default: skip)' },
  { key: 'source.shortRows', usage: '--short-rows <what>', help: 'too few fields: fail or pad (default: fail)' },
  { key: 'source.nulls', usage: '--nulls <list>', help: 'values that stand for NULL: "NA,-"', parse: list },
  { key: 'source.trim', usage: '--[no-]trim', help: 'whether to drop spaces around unquoted values' },
  { key: 'source.recordsAt', usage: '--records-at <keys>', help: 'where JSON or XML has records: data.items' },
  { key: 'source.flatten', usage: '--[no-]flatten', help: 'whether nested objects become columns' },
  {
    key: 'source.widths',
    usage: '--widths <list>',
    help: 'fixed-width fields: "id:6,name:20,note:rest"',
    parse: (text) => pairs('--widths', text, 'NAME:WIDTH pairs, such as "id:6,name:20,note:rest"'),
  },
  { key: 'source.sheet', usage: '--sheet <name>', help: `a workbook's sheet, or a pattern: "2031-*"` },
  { key: 'source.range', usage: '--range <cells>', help: 'the cells that hold the table: B3:F' },
  {
    key: 'source.columns',
    usage: '--columns <list>',
    help: 'types: "id:int64,amount:decimal(12,2)"',
    parse: (text) => pairs('--columns', text),
  },
  { key: 'source.fileColumn', usage: '--file-column <name>', help: "add a column with each row's file" },
  { key: 'source.lineColumn', usage: '--line-column <name>', help: "add a column with each row's line" },
  { key: 'source.decimalMark', usage: '--decimal-mark <char>', help: '"." or ","' },
  { key: 'source.thousandsMark', usage: '--thousands-mark <char>', help: `".", ",", "'", space or none` },
  { key: 'source.booleans', usage: '--booleans <pair>', help: 'the words for true and false: ja,nein', parse: list },
  { key: 'source.dateFormat', usage: '--date-format <pattern>', help: 'for dates that are not recognised: dd.MM.yy' },
  { key: 'source.dateOrder', usage: '--date-order <order>', help: 'how to read 01/02/2024: dmy or mdy' },
  { key: 'source.timeZone', usage: '--time-zone <zone>', help: 'of times with no offset: UTC, +05:30, Asia/Tokyo' },
];

const DATABASE: readonly Flag[] = [
  { key: 'source.table', usage: '--from-table <name>', help: 'the table or view to read' },
  { key: 'source.query', usage: '--query <sql>', help: `the SQL to read; \${param:name} in it is bound` },
  { key: 'source.tables', usage: '--from-tables <list>', help: 'many tables: "sales.*,people"', parse: list },
  { key: 'source.exclude', usage: '--exclude <list>', help: 'tables to leave out: "*_old"', parse: list },
  { key: 'source.resume', usage: '--resume <run>', help: 'only the tables that this run did not load' },
  {
    key: 'source.types',
    usage: '--types <list>',
    help: `for the database's own: "number:int64"`,
    parse: (text) => pairs('--types', text),
  },
  { key: 'source.cursor', usage: '--cursor <column>', help: 'read only what is new by this column' },
  { key: 'source.overlap', usage: '--overlap <n>', help: 'newest rows to read again, for late ones' },
  { key: 'source.keepWatermark', usage: '--keep-watermark', help: 'though the connection or query has changed' },
  { key: 'source.partitionBy', usage: '--partition-by <column>', help: 'the column by which a read is cut' },
  { key: 'source.partitions', usage: '--partitions <n>', help: 'cut the read into this many work items' },
  { key: 'source.firstRows', usage: '--first-rows <n>', help: 'hint the server to give first rows soon' },
];

const FAST_LOAD: readonly Flag[] = [
  { key: 'target.fastLoad.tableLock', usage: '--[no-]table-lock', help: 'lock the table, not its rows' },
  { key: 'target.fastLoad.checkConstraints', usage: '--[no-]check-constraints', help: 'default: on' },
  { key: 'target.fastLoad.keepNulls', usage: '--[no-]keep-nulls', help: 'default: on' },
  { key: 'target.fastLoad.keepIdentity', usage: '--[no-]keep-identity', help: 'default: on' },
  { key: 'target.fastLoad.fireTriggers', usage: '--[no-]fire-triggers', help: 'default: on' },
  { key: 'target.fastLoad.rowsPerBatch', usage: '--rows-per-batch <n>', help: 'rows in one bulk statement' },
];

const TARGET: readonly Flag[] = [
  { key: 'target.table', usage: '--table <name>', help: 'NAME or SCHEMA.NAME' },
  { key: 'target.schema', usage: '--schema <name>', help: 'the schema for all of --from-tables' },
  { key: 'target.mode', usage: '--mode <mode>', help: `${MODES.join(', ')} (default: append)` },
  {
    key: 'target.key',
    usage: '--key <columns>',
    help: 'how upsert finds a row: a,b',
    parse: list,
  },
  {
    key: 'target.newColumns',
    usage: '--new-columns <what>',
    help: `columns that the table lacks: ${NEW_COLUMNS.join(', ')}`,
  },
  { key: 'target.connections', usage: '--connections <n>', help: 'connections to deal buffers to (default: 1)' },
  { key: 'target.policy', usage: '--policy <name>', help: `how they are dealt: ${POLICIES.join(', ')}` },
  {
    key: 'target.format',
    usage: '--target-format <name>',
    help: `${TARGET_FORMATS.join(', ')} (default: by extension)`,
  },
  { key: 'target.separator', usage: '--target-separator <text>', help: 'one or more characters, or the word tab' },
  { key: 'target.header', usage: '--[no-]target-header', help: 'whether to write a header' },
  { key: 'target.encoding', usage: '--target-encoding <name>', help: 'of delimited text (default: utf-8)' },
  { key: 'target.bom', usage: '--[no-]target-bom', help: 'whether to write a byte-order mark' },
  { key: 'target.lineEnd', usage: '--target-line-end <end>', help: 'lf or crlf (default: lf)' },
  { key: 'target.gzip', usage: '--[no-]target-gzip', help: 'compress text (default: if named .gz)' },
  { key: 'target.sheet', usage: '--target-sheet <name>', help: "the name of a workbook's sheet" },
];

const LEDGER: readonly Flag[] = [
  { key: 'name', usage: '--name <name>', help: 'the flow; the ledger keeps each apart' },
  { key: 'reload', usage: '--reload', help: 'load again the files that the ledger holds' },
  {
    key: 'target.changedFiles',
    usage: '--changed-files <what>',
    help: `known path, other content: ${CHANGED_FILES.join(', ')}`,
  },
  { key: 'rejects.path', usage: '--rejects <file>', help: 'put bad rows in this JSON Lines file, and load the rest' },
  { key: 'rejects.table', usage: '--rejects-table <name>', help: "the same, in a table of the target's database" },
  { key: 'rejects.maxErrors', usage: '--max-errors <n>', help: 'a file with more bad rows than this fails' },
  { key: 'target.commit.rows', usage: '--commit-rows <n>', help: 'commit this often, also inside a file' },
  { key: 'target.ledgerSchema', usage: '--ledger-schema <name>', help: 'the schema of the ledger and of staging' },
  { key: 'leaseSeconds', usage: '--lease-seconds <n>', help: "how long a dead run's staged rows are kept" },
];

const ENGINE: readonly Flag[] = [
  { key: 'workers', usage: '--workers <n>', help: 'worker threads; 0 for none' },
  { key: 'buffer.maxRows', usage: '--buffer-rows <n>', help: 'close a buffer at this many rows' },
  { key: 'buffer.maxBytes', usage: '--buffer-size <size>', help: 'close a buffer at this size, such as 10MB' },
  { key: 'buffer.autoAdjust', usage: '--[no-]auto-adjust', help: 'let the size grow to hold --buffer-rows' },
  { key: 'buffer.maxWait', usage: '--buffer-wait <ms>', help: 'close a buffer when the source pauses; 0 for never' },
  { key: 'itemSize', usage: '--item-size <size>', help: 'cut the input into work items of about this size' },
  { key: 'stallSeconds', usage: '--stall-seconds <n>', help: 'ask a silent database whether it is at work' },
  { key: 'memory', usage: '--memory <size>', help: 'limit on data between source and target' },
];

const GROUPS: readonly (readonly [string, readonly Flag[]])[] = [
  ['Target:', TARGET],
  ['Reruns and bad rows:', LEDGER],
  ['Source (the layout of a file is worked out unless given):', SOURCE],
  ['Source, if it is a database:', DATABASE],
  ['Fast load into SQL Server:', FAST_LOAD],
  ['Engine (it chooses what is not given):', ENGINE],
];

export const FLAGS: readonly Flag[] = GROUPS.flatMap(([, flags]) => flags);

export function flagName({ usage }: Flag): string {
  return usage.replace('[no-]', '').replace(/ .*/, '');
}

/** Adds the flags that set keys of the pipeline. */
export function addPipelineFlags(command: Command): Command {
  for (const [heading, flags] of GROUPS) {
    for (const { usage, help } of flags) {
      const plain = usage.replace('[no-]', '');
      command.addOption(new Option(plain, help).helpGroup(heading));
      if (plain !== usage) command.addOption(new Option(usage.replace('[no-]', 'no-')).hideHelp());
    }
  }
  return command;
}

/** Adds only the flags of these keys. */
export function addFlagsOf(command: Command, keys: readonly string[]): Command {
  for (const { key, usage, help } of FLAGS) if (keys.includes(key)) command.option(usage, help);
  return command;
}

/** How help writes an option: the two forms of a switch share a line. */
export function usageOf(option: Option): string {
  return FLAGS.find((flag) => flagName(flag) === option.long)?.usage ?? option.flags;
}

/** The parameters and overrides of a parsed command. */
export function readFlags(command: Command): ResolveOptions {
  const overrides = new Map<string, Override>();
  for (const flag of FLAGS) {
    const name = flagName(flag);
    const option = command.options.find(({ long }) => long === name);
    const value: unknown = option && command.getOptionValue(option.attributeName());
    if (value === undefined) continue;
    overrides.set(flag.key, { flag: name, value: flag.parse ? flag.parse(String(value)) : value });
  }
  const { param = [] } = command.opts<{ param?: string[] }>();
  return { overrides, params: pairsOf('--param', param) };
}

function pairs(
  flag: string,
  text: string,
  form = 'NAME:TYPE pairs, such as "id:int64,amount:decimal(12,2)"',
): Map<string, string> {
  const types = new Map<string, string>();
  for (const column of text.split(/,(?!\s*\d+\s*\))/)) {
    const [, name, type] = /^\s*(.+?)\s*[:=]\s*([^:=]+?)\s*$/.exec(column) ?? [];
    if (name === undefined || type === undefined) {
      throw new ConfigError(`${flag}: must be ${form}.`);
    }
    if (types.has(name)) throw new ConfigError(`${flag}: ${show(name)} is declared twice.`);
    types.set(name, type);
  }
  return types;
}
