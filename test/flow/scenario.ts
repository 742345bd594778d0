import { basename } from 'node:path';
import * as fc from 'fast-check';
import { MillraceError } from '../../shared/index.ts';
import { made } from '../formats/parquet-files.ts';
import { definitionOf, HARMLESS, openSite, type Site, scriptOf, select, sorted } from './site.ts';

const TEXT_FILES = ['a CSV file', 'a CSV file with no header', 'several CSV files', 'JSON lines'] as const;
const FILES = [...TEXT_FILES, 'Parquet'] as const;
export const SOURCES = [...FILES, 'a table', 'a table with a cursor', 'a query', 'a script'] as const;

type Source = (typeof SOURCES)[number];
type Row = Record<string, string | number | null>;
export type Scenario = ReturnType<typeof scenarios> extends fc.Arbitrary<infer Drawn> ? Drawn : never;

const isAmong = (kinds: readonly Source[], source: Source) => kinds.includes(source);
/** DuckDB takes longer to open. */
const database = fc.constantFrom('postgres', 'postgres', 'duckdb');
const values = fc.array(
  fc.record({
    name: fc.constantFrom('ann', 'Zoë', 'b, c', 'say "hi"'),
    amount: fc.integer({ min: 0, max: 999 }),
    qty: fc.option(fc.integer({ min: 0, max: 9 }), { freq: 3 }),
  }),
  { minLength: 4, maxLength: 7 },
);

/** Two deliveries of a source, and how they are loaded. Only settings that have a meaning together are drawn. */
export function scenarios(source: Source) {
  return fc
    .record({
      added: fc.constantFrom(...(Object.keys(HARMLESS) as (keyof typeof HARMLESS)[])),
      addedFrom: fc.constantFrom('the first run', 'the second run'),
      sourceDatabase: database,
      targetDatabase: database,
      target: fc.constantFrom('new table', 'table with defaults', 'folder', 'file'),
      mode: fc.constantFrom('append', 'replace', 'upsert'),
      commitRows: fc.constantFrom(undefined, 2),
      rejects: fc.constantFrom(undefined, 'file', 'table'),
      newColumns: fc.constantFrom('add', 'fail', 'ignore'),
      second: fc.constantFrom(
        'more rows',
        'wider column',
        'new column',
        'misfit',
        'refused row',
        'torn row',
        'bad file',
      ),
      values: fc.tuple(values, values),
    })
    .filter(({ target, mode, commitRows, rejects, second }) => {
      const toTable = target.includes('table');
      if (!toTable && (mode === 'upsert' || commitRows || rejects === 'table')) return false;
      if (commitRows && mode !== 'append') return false;
      if (target === 'file' && source === 'a table with a cursor') return false;
      if (second === 'refused row') return target === 'table with defaults';
      if (second === 'torn row') return isAmong(TEXT_FILES, source);
      return second !== 'bad file' || isAmong(FILES, source);
    })
    .map((drawn) => ({ source, ...drawn }));
}

/** What could be seen after each run: of the first delivery, of the second, and with `mend`, of the second put right. */
export async function play(scenario: Scenario, { plain, mend }: { plain: boolean; mend?: boolean }) {
  const s = await openSite();
  if (scenario.target === 'table with defaults')
    await s[scenario.targetDatabase].query(`CREATE TABLE t (id bigint PRIMARY KEY, name text NOT NULL,
      amount numeric(10,2) DEFAULT 9.99 CHECK (amount >= 0), qty smallint DEFAULT 77, origin text DEFAULT 'unknown')`);
  const load = async (delivery: 0 | 1, change: Scenario['second']) => {
    await deliver(s, scenario, delivery, change);
    const isAdded = !plain && (delivery === 1 || scenario.addedFrom === 'the first run');
    const pipeline = { ...pipelineOf(s, scenario), ...(isAdded && HARMLESS[scenario.added](namesOf(scenario).id)) };
    return { summary: await summaryOf(s, scenario, pipeline), stored: await storedBy(s, scenario) };
  };
  const seen = [await load(0, 'more rows'), await load(1, scenario.second)];
  // An append to a single file is refused the second time, whatever is delivered.
  const isMendable = !(scenario.target === 'file' && scenario.mode === 'append');
  if (mend ?? (isMendable && seen[1].summary.files?.failed !== 0)) seen.push(await load(1, 'more rows'));
  return seen;
}

