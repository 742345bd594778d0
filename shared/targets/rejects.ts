import type { TableName } from '../databases/database.ts';
import type { Dialect, Values } from '../databases/dialect.ts';
import { parseTableName, quote, quoteTable } from '../databases/sql.ts';
import { inTransaction, makeSchema } from '../databases/transaction.ts';
import { RunError } from '../errors.ts';
import type { UnitReject } from '../ledger/unit.ts';
import { partsOf, targetsIn } from '../pipeline/flows.ts';
import type { Flow } from '../pipeline/model.ts';
import { sha256 } from '../storage/digest.ts';
import { storeOf } from '../storage/index.ts';
import type { TableAccess } from './table/access.ts';
import type { TargetPlan } from './target.ts';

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

type Run = Pick<TargetPlan, 'runId' | 'units'>;

/** Where a flow's bad rows go: one file, or a table in the database of each load's first table, or else of the flow's. */
export class RejectStore {
  readonly #flow: Flow;
  /** By load. */
  readonly #tables: readonly (TableAccess | undefined)[];

  constructor(flow: Flow, tables: readonly (TableAccess | undefined)[]) {
    this.#flow = flow;
    this.#tables = tables.map((table) => table ?? tables.find((each) => each));
  }

  /** Creates the tables that are missing. Items never do, as several may run at once. */
  async prepare(): Promise<void> {
    const table = this.#flow.rejects?.table;
    const bySession = new Map(this.#tables.flatMap((access) => (access ? [[access.shared, access]] : [])));
    for (const access of bySession.values()) if (table !== undefined) await createTable(access, table);
  }

  /** Is called before their units' rows commit, so none is lost. In a database they commit with those rows. */
  async save(run: Run, rejects: readonly UnitReject[]): Promise<void> {
    const { path, table } = this.#flow.rejects ?? {};
    if (rejects.length === 0) return;
    const rows = savedRows(this.#flow, run, rejects);
    const rowsOf = (access?: TableAccess): Saved[] =>
      rows.flatMap(([load, row]) => (!access || this.#tables[load] === access ? row : []));
    if (path !== undefined) return append(path, rowsOf());
    for (const access of new Set(this.#tables))
      if (access && table !== undefined) await insert(access, table, rowsOf(access));
  }
}

/** Each with the load that saves it. */
function savedRows(flow: Flow, { runId, units }: Run, rejects: readonly UnitReject[]): [number, Saved][] {
  const places = targetsIn(flow).map((target) =>
    target.kind === 'database' ? target.table : target.kind === 'stdout' ? '-' : target.path,
  );
  const hasSeveralLoads = partsOf(flow).loads.length > 1;
  const seen = new Map<string, number>();
  return rejects
    .toSorted((a, b) => a.unit - b.unit || a.line - b.line)
    .map(({ unit, load, line, column = null, value = null, reason, text }) => {
      const { path } = units[unit];
      // Two loads may each have a reason of their own to set a row aside.
      const owner = hasSeveralLoads ? [places.join(), reason] : places;
      const identity = JSON.stringify([owner, flow.name, path, line, text]);
      const row = sha256().update(identity).digest('hex').slice(0, 32);
      // One line of JSON can hold the same bad record twice.
      const nth = seen.get(row) ?? 0;
      seen.set(row, nth + 1);
      const id = nth === 0 ? row : `${row}-${nth}`;
      return [load, { id, run: runId, file: path, line, column, value, reason, text }];
    });
}

async function append(path: string, rows: readonly Saved[]): Promise<void> {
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

async function createTable(access: TableAccess, table: string): Promise<void> {
  const { database } = access;
  const session = await access.session();
  const { dialect } = database;
  const name = parseTableName(table, dialect.fold).folded;
  await makeSchema(database, session, await database.describe(session, name));
  const lock = { key: `rejects ${quoteTable(name)}`, shared: false, schema: (await access.ledger()).tables.schema };
  await inTransaction(session, lock, async () => {
    const { columns } = await database.describe(session, name);
    if (!columns) return void (await session.run(rejectsTableSql(dialect, name)));
    const lacking = Object.keys(COLUMNS).find((own) => !columns.some(({ field }) => field.name === dialect.fold(own)));
    if (lacking)
      throw new RunError(
        `${quoteTable(name)} cannot take the rejects, as it has no column ${quote(lacking)}; name a table that does not exist yet`,
      );
  });
}

/** It joins the transaction that is open, if one is. */
async function insert(access: TableAccess, table: string, saved: readonly Saved[]): Promise<void> {
  if (saved.length === 0) return;
  const { dialect } = access.database;
  // Some of the names are words of SQL, so the rows are sent under others.
  const sent = <T>(row: object): Record<string, T> =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [`mr_${name}`, value]));
  // No text column holds U+0000, so it is stored as its picture.
  const rows = JSON.stringify(saved.map(sent), (_, value) =>
    typeof value === 'string' ? value.replaceAll('\0', '␀').toWellFormed() : value,
  );
  const values: Values = Object.keys(COLUMNS).map((name) => [quote(dialect.fold(name)), `r.mr_${name}`]);
  const name = quoteTable(parseTableName(table, dialect.fold).folded);
  const from = dialect.rowsOf('$1', sent(COLUMNS));
  await dialect.insertNew(await access.session(), { table: name, values, key: [values[0][0]], from }, [rows]);
}
