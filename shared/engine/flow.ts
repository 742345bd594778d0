import type { Field, RowBuffer } from '../buffer/column.ts';
import type { EncoderSpec } from '../buffer/encoder.ts';
import type { Profile } from '../buffer/text/profile.ts';
import type { ReadingRules } from '../buffer/text/reading.ts';
import type { ColumnType } from '../buffer/types.ts';
import type { BadValue } from '../databases/source.ts';
import type { Fault } from '../errors.ts';
import type { Layout, LineNotice, OpenOptions } from '../formats/format.ts';
import type { Program } from '../transforms/chain.ts';

/** How the cells of a run's files become the columns of its buffers. It is plain JSON. */
export interface Schema {
  /** The profiles cover all input. Until they do, a value that does not fit is a misfit and not an error. */
  readonly settled: boolean;
  readonly rules: ReadingRules;
  readonly columns: readonly SchemaColumn[];
  /** Source columns that are not loaded, by `nameKey`. One with a reason fails the file that has it. */
  readonly unused: readonly { readonly key: string; readonly reason?: string }[];
}

export type SchemaColumn = ReadColumn | OriginColumn;

export interface ReadColumn {
  readonly field: Field;
  /** The `nameKey` of its name in the source. */
  readonly key: string;
  readonly profile: Profile;
  /** The type that its text is read as; left out, the profile decides. Values are then cast to the field's. */
  readonly wanted?: ColumnType;
  /** The type was once inferred, so a value that it would change is refused. */
  readonly strict?: boolean;
  /** A file that lacks the column must not write NULL, as the target has a default for it, or a value to keep. */
  readonly optional?: boolean;
  /** No value has shown its type. */
  readonly empty?: boolean;
  /** After steps: the key of the source's column whose values it has. */
  readonly passes?: string;
}

/** A column that says where a row came from: its file's path or place in the run, its line, its own place or its text. */
export interface OriginColumn {
  readonly field: Field;
  readonly origin: 'file' | 'fileIndex' | 'line' | 'order' | 'text';
}

/** What a worker needs to know of one pass over the input. */
export interface Flow {
  readonly options: OpenOptions;
  /** Given where rows come with these types, and not as text. */
  readonly from?: readonly Field[];
  /** Which of the run's files such rows count as. Left out, the first. */
  readonly file?: number;
  /** Such rows say where they came from, in these columns after their own. With no schema they keep them. */
  readonly tracked?: readonly OriginColumn[];
  /** Steps, and the columns that they are given. The schema then takes what they give. */
  readonly program?: Program;
  readonly input?: Schema;
  /** Whether the files must name their columns, or must not. Columns with no name are `column1` and so on. */
  readonly named?: boolean;
  /** How many fields the rows of files with no header must have. */
  readonly width?: number;
  /** The first value of an `order` column. */
  readonly firstOrder?: number;
  /** Left out, a pass over text makes profiles in place of rows. */
  readonly schema?: Schema;
  /** Encodes rows in the job that read them, which saves them two trips between threads. */
  readonly encoder?: EncoderSpec;
  /** How many bad rows a file may have. They are set aside, and one more fails the file. Left out, the first does. */
  readonly maxErrors?: number;
  /** The rows before a fault are handed on, though the file fails. */
  readonly keepsRowsBeforeFault?: boolean;
  /** A job pauses once its rows hold this many bytes. */
  readonly pauseBytes: number;
}

/** A whole small file, or a run of records from a large one, in a task's memory. */
export interface Piece {
  readonly file: number;
  readonly path: string;
  readonly start: number;
  readonly end: number;
  /** Left out where the piece is a whole file, whose layout the job works out. */
  readonly layout?: Layout;
  readonly resumed?: boolean;
  /** No piece of this input follows. The file ends here too if it is `final`. */
  readonly last: boolean;
  readonly final: boolean;
}

/** Input for one job. The memory is twice as long as the pieces need, the rest being scratch space. */
export interface Task {
  readonly memory: Uint8Array;
  readonly pieces: readonly Piece[];
}

export interface ColumnProfile {
  readonly name: string;
  readonly profile: Profile;
  /** Given where a catalogue tells it, and values need not. */
  readonly type?: ColumnType;
  /** Its files tell types that only text holds together. */
  readonly mixed?: boolean;
  /** Given where that type comes from steps: whether other input could give another, and see `ReadColumn`. */
  readonly inferred?: boolean;
  readonly passes?: string;
}

/** A bad row that was set aside. */
export interface Reject extends Fault {
  readonly line: number;
  /** The row as it stood in the file. */
  readonly text: string;
  /** Set where any of a flow's targets may be the one to save it, and the same for all of them. */
  readonly flow?: string;
}

export interface PieceResult {
  readonly layout?: Layout;
  /** Where reading stopped, and the line breaks before that. */
  readonly end: number;
  readonly lines: number;
  readonly rows: number;
  readonly rounded: number;
  /** Stopped for `pauseBytes`. Otherwise any rest is the start of a record that ends in the next piece. */
  readonly paused: boolean;
  /** Fails the file. Its line counts from the piece's start, as do the values of a line column. */
  readonly fault?: Fault;
  readonly rejects?: readonly Reject[];
  readonly notices?: readonly LineNotice[];
  readonly profiles?: readonly ColumnProfile[];
  /** Of the schema's optional columns, the indexes of those that the piece has. */
  readonly present?: readonly number[];
  /** What steps did with its rows. */
  readonly tally?: Pick<Tally, 'read' | 'filtered' | 'counted'>;
}

/** Encoded rows, at the start of memory that is used again. */
export interface Block {
  readonly memory: Uint8Array;
  readonly length: number;
  readonly rows: number;
  /** Its values of 1 MB or more. */
  readonly large?: readonly { readonly row: number; readonly bytes: number }[];
}

export interface TaskResult extends Pick<Converted, 'gave'> {
  readonly memory: Uint8Array;
  /** One for each piece, up to the one at which the job paused. */
  readonly pieces: readonly PieceResult[];
  /** A value did not fit the schema; nothing else in the result counts. */
  readonly misfit?: boolean;
  readonly rows?: RowBuffer;
  readonly block?: Block;
}

/** Input for one job of a flow whose rows come with their types. */
export interface TypedTask {
  readonly buffer: RowBuffer;
  readonly bad?: readonly BadValue[];
  /** A byte for each row, set where it is left out. */
  readonly skipped?: Uint8Array;
  /** The values of an `order` column. */
  readonly orders?: Float64Array;
  /** How many rows came before. */
  readonly above: number;
}

/** What became of the rows of one file in one job. */
export interface Tally {
  readonly file: number;
  read: number;
  /** The rows that go on. */
  rows: number;
  filtered: number;
  rounded: number;
  /** Up to one more than the flow allows. */
  readonly rejects: Reject[];
  readonly counted: Record<string, number>;
  fault?: Fault;
}

export interface Converted {
  readonly tallies: readonly Tally[];
  /** See `Statistics.rowsAfter`. */
  readonly gave?: Readonly<Record<string, number>>;
  readonly rows?: RowBuffer;
  readonly block?: Block;
  readonly sent: readonly { readonly branch: string; readonly rows: RowBuffer }[];
}
