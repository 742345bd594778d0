import { extname, resolve } from 'node:path';
import type { FastLoad } from '../databases/database.ts';
import { MAX_CONNECTIONS } from './choices.ts';
import type { Field } from './field.ts';
import { classify, DATABASES, readConnection, readS3 } from './location.ts';
import { checkFileOptions, FILE_OPTIONS, type FileOptions, readFileOptions } from './resolve-writing.ts';
import type { DatabaseTarget, FileTarget, Source, Target } from './settings.ts';
import { isTableName, ownName, tableNameFor } from './table-name.ts';

const DATABASE_OPTIONS = ['table', 'connections', 'ledgerSchema'];
const TARGETS = `${DATABASES}, a file, a folder, s3://BUCKET/PREFIX, or - for standard output`;

const FORMAT_OF_EXTENSION: Readonly<Record<string, FileTarget['format']>> = {
  '.csv': 'csv',
  '.txt': 'csv',
  '.tsv': 'csv',
  '.jsonl': 'jsonl',
  '.ndjson': 'jsonl',
  '.xlsx': 'xlsx',
  '.parquet': 'parquet',
};

/** Reads `target`: one target, or those under `distribute`. */
export function resolveTargets(field: Field, source: Source): Target[] {
  if (field.hasHole()) return [];
  const distribute = field.at('distribute');
  if (distribute.given) {
    const reason = `does not go with ${distribute.name}. Set it on a target in that list.`;
    refuse(field, ['connection', 'path', ...DATABASE_OPTIONS, ...FILE_OPTIONS], reason);
  }
  const targets = new Map<string, Target>();
  for (const entry of distribute.given ? distribute.items() : [field]) {
    const target = resolveTarget(entry, source);
    if (target === undefined) continue;
    if (targets.has(identity(target))) entry.wrong('is in the list twice. Each target must be a different one.');
    targets.set(identity(target), target);
  }
  return [...targets.values()];
}

function resolveTarget(field: Field, source: Source): Target | undefined {
  const connection = field.at('connection');
  if (connection.given) field.at('path').refuse(`does not go with ${connection.name}. Give one of them.`);
  const place = field.isMap ? (connection.given ? connection : field.at('path')) : field;
  if (!field.given) return field.wrong(`is missing. Give ${TARGETS}.`);
  if (!place.given) return field.wrong('needs one of connection, path or distribute.');

  // Options are read before the place is judged, so that `check` finds their mistakes with no placeholder value.
  const table = readTable(field.at('table'));
  const connections = field.at('connections').integer(1, MAX_CONNECTIONS) ?? 1;
  const ledgerSchema = readSchema(field.at('ledgerSchema'));
  const asked = readFastLoad(field.at('fastLoad'));
  const file = readFileOptions(field);
  const text = place.text();
  const location = classify(text ?? place.written);
  const fastLoad = location === 'mssql' || text === undefined ? asked : undefined;
  // A pipeline for SQL Server may be pointed at another database, as in a test.
  if (text !== undefined && !fastLoad && !(connection.given && place.written.startsWith('${')))
    refuse(field.at('fastLoad'), Object.keys(asked ?? {}), 'applies only to SQL Server.');
  switch (location) {
    case 'postgres':
    case 'mssql':
    case 'oracle':
    case 'duckdb': {
      refuse(field, FILE_OPTIONS, 'applies only to a file, and the target is a database.');
      const name = field.at('table').given ? table : defaultTable(field.at('table'), location, source);
      const connection = text && readConnection(place, location, text, source.base);
      if (name === undefined || connection === undefined) return undefined;
      return { kind: 'database', database: location, connection, table: name, connections, ledgerSchema, fastLoad };
    }
    case 'stdio':
      refuse(
        field,
        [...DATABASE_OPTIONS, ...FILE_OPTIONS.filter((key) => key !== 'format')],
        'does not apply to -, which writes JSON Lines.',
      );
      if (file.format && file.format !== 'jsonl')
        field.at('format').wrong('must be jsonl for -, which writes JSON Lines.');
      return { kind: 'stdout' };
    case 's3':
    case 'file':
      if (text === undefined || (location === 's3' && !readS3(place, text))) return undefined;
      if (connection.given) return place.wrong(`must be ${DATABASES}. For a file, use path.`);
      return resolveFile(field, place, text, file, source);
    default:
      return place.wrong(`this kind of URL is not supported. Give ${TARGETS}.`);
  }
}

