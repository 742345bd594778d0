import type { OwnSpellings } from '../buffer/text/spellings.ts';
import type { ColumnType } from '../buffer/types.ts';
import type { FastLoad } from '../databases/database.ts';
import type { DatabaseKind } from '../databases/index.ts';
import type { Query } from '../databases/sql.ts';
import type { ReadOptions, WriteOptions } from '../formats/options.ts';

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

/** Settles values that have two readings. */
export interface Spelling extends OwnSpellings {
  readonly decimalMark?: '.' | ',';
  readonly dateOrder?: 'dmy' | 'mdy';
  /** `UTC`, an offset such as `+05:30`, or an IANA name: the zone of times that carry no offset. */
  readonly timeZone?: string;
}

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

export interface FileTarget extends WriteOptions {
  /** A folder gets part files, and a manifest as its ledger. */
  readonly kind: 'file' | 'folder';
}

/** JSON Lines on standard output. */
export interface StdoutTarget {
  readonly kind: 'stdout';
}