/** A file with no header is given names only where it must match a table. */
function namesOf({ source, target }: Scenario) {
  const isBare = source === 'a CSV file with no header' && target !== 'table with defaults';
  return isBare ? { isBare, id: 'column1' } : { isBare, id: 'id' };
}

function pipelineOf(s: Site, scenario: Scenario) {
  const { source, target, mode, commitRows, rejects, newColumns } = scenario;
  const { isBare, id } = namesOf(scenario);
  const columns = { qty: 'int16' };
  const connection = originOf(s, scenario).url;
  const sources: Partial<Record<Source, object>> = {
    'a CSV file with no header': {
      path: 'in/',
      header: false,
      ...(!isBare && { columns: { id: 'int64', name: 'text', amount: 'decimal(10,2)', ...columns } }),
    },
    'a table': { connection, table: 'origin', columns },
    'a table with a cursor': { connection, table: 'origin', cursor: 'id', columns },
    'a query': { connection, query: 'SELECT * FROM origin ORDER BY id', columns },
    'a script': { script: 'rows.ts' },
  };
  // A table's own primary key is the key of an upsert.
  const needsKey = mode === 'upsert' && target === 'new table' && !source.startsWith('a table');
  const place = target.includes('table')
    ? { connection: s[scenario.targetDatabase].url, table: 't', newColumns }
    : { path: target === 'folder' ? 'out/' : 'out.csv' };
  return {
    source: sources[source] ?? { path: 'in/', columns },
    target: { ...place, mode, ...(needsKey && { key: id }), ...(commitRows && { commit: { rows: commitRows } }) },
    ...(rejects && { rejects: rejects === 'file' ? 'bad.jsonl' : { table: 'bad' } }),
  };
}

const originOf = (s: Site, { sourceDatabase }: Scenario) => (sourceDatabase === 'postgres' ? s.other : s.otherDuckdb);

/** The last row but one has the change, so that with `commit.rows` a commit comes before it. */
function rowsOf({ values, mode }: Scenario, delivery: 0 | 1, change: Scenario['second']): Row[] {
  const first = delivery === 0 ? 1 : values[0].length + (mode === 'upsert' ? -1 : 1);
  const changes: Partial<Record<Scenario['second'], Row>> = {
    'wider column': { amount: 2.25 },
    misfit: { qty: 70_000 },
    'refused row': { amount: -1 },
  };
  return values[delivery].map((value, index, { length }) => ({
    id: first + index,
    ...value,
    ...(change === 'new column' && { note: `note ${index}` }),
    ...(index === length - 2 && changes[change]),
  }));
}

async function deliver(s: Site, scenario: Scenario, delivery: 0 | 1, change: Scenario['second']) {
  const { source } = scenario;
  const rows = rowsOf(scenario, delivery, change);
  if (isAmong(TEXT_FILES, source)) return deliverText(s, source, `in/${delivery}`, rows, change);
  const isWider = change === 'wider column';
  const hasNote = change === 'new column';
  if (source === 'a script') {
    const amount = isWider ? 'decimal(12,2)' : 'int32';
    const output = { id: 'int32', name: 'text', amount, qty: 'int16', ...(hasNote && { note: 'text' }) };
    const given = rows.map((row) => (isWider ? { ...row, amount: String(row.amount) } : row));
    return s.write('rows.ts', scriptOf(output, JSON.stringify(given)));
  }
  const literal = (value: Row[string]) => (typeof value === 'string' ? `'${value}'` : String(value));
  const tuples = (list: Row[]) => list.map((row) => `(${Object.values(row).map(literal)})`);
  const amount = isWider ? 'decimal(12,2)' : 'integer';
  if (source === 'Parquet') {
    const file = await made(`SELECT * REPLACE (CAST(amount AS ${amount}) AS amount, CAST(qty AS integer) AS qty)
      FROM (VALUES ${tuples(rows)}) v(${Object.keys(rows[0])})`);
    return s.write(`in/${delivery}.parquet`, change === 'bad file' ? file.subarray(0, -9) : file);
  }
  // With no cursor each run is a fresh read, so the table holds only what is to be loaded.
  const earlier = delivery === 1 && source === 'a table with a cursor' ? rowsOf(scenario, 0, 'more rows') : [];
  const kept = earlier.filter(({ id }) => !rows.some((row) => row.id === id));
  await originOf(s, scenario).query(`DROP TABLE IF EXISTS origin;
    CREATE TABLE origin (id integer PRIMARY KEY, name text NOT NULL, amount ${amount}, qty integer${hasNote ? ', note text' : ''});
    INSERT INTO origin VALUES ${tuples([...kept.map((row) => (hasNote ? { ...row, note: null } : row)), ...rows])}`);
}

