import { resolve } from 'node:path';
import { nameKey } from '../buffer/types.ts';
import { inAnyCase } from '../storage/any-case.ts';
import { SOURCE_DEFAULTS } from './choices.ts';
import type { Field } from './field.ts';
import { classify, readS3 } from './location.ts';
import { readColumns } from './resolve-columns.ts';
import { readsDatabase, resolveDatabase } from './resolve-database.ts';
import { resolveReading } from './resolve-reading.ts';
import { resolveSpelling } from './resolve-spelling.ts';
import type { Source } from './settings.ts';

/** Reads `source`. `paths` is empty unless every path is known and right. */
export function resolveSource(field: Field, target: Field, base: string): Source {
  if (field.hasHole()) return { paths: [], base, columns: [] };
  const reads = readsDatabase(field);
  const script = field.at('script').text();
  if (field.at('script').given)
    for (const [key, other] of field.entries()) if (key !== 'script') other.wrong('does not go with a script.');
  const paths = reads || field.at('script').given ? [] : readPaths(field);
  const defaults = field.at('defaults').choice(SOURCE_DEFAULTS);
  const source: Source = {
    paths: defaults ? paths.map(inAnyCase) : paths,
    script: script && resolve(base, script),
    database: reads ? resolveDatabase(field, target, base) : undefined,
    base,
    defaults,
    ...resolveReading(field, defaults),
    columns: readColumns(field.at('columns')),
    fileColumn: field.at('fileColumn').text(),
    lineColumn: field.at('lineColumn').text(),
    ...resolveSpelling(field),
  };
  if (source.fileColumn && source.lineColumn && nameKey(source.fileColumn) === nameKey(source.lineColumn)) {
    field.at('lineColumn').wrong(`must differ from ${field.at('fileColumn').name}.`);
  }
  return source;
}

function readPaths(source: Field): string[] {
  const field = source.isMap ? source.at('path') : source;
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
    case 's3':
      return readS3(field, path);
    case 'other-url':
      return field.wrong('a URL as a source is not supported. Give a local file, folder or glob.');
    default:
      return field.wrong('is a database, which must be the only source.');
  }
}
