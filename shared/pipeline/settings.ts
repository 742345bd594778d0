import type { Quoting } from '../buffer/encoder.ts';
import type { OwnSpellings } from '../buffer/text/spellings.ts';
import type { ColumnType } from '../buffer/types.ts';
import type { FastLoad } from '../databases/database.ts';
import type { SOURCE_FORMATS, TARGET_FORMATS } from './choices.ts';

export type Mode = 'append' | 'replace' | 'upsert';
export type Policy = 'round-robin' | 'least-busy';

/** A slowly changing dimension. All are names of columns. */
export interface Dimension {
  /** A change in one of these makes a new version. */
  readonly history: readonly string[];
  /** A change in one of these makes a bad row. */
  readonly fixed: readonly string[];
  /** These are written in new versions, and never overwritten. */
  readonly insertOnly?: readonly string[];
  /** The versions in which other columns are overwritten. */
  readonly overwrite: 'all' | 'current';
  readonly validFrom?: string;
  readonly validTo?: string;
  readonly current?: string;
  /** What a text `current` holds in the current version, and in the others. */
  readonly flags?: readonly string[];
  readonly surrogateKey?: string;
}

/** Where bad rows go: a JSON Lines file, or a table in the target's database. */
export interface Rejects {
  readonly path?: string;
  readonly table?: string;
  /** A file with more bad rows than this fails. */
  readonly maxErrors: number;
}

export interface BufferLimits {
  readonly maxRows?: number;
  readonly maxBytes?: number;
  /** Lets `maxBytes` grow until a buffer holds `maxRows`. */
  readonly autoAdjust: boolean;
  /** How many milliseconds rows wait in an open buffer while the source gives nothing. With 0 they wait until it is full. */
  readonly maxWait?: number;
}

export interface Source extends ReadOptions, Spelling {
  /** Files, folders or globs. Each must match something. There are none if a database is read. */
  readonly paths: readonly string[];
  readonly database?: DatabaseSource;
  /** The absolute path of a module that gives the rows. */
  readonly script?: string;
  /** The folder in which relative `paths` start. Its name is never read as a glob. */
  readonly base: string;
  /** Already applied to the options and to `paths`. */
  readonly defaults?: 'ssis';
  /** Declared types, in the order written. They name the columns of a file that has no header. */
  readonly columns: readonly DeclaredColumn[];
  /** Adds a column of this name that holds each row's file. */
  readonly fileColumn?: string;
  /** Adds a column of this name that holds the line on which each row starts. */
  readonly lineColumn?: string;
}

/** It has one of `table`, `query` and `tables`. */
export interface DatabaseSource extends TableOptions {
  readonly kind: DatabaseKind;
  /** A URL or connection string, which may hold a password, or the path of a DuckDB file. */
  readonly connection: string;
  /** `name` or `schema.name`, as the user wrote it. */
  readonly table?: string;
  readonly query?: Query;
  readonly tables?: TableSet;
  /** The types to read in place of the database's own, by its names for them. */
  readonly types: readonly DeclaredColumn[];
  /** Names the read in the ledger, so that a table which an earlier run of this name loaded is skipped. */
  readonly resume?: string;
  /** The summary tells how many rows the source and the target have. */
  readonly counts?: boolean;
}

/** What may differ from table to table. */
export interface TableOptions {
  /** The column by which a run finds the rows that are new since the last. */
  readonly cursor?: string;
  /** How many of the newest rows the next run reads again. Given, it is trusted in place of open transactions. */
  readonly overlap?: number;
  /** A watermark that was set by reading another server or query holds for this one. */
  readonly keepWatermark?: boolean;
  readonly partitionBy?: string;
  readonly partitions?: number;
  readonly firstRows?: number;
}

/** SQL in pieces, with a value to bind between each two. */
export interface Query {
  readonly pieces: readonly string[];
  readonly values: readonly string[];
}

export interface TableSet {
  readonly patterns: readonly string[];
  readonly exclude: readonly string[];
  /** In the order written. Of two that match a table, the later wins. */
  readonly overrides: readonly TableOverride[];
  /** The target's schema for all tables. */
  readonly schema?: string;
}

export interface TableOverride extends TableOptions {
  readonly pattern: string;
  /** The target table, or the folder in the target's. */
  readonly into?: string;
  readonly mode?: Mode;
  readonly key?: readonly string[];
  readonly columns?: readonly DeclaredColumn[];
}

export interface DeclaredColumn {
  readonly name: string;
  readonly type: ColumnType;
}

