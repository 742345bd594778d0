import type { Connection, TableName } from '../databases/database.ts';
import type { Dialect, Values } from '../databases/dialect.ts';
import { parseTableName, quote, quoteTable } from '../databases/sql.ts';
import { inTransaction, makeSchema } from '../databases/transaction.ts';
import { describeFault, RunError } from '../errors.ts';
import type { Pipeline } from '../pipeline/model.ts';
import type { FileReject, Plan } from '../run/model.ts';
import { sha256 } from '../storage/digest.ts';
import { storeOf } from '../storage/index.ts';
import type { TableAccess } from './table/access.ts';
import type { Read } from './target.ts';

/** A rejected row as it is saved. */
interface Saved {
  /** The same for the same row on any retry or rerun, which is how it is saved once. */
  readonly id: string;
  readonly run: string;
  readonly file: string;
  readonly line: number;
  readonly column: string | null;
  readonly value: string | null;
  readonly reason: string;
  readonly text: string;
}

export function placesOf({ targets }: Pipeline): string[] {
  return targets.map((target) =>
    target.kind === 'database' ? target.table : target.kind === 'stdout' ? '-' : target.path,
  );
}

function saved(pipeline: Pipeline, plan: Pick<Plan, 'runId' | 'files'>, rejects: readonly FileReject[]): Saved[] {
  const places = placesOf(pipeline);
  const seen = new Map<string, number>();
  return rejects
    .toSorted((a, b) => a.file - b.file || a.line - b.line)
    .map(({ file, line, column, value, reason, text, flow }) => {
      const { path } = plan.files[file];
      const row = sha256()
        .update(JSON.stringify([flow === undefined ? places : [flow, reason], pipeline.name, path, line, text]))
        .digest('hex')
        .slice(0, 32);
      // One line of JSON can hold the same bad record twice.
      const nth = seen.get(row) ?? 0;
      seen.set(row, nth + 1);
      return {
        id: nth === 0 ? row : `${row}-${nth}`,
        run: plan.runId,
        file: path,
        line,
        column: column ?? null,
        value: value ?? null,
        reason,
        text,
      };
    });
}

/** Adds rejects to their file, if they go to one. It is done before their file's rows commit, so none is lost. */
export async function appendRejects(
  pipeline: Pipeline,
  plan: Pick<Plan, 'runId' | 'files'>,
  rejects: readonly FileReject[],
): Promise<void> {
  const path = pipeline.rejects?.path;
  if (path === undefined || rejects.length === 0) return;
  const rows = saved(pipeline, plan, rejects);
  await (await storeOf(path)).append(path, (before) => {
    if (!holdsRejects(before))
      throw new RunError(`${path} holds something other than rejected rows; name another file for them`);
    const ids = new Set<string>();
    for (let at = 0, end = before.indexOf('\n'); end >= 0; at = end + 1, end = before.indexOf('\n', at)) {
      // A line that a crash cut short does not count.
      const id = before[end - 1] === 0x7d && /^\{"id":"([\w-]+)"/.exec(before.toString('latin1', at, at + 60));
      if (id) ids.add(id[1]);
    }
    const lines = rows.filter(({ id }) => !ids.has(id)).map((row) => `${JSON.stringify(row)}\n`);
    const torn = lines.length > 0 && before.length > 0 && before.at(-1) !== 0x0a;
    return Buffer.from(`${torn ? '\n' : ''}${lines.join('')}`);
  });
}

/** Judges by the start of the first line, which a crash may have cut short anywhere. */
function holdsRejects(content: Buffer): boolean {
  const start = `{"id":"${'0'.repeat(32)}`;
  const [line] = content.toString('latin1', 0, start.length).split('\n');
  return /^\{"id":"[\da-f]{32}$/.test(line + start.slice(line.length));
}

const COLUMNS = {
  id: 'id',
  run: 'id',
  file: 'path',
  line: 'bigint',
  column: 'text',
  value: 'text',
  reason: 'text',
  text: 'text',
} as const;

export function rejectsTableSql(dialect: Dialect, table: TableName): string {
  const columns = Object.entries(COLUMNS).map(
    ([name, type]) => `${quote(dialect.fold(name))} ${dialect.types[type]}${name === 'id' ? ' PRIMARY KEY' : ''}`,
  );
  return dialect.createOwnTable(table, columns.join(', '));
}

/** Creates the table of rejects if it is missing. Items never do, as several may run at once. */
export async function createRejectsTable(access: TableAccess, session: Connection): Promise<void> {
  const { pipeline, database } = access;
  const table = pipeline.rejects?.table;
  if (table === undefined) return;
  const { dialect } = database;
  const name = parseTableName(table, dialect.fold).folded;
  await makeSchema(database, session, await database.describe(session, name));
  await inTransaction(
    session,
    { key: `rejects ${quoteTable(name)}`, shared: false, schema: (await access.ledger()).tables.schema },
    async () => {
      const { columns } = await database.describe(session, name);
      if (!columns) await session.run(rejectsTableSql(dialect, name));
      const lacking =
        columns &&
        Object.keys(COLUMNS).find((wanted) => !columns.some(({ field }) => field.name === dialect.fold(wanted)));
      if (lacking)
        throw new RunError(
          `${quoteTable(name)} cannot take the rejects, as it has no column ${quote(lacking)}; name a table that does not exist yet`,
        );
    },
  );
}

/** Inserts rejects into their table, if they go to one, in the transaction that is open. */
export async function insertRejects(access: TableAccess, plan: Plan, rejects: readonly FileReject[]): Promise<void> {
  const table = access.pipeline.rejects?.table;
  if (table === undefined || rejects.length === 0) return;
  const { dialect } = access.database;
  // Some of the names are words of SQL, so the rows are sent under others.
  const sent = <T>(row: object): Record<string, T> =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [`mr_${name}`, value]));
  // No text column holds U+0000, so it is stored as its picture.
  const rows = JSON.stringify(saved(access.pipeline, plan, rejects).map(sent), (_, value) =>
    typeof value === 'string' ? value.replaceAll('\0', '␀').toWellFormed() : value,
  );
  const values: Values = Object.keys(COLUMNS).map((name) => [quote(dialect.fold(name)), `r.mr_${name}`]);
  const name = quoteTable(parseTableName(table, dialect.fold).folded);
  const from = dialect.rowsOf('$1', sent(COLUMNS));
  await dialect.insertNew(await access.session(), { table: name, values, key: [values[0][0]], from }, [rows]);
}

/** A delivery of nothing but bad rows is a broken export, and not an empty one. */
export function assertSomeRowsLeft({ mode, rejects }: Pipeline, plan: Plan, read: Read): void {
  const [first] = read.rejects;
  if (
    mode !== 'replace' ||
    !rejects ||
    !first ||
    read.files.some(({ rows, stepped }) => rows + (stepped?.filtered ?? 0) > 0)
  )
    return;
  throw new RunError(
    `every row was bad, so nothing was replaced. The first: ${describeFault(plan.files[first.file].path, first)}`,
  );
}
