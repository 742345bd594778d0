import { type Field, type RowBuffer, sizeOfRows } from '../buffer/column.ts';
import { WIDTH } from '../buffer/types.ts';
import { limitsOf } from '../engine/recut.ts';
import { LEAST_BYTES, Sizer } from '../engine/sizer.ts';
import type { Context } from '../run/context.ts';

const SSIS_ROWS = 10_000;
const SSIS_BYTES = 10 << 20;
/** What says where a value of varying length starts. */
const OFFSET_BYTES = 4;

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

/** `readBytes` is the size of the sample as the source gave it, where that is text. */
export function bufferPlan(
  { flow: { buffer }, graph, runtime: { budget } }: Context,
  sample: RowBuffer,
  fields: readonly Field[],
  workers: number,
  readBytes?: number,
): BufferPlan {
  const [{ targets }] = graph.ends;
  const mean = (bytes: number): number => bytes / Math.max(1, sample.rows);
  const columns = fields.map((field, index) => ({
    name: field.name,
    meanBytes: mean(sizeOfRows({ rows: sample.rows, columns: [sample.columns[index]] }, [field], 0, sample.rows)),
    declaredBytes: declaredBytesOf(field),
  }));
  const rowBytes = Math.ceil(mean(sizeOfRows(sample, fields, 0, sample.rows)));
  const declared = Math.ceil(columns.reduce((sum, each) => sum + (each.declaredBytes ?? each.meanBytes), 0));
  const ssis = { rowBytes: declared, ...fixedFill(declared, SSIS_ROWS, SSIS_BYTES, Number.POSITIVE_INFINITY) };
  const known = { rowBytes, columns, ssis, workers };
  const bytesWith = (autoAdjust: boolean): number => limitsOf({ ...buffer, autoAdjust }, targets.length > 1).maxBytes;
  const fixed = fixedFill(rowBytes, buffer.maxRows, bytesWith(false), bytesWith(true));
  if (buffer.maxRows !== undefined || buffer.maxBytes !== undefined)
    return { ...known, ...fixed, ...(buffer.autoAdjust && fixed.adjusted) };
  const sizer = new Sizer(budget.limit);
  const rows = fitting(sizer.bytes, readBytes === undefined || targets.length > 1 ? rowBytes : mean(readBytes));
  const adapts = { leastBytes: Math.min(LEAST_BYTES, sizer.mostBytes), mostBytes: sizer.mostBytes };
  return { ...known, rows, bytes: rows * rowBytes, limit: 'engine', adapts };
}

function fixedFill(rowBytes: number, maxRows: number | undefined, maxBytes: number, adjustedBytes: number): FixedFill {
  const within = (bytes: number): Fill => {
    const rows = Math.min(maxRows ?? Number.POSITIVE_INFINITY, fitting(bytes, rowBytes));
    return { rows, bytes: rows * rowBytes, limit: rows === maxRows ? 'maxRows' : 'maxBytes' };
  };
  const [plain, adjusted] = [within(maxBytes), within(adjustedBytes)];
  const limits = { maxRows, maxBytes, fitting: fitting(maxBytes, rowBytes) };
  return { ...plain, ...limits, adjusted: adjusted.rows > plain.rows ? adjusted : undefined };
}

function fitting(bytes: number, rowBytes: number): number {
  return Math.max(1, Math.floor(bytes / Math.max(1, rowBytes)));
}

function declaredBytesOf({ type, maxLength, maxBytes }: Field): number | undefined {
  const longest = Math.min(maxLength ?? Number.POSITIVE_INFINITY, maxBytes ?? Number.POSITIVE_INFINITY);
  return WIDTH[type.kind] || (Number.isFinite(longest) ? longest + OFFSET_BYTES : undefined);
}