function deliverText(s: Site, source: Source, stem: string, rows: Row[], change: Scenario['second']) {
  const isJson = source === 'JSON lines';
  const field = (value: Row[string]) =>
    typeof value === 'string' ? `"${value.replaceAll('"', '""')}"` : (value ?? '');
  const lineOf = (row: Row) =>
    isJson ? JSON.stringify(row, (_, value) => value ?? undefined) : Object.values(row).map(field).join();
  const write = (name: string, own: Row[]) => {
    const lines = own.map((row) => {
      const line = lineOf(row);
      if (row !== rows.at(-2)) return Buffer.from(`${line}\n`);
      if (change === 'torn row') return Buffer.from(isJson ? `${line.slice(0, -1)}\n` : `${line},1,2\n`);
      // Bytes that are no UTF-8 fail a file even where there are rejects.
      return change === 'bad file'
        ? Buffer.from(`${line.replace('"', '"\xff')}\n`, 'latin1')
        : Buffer.from(`${line}\n`);
    });
    const header = isJson || source === 'a CSV file with no header' ? '' : `${Object.keys(own[0])}\n`;
    s.write(`${name}.${isJson ? 'jsonl' : 'csv'}`, Buffer.concat([Buffer.from(header), ...lines]));
  };
  if (source !== 'several CSV files') return write(stem, rows);
  // The first file lacks a column, has the others in another order, and is the same whatever the change.
  const [{ id, name, qty }, ...rest] = rows;
  write(`${stem}a`, [{ id, qty, name }]);
  write(`${stem}b`, rest);
}

/** The name of a read holds the id of its run. */
const unitOf = ({ source }: Scenario, file: unknown) => (isAmong(FILES, source) ? basename(String(file)) : 'the read');

async function summaryOf(s: Site, scenario: Scenario, pipeline: object) {
  try {
    const { rows, files, failures } = await s.load(pipeline);
    return { rows, files, failed: failures.map(({ file }) => unitOf(scenario, file)).sort() };
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    return { error: `${error.name}: ${error.message.replaceAll(s.base, '')}` };
  }
}

async function storedBy(s: Site, scenario: Scenario) {
  const { target, rejects } = scenario;
  const database = s[scenario.targetDatabase];
  const bad =
    rejects === 'table' ? await select(database, 'bad') : s.lines('bad.jsonl').map((line) => JSON.parse(line));
  const described = bad.map(({ file, line, column, value, text }) =>
    JSON.stringify({ file: unitOf(scenario, file), line, column, value, text }),
  );
  if (target.includes('table')) {
    const rows = (await select(database, 't')).map((row) => JSON.stringify(row));
    return { rows: sorted(rows), definition: await definitionOf(database, 't'), rejects: sorted(described) };
  }
  const files = (target === 'folder' ? s.parts('out') : ['out.csv']).map(s.lines);
  const isHeader = (line: string) => !/^\d/.test(line);
  return {
    rows: sorted(files.flat().filter((line) => !isHeader(line))),
    definition: sorted([...new Set(files.flat().filter(isHeader))]),
    rejects: sorted(described),
  };
}
