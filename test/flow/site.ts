import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RunError, run } from '../../shared/index.ts';
import { spawnCli } from '../support/cli.ts';
import { queryDuckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/files.ts';
import { freshDatabase } from '../support/postgres.ts';

export interface Database {
  readonly url: string;
  query(sql: string): Promise<Record<string, unknown>[]>;
}

/** A table, a folder or a file. */
export interface Place {
  /** What names it in a pipeline. */
  readonly keys: object;
  /** Each row as a line of CSV, sorted. */
  rows(): Promise<string[]>;
  hasCommitted(): Promise<boolean>;
}

export type Site = Awaited<ReturnType<typeof openSite>>;

const collator = new Intl.Collator('en', { numeric: true });
export const sorted = (rows: readonly string[]) => rows.toSorted(collator.compare);

export const idsTo = (last: number) => Array.from({ length: last }, (_, index) => index + 1);
/** The rows that the sources of these tests have for some ids. */
export const rowsOf = (ids: readonly (number | string)[]) => ids.map((id) => `${id},n${id}`);
export const csvOf = (ids: readonly (number | string)[]) => `${['id,name', ...rowsOf(ids)].join('\n')}\n`;

/** A script source with these columns, which gives what the expression `rows` does. */
export const scriptOf = (output: object, rows: string) =>
  `import { defineSource } from 'millrace';
  export default defineSource({ output: ${JSON.stringify(output)}, rows: () => ${rows} });`;

let servers: Promise<Database[]> | undefined;

/** A folder in which pipelines run, two empty PostgreSQL databases and a DuckDB file. Opening one empties the last. */
export async function openSite() {
  servers ??= Promise.all([freshDatabase(), freshDatabase()]);
  const [postgres, other] = await servers;
  const empty = 'DROP SCHEMA IF EXISTS public, dw, archive CASCADE; CREATE SCHEMA public';
  await Promise.all([postgres.query(empty), other.query(empty)]);
  const base = tempFolder();
  const duckdbAt = (name: string): Database => ({
    url: join(base, name),
    query: (sql) => queryDuckdb(join(base, name), sql),
  });
  const lines = (name: string) =>
    existsSync(join(base, name)) ? readFileSync(join(base, name), 'utf8').split('\n').slice(0, -1) : [];
  const names = (folder: string) => (existsSync(join(base, folder)) ? readdirSync(join(base, folder)).sort() : []);
  const parts = (folder: string) =>
    names(folder).flatMap((name) => (name.startsWith('part-') ? join(folder, name) : []));
  let clock = 1_700_000_000;
  /** Each file is newer than the one before. */
  const write = (name: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(base, name)), { recursive: true });
    writeFileSync(join(base, name), content);
    utimesSync(join(base, name), ++clock, clock);
  };
  const load = (pipeline: object) => run(pipeline, { base });
  return {
    base,
    postgres,
    other,
    duckdb: duckdbAt('dw.duckdb'),
    otherDuckdb: duckdbAt('other.duckdb'),
    lines,
    names,
    parts,
    write,
    load,
    /** Whether the run or one of its files failed. A pipeline that is refused is still an error. */
    fails: (pipeline: object) =>
      load(pipeline).then(
        ({ failures }) => failures.length > 0,
        (error) => error instanceof RunError || Promise.reject(error),
      ),
    /** Starts the built command. */
    start(pipeline: object, env?: NodeJS.ProcessEnv) {
      write('pipeline.yaml', JSON.stringify(pipeline));
      return spawnCli(['run', 'pipeline.yaml'], { cwd: base, env });
    },
    folder: (name: string): Place => ({
      keys: { path: `${name}/` },
      rows: async () => sorted(parts(name).flatMap((part) => lines(part).slice(1))),
      hasCommitted: async () => names(`${name}/_millrace/manifest`).length > 0,
    }),
    file: (name: string): Place => ({
      keys: { path: name },
      rows: async () => sorted(lines(name).slice(1)),
      hasCommitted: async () => existsSync(join(base, name)),
    }),
    /** The rows with the ids up to `last`, in a source of this kind. */
    async source(kind: 'file' | 'table' | 'table with a cursor' | 'script', last: number): Promise<object> {
      if (kind === 'file') {
        write('in/a.csv', csvOf(idsTo(last)));
        return { path: 'in/*.csv' };
      }
      if (kind === 'script') {
        const rows = idsTo(last).map((id) => ({ id, name: `n${id}` }));
        write('rows.ts', scriptOf({ id: 'int32', name: 'text' }, JSON.stringify(rows)));
        return { script: 'rows.ts' };
      }
      await other.query(`CREATE TABLE origin (id integer PRIMARY KEY, name text NOT NULL);
        INSERT INTO origin SELECT id, 'n' || id FROM generate_series(1, ${last}) id`);
      return { connection: other.url, table: 'origin', ...(kind === 'table' ? {} : { cursor: 'id' }) };
    },
  };
}

/** A table that is missing has no rows. */
export function table(database: Database, name: string): Place {
  const rows = async () => sorted((await select(database, name)).map((row) => Object.values(row).join()));
  return { keys: { connection: database.url, table: name }, rows, hasCommitted: async () => (await rows()).length > 0 };
}

export function select(database: Database, name: string) {
  return database.query(`SELECT * FROM ${name}`).catch((error) => {
    if (!/(relation|Table with name) \S+ does not exist/.test(error.message)) throw error;
    return [];
  });
}

/** Each column with its type, NOT NULL and place in the primary key. */
export async function definitionOf(database: Database, name: string) {
  const columns = await database.query(`
    SELECT c.column_name, c.data_type, c.numeric_precision, c.numeric_scale, c.is_nullable, k.ordinal_position
    FROM information_schema.columns c
    LEFT JOIN information_schema.table_constraints p ON p.table_name = c.table_name AND p.constraint_type = 'PRIMARY KEY'
    LEFT JOIN information_schema.key_column_usage k
      ON k.table_name = c.table_name AND k.constraint_name = p.constraint_name AND k.column_name = c.column_name
    WHERE c.table_name = '${name}' ORDER BY c.ordinal_position`);
  return columns.map((column) => {
    const size = column.data_type === 'numeric' ? `(${column.numeric_precision},${column.numeric_scale})` : '';
    const required = column.is_nullable === 'NO' ? ' NOT NULL' : '';
    const key = column.ordinal_position ? ` KEY ${column.ordinal_position}` : '';
    return `${column.column_name} ${String(column.data_type).toLowerCase()}${size}${required}${key}`;
  });
}

/** The keys of a pipeline that gives all rows to both places. */
export function toBoth(first: Place, second: Place) {
  return { steps: [{ multicast: 'second' }], target: first.keys, branches: { second: { target: second.keys } } };
}

/** What a flow may gain with no change to the rows that its target gets. */
export const HARMLESS = {
  sort: (key = 'id') => ({ steps: [{ sort: `${key} desc` }] }),
  'branch that counts': () => ({ steps: [{ multicast: 'tally' }], branches: { tally: { steps: [{ count: 'n' }] } } }),
};
