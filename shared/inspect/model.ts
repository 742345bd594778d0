import type { ReadOptions } from '../formats/read-options.ts';
import type { ColumnSummary, Failure } from '../summary/summary.ts';

/** The first rows of a source, and how they would be loaded. */
export interface Preview {
  readonly files: number;
  readonly bytes: number;
  /** What was worked out of the files that the rows come from, as the options that would say the same. */
  readonly layout?: ReadOptions;
  readonly columns: readonly ColumnSummary[];
  /** Each value as a text target would write it. */
  readonly rows: readonly (readonly (string | null)[])[];
  readonly buffer: BufferPlan;
  readonly failures: readonly Failure[];
  readonly notices: readonly string[];
}

/** A buffer that is full. */
export interface Fill {
  readonly rows: number;
  readonly bytes: number;
  /** Which limit closes it. `engine` means that the user set none. */
  readonly limit: 'maxRows' | 'maxBytes' | 'engine';
}

/** A buffer under limits that are fixed. */
export interface FixedFill extends Fill {
  readonly maxRows?: number;
  readonly maxBytes: number;
  /** The rows that `maxBytes` alone would hold. */
  readonly fitting: number;
  /** The buffer that `autoAdjust` gives. Left out where it changes nothing. */
  readonly adjusted?: Fill;
}

/** How buffers would be cut. The rows and bytes are those of the first, where the engine chooses. */
export interface BufferPlan extends Fill, Partial<Omit<FixedFill, keyof Fill>> {
  /** Mean bytes a row in a buffer, measured on a sample. */
  readonly rowBytes: number;
  /** `declaredBytes` is the type's width, or the declared length at one byte a character. Left out if there is none. */
  readonly columns: readonly { readonly name: string; readonly meanBytes: number; readonly declaredBytes?: number }[];
  /** The sizes between which the engine moves, where the user set none. */
  readonly adapts?: { readonly leastBytes: number; readonly mostBytes: number };
  /** With SSIS's defaults. As there, a column counts by its declared width; one that has none counts by its mean. */
  readonly ssis: FixedFill & { readonly rowBytes: number };
  readonly workers: number;
}
