import type { ColumnType } from '../buffer/types.ts';
import type { ColumnProfile, Reject, Schema } from '../engine/flow.ts';
import type { Stepped } from '../engine/pass.ts';
import type { Statistics } from '../engine/statistics.ts';
import type { Fault } from '../errors.ts';
import type { Layout, LineNotice } from '../formats/format.ts';
import type { Partition, TableRead } from '../sources/table/model.ts';
import type { SourceFile } from '../storage/storage.ts';
import type { RejectKind } from '../summary/reject-sample.ts';
import type { ColumnSummary } from '../summary/summary.ts';

/** The format of plans and item results, which other processes may be given. */
export const RUN_FORMAT = 1;

/** What a run will do. It is plain JSON, and holds no connection string. */
export interface Plan {
  readonly version: typeof RUN_FORMAT;
  readonly runId: string;
  /** Milliseconds since 1970, taken before the source was listed. */
  readonly startedAt: number;
  /** Counts the times that commit has handed back more items. */
  readonly round: number;
  /** The round in which the shape was last decided. Rows staged before that do not count. */
  readonly shapedIn: number;
  /** The files to load, in input order. Everything else names a file by its index here. */
  readonly files: readonly PlannedFile[];
  /** How many files the ledger held, and one of them. */
  readonly skipped: { readonly count: number; readonly example?: string };
  /** Files that the ledger holds under another stamp. Noting the new one spares the next run their digests. */
  readonly restamped: readonly { readonly path: string; readonly stamp: string; readonly seq: number }[];
  /** Files that are known to be bad, and that no item reads. */
  readonly failures: readonly FileFault[];
  /** Files that another run has loaded since this one was planned. */
  readonly lost: readonly number[];
  /** Given where the source is a database. The read is then the one file, and its rows are the lines. */
  readonly read?: TableRead;
  /** Its rows are made of all its files together, so that these load or fail as one. */
  readonly indivisible?: boolean;
  readonly evidence: Evidence;
  readonly shape: Shape;
  /** All items that count, in input order. */
  readonly items: readonly Item[];
  /** The ids of those that this round must run. The others have their results. */
  readonly todo: readonly number[];
  readonly nextId: number;
  readonly notices: readonly string[];
}

export interface PlannedFile extends SourceFile {
  /** For each target, the number of the ledger entry that loading it claims: one more than its last. */
  readonly seqs: readonly number[];
  /** It takes the place of this many rows, which an earlier version of it loaded. */
  readonly replaces?: number;
  /** Its first rows were committed by an earlier run. */
  readonly resumes?: boolean;
}

export interface FileFault {
  readonly file: number;
  readonly fault: Fault;
}

export interface FileReject extends Reject {
  readonly file: number;
}

/** What has been seen of the input's columns. */
export interface Evidence {
  /** Whether the files name their columns; undefined if all were empty. */
  readonly named?: boolean;
  readonly profiles: readonly ColumnProfile[];
  /** These are the columns that steps give, to which the source's options no longer apply. */
  readonly stepped?: boolean;
  /** The source's primary key. */
  readonly key?: readonly string[];
  /** The profiles cover every row of every good file. */
  readonly settled: boolean;
}

/** The evidence, the pipeline and the targets brought together: what is read, and what is written. */
export interface Shape {
  readonly schema: Schema;
  /** Given where there are steps: how the source is read for them, and whether its values had a say in that. */
  readonly input?: Schema;
  readonly inputIsInferred?: boolean;
  readonly columns: readonly ColumnSummary[];
  /** Columns that an existing table is given, or that are widened `from` a type, as the rows are published. */
  readonly changes: readonly { readonly name: string; readonly from?: ColumnType }[];
  /** The columns by which rows are found again, as the table names them. */
  readonly key: readonly string[];
  /** No row may be loaded before all have been profiled. */
  readonly needsScan: boolean;
  /** Small commits harm the table, so the rows of several items are published together. */
  readonly gathers?: boolean;
  /** Names that mark a first row as a header. */
  readonly knownNames: readonly string[];
  /** How many fields the rows of files with no header must have. */
  readonly width?: number;
  readonly notices: readonly string[];
}

