import { existsSync } from 'node:fs';
import type { Database } from '../databases/database.ts';
import { DATABASES } from '../databases/index.ts';
import { parseTableName, quote } from '../databases/sql.ts';
import { ConfigError } from '../errors.ts';
import type { History, HistoryQuery, RunRecord } from '../ledger/entry.ts';
import { ledgerTablesOf } from '../ledger/ledger.ts';
import { loadsOf, onlyLoad } from '../pipeline/flows.ts';
import { classify, isDatabaseFile } from '../pipeline/location.ts';
import type { Flow, Load, Pipeline } from '../pipeline/model.ts';
import type { DatabaseTarget } from '../pipeline/settings.ts';
import { Context } from '../run/context.ts';
import { rejectsTableSql } from '../targets/rejects.ts';

/** The runs and files in the ledgers of a pipeline's targets, newest first. It writes nothing. */
export async function historyOf(pipeline: Pipeline, query: HistoryQuery): Promise<History> {
  const placesOf = ({ targets }: Load): string[] =>
    targets.flatMap((target) =>
      target.kind === 'database' ? target.connection : target.kind === 'folder' ? target.path : [],
    );
  const isMissing = (place: string): boolean =>
    (classify(place) === 'file' || isDatabaseFile(classify(place))) && !existsSync(place);
  const all = loadsOf(pipeline).filter(({ load }) => placesOf(load).length > 0);
  if (all.length === 0) throw new ConfigError('Only a database or a folder keeps a ledger, and the target is neither.');
  // A later task may never have had its turn.
  const found = all.filter(({ load }) => !placesOf(load).some(isMissing));
  if (found.length === 0) throw new ConfigError(`${placesOf(all[0].load).find(isMissing)} does not exist.`);
  const runs = new Map<string, RunRecord>();
  for (const { flow, load } of found) {
    await new Context(onlyLoad(flow, load), { lookOnly: true }).use(async (context) => {
      for (const { ledger } of (await context.targets()).all)
        for (const run of ledger ? (await context.retrying(() => ledger.history(query))).runs : [])
          runs.set(`${run.id} ${run.target}`, run);
    });
  }
  return { runs: [...runs.values()].sort((a, b) => b.started - a.started).slice(0, query.runs) };
}

/** The SQL by which a DBA makes the ledgers of a pipeline's tables, and lets `role` load. It needs no connection. */
export async function ledgerScript(pipeline: Pipeline, role: string | undefined): Promise<string> {
  const byConnection = new Map<string, { database: Database; statements: string[] }>();
  const all = loadsOf(pipeline).flatMap((each) => each.load.targets.map((target) => ({ ...each, target })));
  for (const { flow, load, target } of all) {
    if (target.kind !== 'database') continue;
    const { database } = await DATABASES[target.database].database();
    const earlier = byConnection.get(target.connection)?.statements ?? [];
    const statements = [...earlier, ...ledgerSql(database, { ...flow, ...load }, target, role)];
    byConnection.set(target.connection, { database, statements });
  }
  if (byConnection.size === 0) throw new ConfigError('The target must be a database table.');
  const scripts = [...byConnection].map(([connection, { database, statements }]) => {
    const title = byConnection.size > 1 ? `-- In ${database.display(connection).replace(/\s+/g, ' ')}\n` : '';
    return title + database.dialect.script([...new Set(statements)]);
  });
  return scripts.join('\n');
}

function ledgerSql(
  database: Database,
  { rejects, mode, changedFiles }: Pick<Flow, 'rejects'> & Load,
  target: DatabaseTarget,
  role: string | undefined,
): string[] {
  const { grants } = database.ledger;
  if (role !== undefined && !grants) throw new ConfigError('This database has no logins. Leave the role out.');
  const { dialect } = database;
  const table = parseTableName(target.table, dialect.fold).folded;
  const schema = table.schema ?? dialect.defaultSchema;
  if (schema === undefined) throw new ConfigError(`Name the table with its schema, as in sales.${target.table}.`);
  const tables = ledgerTablesOf(database, target, schema);
  const rejected = rejects?.table === undefined ? undefined : parseTableName(rejects.table, dialect.fold).folded;
  const schemas = new Set([tables.schema, rejected?.schema ?? tables.schema]);
  const statements = [
    ...[...schemas].flatMap((name) => dialect.createSchema(name) ?? []),
    ...tables.createSql(),
    ...(rejected ? [rejectsTableSql(dialect, rejected)] : []),
  ];
  if (role !== undefined && grants) {
    const login = quote(database.storedName(role));
    const appending = changedFiles === 'replace' ? ['DELETE'] : [];
    const changes = { append: appending, upsert: ['UPDATE'], replace: ['UPDATE', 'DELETE'] }[mode];
    statements.push(
      ...tables.grantSql(login),
      ...grants(login, tables.schema, table, ['SELECT', 'INSERT', ...changes], rejected),
    );
  }
  return statements;
}
