import { extname, resolve } from 'node:path';
import type { DatabaseKind } from '../databases/index.ts';
import { mistakeIn as mistakeInMssql } from '../databases/mssql/url.ts';
import { mistakeIn as mistakeInOracle } from '../databases/oracle/url.ts';
import type { Field } from './field.ts';

/** What a source or target string points to. */
export type Location = 'stdio' | DatabaseKind | 'file' | 's3' | 'other-url';

export const DATABASES = 'a postgres://, mssql:// or oracle:// URL, NAME.duckdb';

/** As other tools write a connection. Taken for a folder, it would put the password in that folder's name. */
const OTHER_LOGIN = /^\w+\/[^/]+@(\/\/)?[\w.-]+:\d+[/:][\w.]+$|^[\w ]+=.*[; ](password|pwd)\s*=/i;

/** Tells by the text alone. A scheme has two letters or more, so `C:\data` and `C://data` are files. */
export function classify(text: string): Location {
  if (text === '-') return 'stdio';
  const scheme = /^\s*(postgres|s3|mssql|oracle)(?:ql)?:/i.exec(text)?.[1];
  if (scheme !== undefined) return scheme.toLowerCase() as Location;
  // A path may hold a `;` and a `=` too, but is no list of settings.
  const isSettings = /^[\w\s]+=.*;(\s*$|[\w\s]+=)/s.test(text.replace(/^[\s;]+/, ''));
  if (isSettings && /(^|;)\s*(server|data source|(network )?addr(ess)?)\s*=/i.test(text)) return 'mssql';
  if (/^\s*[a-z][a-z0-9+.:-]+:\/\//i.test(text) || OTHER_LOGIN.test(text)) return 'other-url';
  return extname(text).toLowerCase() === '.duckdb' ? 'duckdb' : 'file';
}

export function isDatabase(location: Location): location is DatabaseKind {
  return ['postgres', 'duckdb', 'mssql', 'oracle'].includes(location);
}

/** A connection as its driver takes it, if it is well formed. A DuckDB file's path starts at `base`. */
export function readConnection(field: Field, kind: DatabaseKind, text: string, base: string): string | undefined {
  if (kind === 'duckdb') return resolve(base, text);
  const mistake = MISTAKE_IN[kind](text);
  return mistake === undefined ? text : field.wrong(mistake);
}

const MISTAKE_IN: Readonly<Record<string, (connection: string) => string | undefined>> = {
  postgres: (url) =>
    isSoundPostgresUrl(url)
      ? undefined
      : 'is not a valid URL. Write postgres://USER@HOST:PORT/DATABASE, and percent-encode any / ? # or @ in a password.',
  mssql: mistakeInMssql,
  oracle: mistakeInOracle,
};

/**
 * Whether the driver will read a PostgreSQL URL as it was meant. An unescaped `/`, `?` or `#` in a password can
 * leave a URL that parses, with part of the password as its database, which the server's refusal would then repeat.
 */
export function isSoundPostgresUrl(text: string): boolean {
  // The driver takes a user with no host, for sockets; `URL` does not.
  const withHost = text.replace('@/', '@localhost/');
  if (!/^postgres(ql)?:\/\//i.test(text) || text.includes('#') || !URL.canParse(withHost)) return false;
  const url = new URL(withHost);
  return ![url.pathname, ...url.searchParams.keys()].some((part) => part.includes('@'));
}

/** Whether the argument of `preview` names a pipeline, and not data. */
export function isPipelineFile(text: string): boolean {
  return /\.ya?ml$/i.test(text);
}

/** An s3:// path, if it names a bucket that can exist. */
export function readS3(field: Field, text: string | undefined): string | undefined {
  if (text === undefined || /^s3:\/\/[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](\/|$)/.test(text)) return text;
  return field.wrong("must be s3://BUCKET/KEY, with the bucket's name in lower-case letters, digits, dots and dashes.");
}
