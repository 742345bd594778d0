import { MAX_OVERLAP, MAX_PARTITIONS, MODES } from './choices.ts';
import type { Field } from './field.ts';
import { classify, DATABASES, isDatabase, readConnection } from './location.ts';
import { readColumns } from './resolve-columns.ts';
import { READ_OPTIONS } from './resolve-reading.ts';
import { readSchema, readTable } from './resolve-target.ts';
import type { DatabaseSource, TableOptions, TableOverride, TableSet } from './settings.ts';
import { isTableName } from './table-name.ts';

const RELATIONS = ['table', 'query', 'tables'];
const OF_MANY = ['exclude', 'overrides', 'resume'];
const OF_TABLES = ['cursor', 'overlap', 'keepWatermark', 'partitionBy', 'partitions', 'firstRows', 'types'];
const OF_FILES = ['defaults', ...Object.keys(READ_OPTIONS)];

/** Whether `source` means a database. If not, the options that only a database takes are refused. */
export function readsDatabase(source: Field): boolean {
  const place = placeOf(source);
  const written = classify(place?.written ?? '');
  const asked = RELATIONS.some((key) => source.at(key).given) && place?.written.includes('${') === true;
  if (source.at('connection').given || isDatabase(written) || asked) return true;
  for (const key of [...RELATIONS, ...OF_MANY, ...OF_TABLES])
    source.at(key).refuse('applies only to a database as the source.');
  return false;
}

/** Under `check`, a connection that is not known yet is taken for PostgreSQL's, so that the rest is checked. */
export function resolveDatabase(source: Field, target: Field, base: string): DatabaseSource {
  const place = placeOf(source) ?? source;
  const text = place.text();
  const location = classify(text ?? place.written);
  if (text !== undefined && !isDatabase(location)) place.wrong(`must be ${DATABASES}, or an ADO.NET string.`);
  if (source.at('connection').given) source.at('path').refuse(`does not go with ${place.name}. Give one of them.`);
  for (const key of [...OF_FILES, 'fileColumn', 'lineColumn'])
    source.at(key).refuse('applies only to files, and the source is a database.');
  const relations = RELATIONS.map((key) => source.at(key));
  const [first, ...others] = relations.filter(({ given }) => given);
  if (!first) place.wrong(`is a database, and needs one of ${relations.map(({ name }) => name).join(', ')}.`);
  for (const other of others) other.wrong(`does not go with ${first.name}. Give one of them.`);
  const many = source.at('tables');
  if (!many.given)
    for (const field of [...OF_MANY.map((key) => source.at(key)), target.at('schema')])
      field.refuse(`needs ${many.name}.`);
  if (source.at('query').given && !source.at('partitionBy').given && !source.at('cursor').given)
    source.at('partitions').refuse(`needs ${source.at('partitionBy').name}, as a query has no key.`);
  if (many.given) source.at('columns').refuse('does not go with many tables. Set it in an override.');
  const kind = isDatabase(location) ? location : 'postgres';
  return {
    kind,
    connection: (text !== undefined && isDatabase(location) && readConnection(place, kind, text, base)) || '',
    table: readTable(source.at('table')),
    query: source.at('query').query(),
    tables: many.given ? readSet(source, target) : undefined,
    types: readColumns(source.at('types')),
    resume: source.at('resume').text(),
    ...readOptions(source, many.given),
  };
}

/** Where the connection would be. */
function placeOf(source: Field): Field | undefined {
  if (source.at('connection').given) return source.at('connection');
  const place = source.isMap ? source.at('path') : source;
  if (!Array.isArray(place.value)) return place;
  return place.value.length === 1 ? place.items()[0] : undefined;
}

function readOptions(field: Field, amongMany: boolean): TableOptions {
  const cursor = field.at('cursor');
  if (!cursor.given && !amongMany)
    for (const key of ['overlap', 'keepWatermark']) field.at(key).refuse(`needs ${cursor.name}.`);
  return withoutUnset({
    cursor: cursor.text(),
    overlap: field.at('overlap').integer(1, MAX_OVERLAP),
    keepWatermark: field.at('keepWatermark').boolean(),
    partitionBy: field.at('partitionBy').text(),
    partitions: field.at('partitions').integer(1, MAX_PARTITIONS),
    firstRows: field.at('firstRows').integer(1, 2 ** 31 - 1),
  });
}

function readSet(source: Field, target: Field): TableSet {
  const patterns = (field: Field): string[] => field.items().flatMap((item) => readTable(item)?.trim() ?? []);
  return {
    patterns: patterns(source.at('tables')),
    exclude: patterns(source.at('exclude')),
    overrides: source
      .at('overrides')
      .entries()
      .map(([pattern, field]) => readOverride(pattern, field)),
    schema: readSchema(target.at('schema')),
  };
}

function readOverride(pattern: string, field: Field): TableOverride {
  if (!isTableName(pattern)) field.wrong('must be named NAME or SCHEMA.NAME, where * and ? match any characters.');
  const [key, columns] = [field.at('key'), field.at('columns')];
  return withoutUnset({
    pattern,
    into: readTable(field.at('into')),
    mode: field.at('mode').choice(MODES),
    key: key.given ? key.items().flatMap((item) => item.text()?.trim() ?? []) : undefined,
    columns: columns.given ? readColumns(columns) : undefined,
    ...readOptions(field, true),
  });
}

/** So that spreading one over another keeps what it does not set. */
function withoutUnset<T extends object>(options: T): T {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as T;
}