/** How bytes become cells. What is left out is worked out from each file. */
export interface ReadOptions {
  /** Left out, the file's extension decides, and an unknown one is delimited text. */
  readonly format?: (typeof SOURCE_FORMATS)[number];
  /** A name that iconv-lite knows. Left out, UTF-8. */
  readonly encoding?: string;
  /** Any text with no line break. */
  readonly separator?: string;
  /** The only text that ends a row. Empty where fixed-width records follow each other with nothing between. */
  readonly lineEnd?: string;
  /** One ASCII character, or empty where nothing is quoted. */
  readonly quote?: string;
  /** How a quote is written inside quotes. */
  readonly escape?: 'double' | 'backslash';
  readonly header?: boolean;
  /** Lines above the header, or above the first row. */
  readonly skipLines?: number;
  /** Rows between the header and the data, such as one of units. */
  readonly skipAfterHeader?: number;
  /** Rows at the end that are not data. Empty rows do not count. */
  readonly footerRows?: number;
  /** What a line starts with if it is not data. */
  readonly comment?: string;
  /** Values that stand for NULL. */
  readonly nulls?: readonly string[];
  /** What becomes of a row that seems to hold totals. */
  readonly totals?: 'skip' | 'load';
  readonly emptyRows?: 'skip' | 'load';
  /** `pad` gives NULL for the fields that a row lacks at its end. */
  readonly shortRows?: 'fail' | 'pad';
  /** `nulls` makes `""` NULL too, and `zero` gives each NULL the zero of its type. */
  readonly emptyCells?: 'nulls' | 'zero';
  /** `drop` reads a float as the nearest, and cuts a decimal's further places and a date's time. */
  readonly extraDigits?: 'fail' | 'drop';
  /** The fields of fixed-width text, in characters. The last has no width if it takes the rest of its line. */
  readonly widths?: readonly { readonly name: string; readonly width?: number }[];
  /** `false` keeps the spaces around unquoted values. */
  readonly trim?: boolean;
  /** The keys that lead to the array of records in a JSON document, or the elements that lead to a record in XML. */
  readonly recordsAt?: readonly string[];
  /** Whether what is nested in a record becomes columns of its own. */
  readonly flatten?: boolean;
  /** XML namespaces by the prefix that they have in `recordsAt` and in column names. */
  readonly namespaces?: Readonly<Record<string, string>>;
  /** Names or patterns of a workbook's sheets. */
  readonly sheet?: readonly string[];
  /** The cells of a sheet that hold the table, such as `B3:F` or `B3:F200`. */
  readonly range?: string;
  /** Names or patterns of the files in a zip archive. */
  readonly members?: readonly string[];
}

/** Settles values that have two readings. */
export interface Spelling extends OwnSpellings {
  readonly decimalMark?: '.' | ',';
  readonly dateOrder?: 'dmy' | 'mdy';
  /** `UTC`, an offset such as `+05:30`, or an IANA name: the zone of times that carry no offset. */
  readonly timeZone?: string;
}

export type DatabaseKind = 'postgres' | 'duckdb' | 'mssql' | 'oracle';

export type Target = DatabaseTarget | FileTarget | StdoutTarget;

export interface DatabaseTarget {
  readonly kind: 'database';
  readonly database: DatabaseKind;
  /** A URL or connection string, which may hold a password, or the path of a DuckDB file. */
  readonly connection: string;
  /** `name` or `schema.name`, as the user wrote it. Double quotes keep a part's case and dots. */
  readonly table: string;
  /** How many connections buffers are dealt to. */
  readonly connections: number;
  /** The schema of the ledger and of staging tables. Left out, the database's own default. */
  readonly ledgerSchema?: string;
  /** Starts the names of the ledger's, staging and temporary tables, in place of `millrace`. Only `tune` sets it. */
  readonly ledgerPrefix?: string;
  readonly fastLoad?: FastLoad;
}

export interface FileTarget {
  /** A folder gets part files, and a manifest as its ledger. */
  readonly kind: 'file' | 'folder';
  readonly path: string;
  readonly format: (typeof TARGET_FORMATS)[number];
  /** A name that iconv-lite knows. Left out, UTF-8. */
  readonly encoding?: string;
  /** Whether text starts with a byte-order mark. */
  readonly bom?: boolean;
  readonly lineEnd?: 'lf' | 'crlf';
  /** Left out, values are quoted where they need it. */
  readonly quoting?: Quoting;
  readonly gzip?: boolean;
  /** The name of a workbook's sheet. */
  readonly sheet?: string;
  readonly separator: string;
  /** Left out, a header is written if the source's files name their columns. */
  readonly header?: boolean;
}

/** JSON Lines on standard output. */
export interface StdoutTarget {
  readonly kind: 'stdout';
}
