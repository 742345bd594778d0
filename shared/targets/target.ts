import type { Field } from '../buffer/column.ts';
import type { Reading } from '../buffer/text/reading.ts';
import type { TableColumn } from '../databases/database.ts';
import type { Output } from '../engine/distributor.ts';
import { RunError } from '../errors.ts';
import type { Entry, History, HistoryQuery, Remarks } from '../ledger/entry.ts';
import type { FileFault, FileReject, FileResult, Item, ItemResult, Plan } from '../run/model.ts';
import type { Summary } from '../summary/summary.ts';

/** The target is no longer as the plan found it, and nothing was written to it. Commit hands the work back. */
export class Stale extends RunError {
  /** Files that another run has loaded, and whose rows cannot be taken out of what was staged. */
  readonly lost: readonly number[];

  constructor(message: string, lost: readonly number[] = []) {
    super(message);
    this.lost = lost;
  }
}

/** The ledger is no longer where a file's last commit left it, so the next must start from what it now says. */
export class Overtaken extends Stale {}

/** Replace would delete a row to which another table still refers. Nothing was replaced. */
export class StillReferred extends RunError {
  override name = 'StillReferred';
}

/** A table in a database, after which a target is made. */
export interface Definition {
  /** `native` is the column's type as SQL, which is used in a database of the same kind. */
  readonly columns: readonly { readonly field: Field; readonly native?: string }[];
  readonly primaryKey: readonly string[];
  /** The kind of database that the table is in. */
  readonly from: string;
}

/** An existing table. */
export interface Inspection {
  readonly columns: readonly TableColumn[];
  readonly primaryKey: readonly string[];
  /** Commits of fewer rows than this harm it. */
  readonly leastBatch?: number;
}

/** A table, a file, a folder or standard output, as a run sees it. It opens what it needs on first use. */
export interface Target {
  /** Holds no password. */
  readonly name: string;
  /** JSON values reach it as they were written. */
  readonly keepsJson: boolean;
  /** Left out where the target remembers no files. */
  readonly ledger?: TargetLedger;
  /** Called by plan. Throws if the run may not write here. Undefined where the columns are the source's to choose. */
  inspect(): Promise<Inspection | undefined>;
  /** Creates the table, unless it exists or another run is first. */
  create?(definition: Definition): Promise<void>;
  /** The rows that it holds now. */
  count?(): Promise<number>;
  /** The most characters of a text key that it makes, where there is a limit. */
  readonly longestKey?: number;
  readonly emptyKeyIsNull?: boolean;
  /** The field of a column that the target makes for values read this way. */
  hold(name: string, reading: Reading): Field;
  /** Whether commit can publish staged rows without writing them again. Left out, it always can. */
  publishesInPlace?(plan: Plan): Promise<boolean>;
  /** Called for each round, before its items run: takes the run's lease, and clears up after dead runs. */
  prepare(plan: Plan): Promise<void>;
  /** Extends the lease, unless it has run out. */
  renew(plan: Plan): Promise<void>;
  /** Called by load. Returns the result of an earlier attempt, if one committed. */
  open(attempt: Attempt): Promise<Writer | ItemResult>;
  /** Called by commit with what the items left, in input order. Starts to make that visible. */
  publish(plan: Plan, parts: readonly Part[], read: Read, remarks: Remarks): Promise<Pending | undefined>;
  /** Records how the run ended, and removes what it staged. */
  finish(plan: Plan, outcome: Summary | Error): Promise<void>;
  /** Ends all work under way, which rolls back. The target can be used again. */
  close(): Promise<void>;
}

export interface TargetLedger {
  /** The entries of these paths in this flow, oldest first. */
  lookUp(paths: readonly string[]): Promise<Map<string, Entry[]>>;
  /** What the last load of this path gave as `FileResult.watermark`, unless its rows have gone since. */
  watermark(path: string): Promise<string | undefined>;
  isEmpty(): Promise<boolean>;
  /** If all the rows that were loaded have gone, its entries and watermarks stop counting, as after a replace. */
  forgetIfEmpty?(): Promise<void>;
  history(query: HistoryQuery): Promise<History>;
}

/** One attempt of an item. */
export interface Attempt {
  readonly plan: Plan;
  readonly item: Item;
  readonly files: readonly number[];
  /** A row that the database refuses is named, at the cost of writing twice. */
  readonly careful: boolean;
  /** It is one of several commits of its item, and so leaves no marker. */
  readonly step?: boolean;
}

/** What one item left for commit. */
export interface Part {
  readonly item: Item;
  readonly rows: number;
  readonly receipt?: string;
  /** The lines of its file above its range. */
  readonly linesAbove: number;
}

/** The files that were read whole and are to be published. Rows of any other are left out. */
export interface Read {
  readonly files: readonly FileResult[];
  readonly rejects: readonly FileReject[];
}

/** Nothing that is written stays unless it is sealed and then committed. */
export interface Writer {
  readonly outputs: readonly Output[];
  /** Its rows carry the tracking columns, so those of a file that fails half-way can be taken back. */
  readonly tracked: boolean;
  /** Files that it has found it must not be given. */
  readonly declined?: Declined;
  /** Called when all is written. Does all that can fail because of the data. It may throw `Refused`. */
  seal(read: Read): Promise<Pending | ItemResult>;
  /** Frees what it holds, and rolls back unless it was committed. It never fails. */
  close(): Promise<void>;
}

export interface Declined {
  /** Files that another run claimed first. */
  readonly lost: readonly number[];
  readonly failures: readonly FileFault[];
}

/** What a target made of the rows that it was given. */
export interface Verdict extends Declined {
  /** Rows that the database refused, where they may be set aside. */
  readonly rejects: readonly FileReject[];
  readonly notices: readonly string[];
  /** An earlier attempt has committed this, and has saved the rejects. */
  readonly saved?: boolean;
}

export const ALL_TAKEN: Verdict = { lost: [], failures: [], rejects: [], notices: [] };

/** Work that lacks only its commit. Several targets all reach this point before any of them commits. */
export interface Pending {
  readonly verdict: Verdict;
  /** Whether its commit makes rows visible. */
  readonly publishes: boolean;
  readonly receipt?: string;
  /** The result is kept with the rows, for an attempt that comes later. */
  commit(result?: ItemResult): Promise<void>;
  /** Rolls back unless it was committed. It never fails. */
  close(): Promise<void>;
}

/** What was read, without some files. */
export function only({ files, rejects }: Read, without: readonly { file: number }[]): Read {
  const gone = new Set(without.map(({ file }) => file));
  return { files: files.filter(({ file }) => !gone.has(file)), rejects: rejects.filter(({ file }) => !gone.has(file)) };
}

/** What a target keeps of what was read. */
export function afterVerdict(read: Read, { lost, failures, rejects }: Verdict): Read {
  const counts = new Map<number, number>();
  for (const { file } of rejects) counts.set(file, (counts.get(file) ?? 0) + 1);
  const files = read.files.map((result) => {
    const refused = counts.get(result.file) ?? 0;
    return { ...result, rows: result.rows - refused, rejected: result.rejected + refused };
  });
  return only({ files, rejects: [...read.rejects, ...rejects] }, [...failures, ...lost.map((file) => ({ file }))]);
}