function resolveFile(
  field: Field,
  place: Field,
  text: string,
  options: FileOptions,
  source: Source,
): FileTarget | undefined {
  const packed = extname(text).toLowerCase() === '.gz';
  const extension = extname(packed ? text.slice(0, -3) : text).toLowerCase();
  const formatField = field.at('format');
  const kind =
    /(^|[\\/])\.{0,2}$/.test(text) || extname(text) === '' || /^s3:\/\/[^/]*$/.test(text) ? 'folder' : 'file';
  const format = formatField.given ? options.format : kind === 'folder' ? 'csv' : FORMAT_OF_EXTENSION[extension];
  const remedy = `End a file's name in ${Object.keys(FORMAT_OF_EXTENSION).join(', ')} or .duckdb and a folder's in /, or set ${formatField.name}.`;
  refuse(field, DATABASE_OPTIONS, `applies only to a database, and the target is a ${kind}.`);
  if (format === undefined) return formatField.given ? undefined : place.wrong(`its format is not known. ${remedy}`);
  const gzip = options.gzip ?? ((packed && kind === 'file') || undefined);
  if (gzip && !options.gzip && (format === 'xlsx' || format === 'parquet'))
    return place.wrong(`must not end in .gz, as ${format} is compressed already.`);
  checkFileOptions(field, options, format);
  const path = absolute(source.base, text);
  if (source.paths.some((each) => foldCase(absolute(source.base, each)) === foldCase(path))) {
    return place.wrong(`is also a source. Write to another ${kind}.`);
  }
  const separator = options.separator ?? (extension === '.tsv' ? '\t' : ',');
  return { ...options, kind, path, format, separator, gzip };
}

/** A path in the one form in which it is compared and stored. */
export function absolute(base: string, path: string): string {
  return classify(path) === 's3' ? path.replace(/\/+$/, '') : resolve(base, path);
}

function readFastLoad(field: Field): FastLoad | undefined {
  const flag = (key: string): boolean | undefined => field.at(key).boolean();
  const options = {
    tableLock: flag('tableLock'),
    checkConstraints: flag('checkConstraints'),
    keepNulls: flag('keepNulls'),
    keepIdentity: flag('keepIdentity'),
    fireTriggers: flag('fireTriggers'),
    rowsPerBatch: field.at('rowsPerBatch').integer(1, 2 ** 31 - 1),
  };
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export function readSchema(field: Field): string | undefined {
  const schema = field.text();
  return schema === undefined || isTableName(`${schema}.t`)
    ? schema
    : field.wrong('must be one name. Put one that holds a dot in double quotes.');
}

export function readTable(field: Field): string | undefined {
  const table = field.text();
  if (table === undefined || isTableName(table)) return table;
  return field.wrong('must be NAME or SCHEMA.NAME. Put a part that holds a dot in double quotes.');
}

function defaultTable(field: Field, database: DatabaseTarget['database'], source: Source): string | undefined {
  // Each of many tables is given its own name when they are listed.
  if (source.database?.tables) return '';
  if (source.database?.table !== undefined) return ownName(source.database.table);
  if (database !== 'duckdb' || source.database) return field.wrong('is missing. Name the table to load.');
  if (source.paths.length === 0) return undefined;
  return tableNameFor(source.paths, source.base) ?? field.wrong("is missing, and the source's name does not give one.");
}

function refuse(field: Field, keys: readonly string[], reason: string): void {
  for (const key of keys) field.at(key).refuse(reason);
}

/** Equal for two targets that are the same place. */
export function identity(target: Target): string {
  if (target.kind === 'stdout') return '-';
  if (target.kind !== 'database') return foldCase(target.path);
  const table = target.table.replace(/"([^"]*)"|[^"]+/g, (part, quoted?: string) => quoted ?? part.toLowerCase());
  return `${target.connection}\0${table}`;
}

/** The usual file systems of Windows and macOS ignore case. */
function foldCase(path: string): string {
  return process.platform === 'win32' || process.platform === 'darwin' ? path.toLowerCase() : path;
}