/** Whether other input could give another shape. */
export function followsInput({ changes, columns, inputIsInferred }: Shape): boolean {
  return inputIsInferred === true || changes.length > 0 || columns.some(({ from }) => from === 'inferred');
}

export interface Item {
  /** No two items of a run share it, in whatever round. */
  readonly id: number;
  /** Its place in the input. An item that is run in place of another has the same. */
  readonly position: number;
  readonly files: readonly number[];
  /** Given where the item is a part of one file. */
  readonly range?: Range;
  /** Given where it is a part of a table. */
  readonly partition?: Partition;
  /** Its rows wait for commit to publish them. If not, it publishes them itself. */
  readonly staged: boolean;
  /** It only makes profiles. */
  readonly scanOnly?: boolean;
  /** An earlier item may have staged rows at its position. */
  readonly again?: boolean;
}

export interface Range {
  /** Where its first record is guessed to start, and where the next range's is. */
  readonly start: number;
  readonly end: number;
  /** The whole blocks whose digests it makes. */
  readonly digestStart: number;
  readonly digestEnd: number;
  /** With no lines above it, unless it is the file's first range. */
  readonly layout: Layout;
}

/** What was read of one file, or of a range of it. */
export interface FileResult {
  readonly file: number;
  readonly rows: number;
  readonly rejected: number;
  readonly rounded: number;
  readonly notices: readonly string[];
  /** Of a range: notices whose lines count from its start. */
  readonly noted?: readonly LineNotice[];
  /** Of the schema's optional columns, the indexes of those that it lacks. */
  readonly lacks?: readonly number[];
  readonly stepped?: Stepped;
  /** Of a table, whose size the plan does not know. */
  readonly bytes?: number;
  /** Of an incremental read: what the next must know, as JSON. The ledger keeps it in place of the last. */
  readonly watermark?: string;
  /** The digests of its blocks, if a ledger needs them. */
  readonly blocks?: string;
  /** Given where a commit falls inside the file: all its rows that are committed, and the digest of their text. */
  readonly progress?: {
    readonly rows: number;
    readonly digest: string;
    readonly complete: boolean;
    /** What this run's earlier commits took of the file. */
    readonly before?: { readonly written: number; readonly rejected: number };
  };
}

/** What an item did. It is plain JSON. */
export interface ItemResult {
  readonly version: typeof RUN_FORMAT;
  readonly item: number;
  readonly loaded: readonly FileResult[];
  /** In a range, lines count from its start. */
  readonly failures: readonly FileFault[];
  /** Files that another run claimed first. */
  readonly lost: readonly number[];
  /** Those of a staged item, which commit saves. */
  readonly rejects: readonly FileReject[];
  /** A sample of the rejects that it has saved itself. */
  readonly rejected?: readonly RejectKind[];
  /** Where a range's last whole record ends, and the line breaks up to there. */
  readonly reached?: { readonly end: number; readonly lines: number };
  /** Set in place of loading anything, when the input did not fit the schema: what all of it shows. */
  readonly wider?: readonly ColumnProfile[];
  /** It loaded nothing, since the target is no longer as it was planned. */
  readonly stale?: boolean;
  /** For each target: the rows dealt to it, and what it needs to find them again. Empty if nothing was kept. */
  readonly written: readonly { readonly rows: number; readonly receipt?: string }[];
  readonly notices: readonly string[];
  readonly buffers: number;
  readonly commits: number;
  readonly workers: number;
  readonly seconds: number;
  readonly statistics?: Statistics;
}

/** The result of an item that did nothing. */
export function emptyResult(item: Item): ItemResult {
  const none = { loaded: [], failures: [], lost: [], rejects: [], written: [], notices: [] };
  return { version: RUN_FORMAT, item: item.id, ...none, buffers: 0, commits: 0, workers: 0, seconds: 0 };
}

/** The files that are not among some others. */
export function without(files: Iterable<number>, others: readonly (number | { readonly file: number })[]): number[] {
  const gone = new Set(others.map((other) => (typeof other === 'number' ? other : other.file)));
  return [...files].filter((file) => !gone.has(file));
}
