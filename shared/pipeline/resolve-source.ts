import { resolve } from 'node:path';
import { nameKey } from '../buffer/types.ts';
import { readOptions } from '../options/option.ts';
import { inAnyCase } from '../storage/any-case.ts';
import type { Field } from './field.ts';
import { classify, readStoragePath } from './location.ts';
import { COLUMN_OPTIONS, DATABASE_OPTIONS, FILE_OPTIONS } from './options/source.ts';
import { readsDatabase, resolveDatabase } from './resolve-database.ts';
import { resolveReading, resolveSpelling } from './resolve-reading.ts';
import type { SourceOptions } from './settings.ts';

/** Reads `source`. `paths` is empty unless every path is known and right. */
export function resolveSource(field: Field, target: Field, base: string): SourceOptions {
  if (field.hasHole()) return { paths: [], base, columns: [] };
  const columns = readOptions(COLUMN_OPTIONS, field);
  const { fileColumn, lineColumn } = columns;
  if (fileColumn && lineColumn && nameKey(fileColumn) === nameKey(lineColumn))
    field.at('lineColumn').wrong(`must differ from ${field.at('fileColumn').name}.`);
  const common = { paths: [], base, ...columns, ...resolveSpelling(field) };
  if (field.at('script').given) {
    field.refuseKeys(Object.keys({ ...FILE_OPTIONS, ...DATABASE_OPTIONS }), 'does not go with a script.');
    const script = field.at('script').text();
    return { ...common, script: script && resolve(base, script) };
  }
  if (readsDatabase(field)) return { ...common, database: resolveDatabase(field, target, base) };
  field.refuseKeys(Object.keys(DATABASE_OPTIONS), 'applies only to a database as the source.');
  const paths = readPaths(field.shortFor('path').at('path'));
  const defaults = FILE_OPTIONS.defaults.read(field.at('defaults'));
  return { ...common, paths: defaults ? paths.map(inAnyCase) : paths, defaults, ...resolveReading(field, defaults) };
}

function readPaths(field: Field): string[] {
  if (!field.given) field.wrong('is missing. Give a file, folder or glob, or a connection.');
  const paths = field.items().map(readPath);
  return paths.every((path) => path !== undefined) ? paths : [];
}

function readPath(field: Field): string | undefined {
  const path = field.text();
  switch (classify(path ?? field.written)) {
    case 'file':
      return path;
    case 'stdio':
      return field.wrong('standard input as a source is not supported. Give a file, folder or glob.');
    case 'remote':
      return readStoragePath(field, path);
    case 'other-url':
      return field.wrong('a URL as a source is not supported. Give a local file, folder or glob.');
    default:
      return field.wrong('is a database, which must be the only source.');
  }
}
