import { isUtf8 } from 'node:buffer';
import { SLACK } from '../../buffer/column.ts';
import { BARE, Cells } from '../../buffer/text/cells.ts';
import { cellTraits } from '../../buffer/text/profile.ts';
import { FAMILIES } from '../../buffer/text/traits.ts';
import { DataError } from '../../errors.ts';
import type { OpenOptions, Stored } from '../format.ts';
import { notUtf8 } from '../utf8.ts';
import { advance, type Batch } from './records.ts';
import type { FixedField } from './row-writer.ts';

const SAMPLE_ROWS = 40;

const cells = new Cells();

/** A file that is being rewritten. */
export interface FixedFile extends Pick<Stored, 'notice'> {
  readonly fields: readonly FixedField[];
  readonly options: OpenOptions;
}

export interface Row {
  /** The number of lines above it. */
  readonly line: number;
  readonly text: string;
  readonly values: readonly string[];
  /** Whether each value is a number, a date or the like. */
  readonly typed: readonly boolean[];
  readonly afterBlank: boolean;
}

/** The first lines from `from` on that are neither blank nor comments, as far as the byte `limit`. */
export function sample({ bytes, bounds, above }: Batch, from: number, file: FixedFile, limit: number): Row[] {
  const { comment, nulls } = file.options;
  const rows: Row[] = [];
  let afterBlank = false;
  for (let index = from; 2 * index < bounds.length && rows.length < SAMPLE_ROWS; index++) {
    const [start, end] = bounds.slice(2 * index, 2 * index + 2);
    if (rows.length > 0 && end > limit) break;
    const line = above + index;
    if (!isUtf8(bytes.subarray(start, end))) throw new DataError(notUtf8(line + 1));
    const written = bytes.toString('utf8', start, end);
    const text = written.trim();
    afterBlank ||= text === '';
    if (text === '' || (comment && written.startsWith(comment))) continue;
    const row = { line, text, values: [] as string[], typed: [] as boolean[], afterBlank };
    // Values are read a word at a time, past their end.
    cells.reset(Buffer.concat([bytes.subarray(start, end)], end - start + SLACK), 1);
    cells.kinds[0] = BARE;
    cells.ends[0] = 0;
    for (const { width, kept } of file.fields) {
      cells.starts[0] = cells.ends[0];
      cells.ends[0] = advance(cells.bytes, cells.starts[0], end - start, width);
      if (!kept) continue;
      const value = cells.text(0).trim();
      row.values.push(nulls?.includes(value) ? '' : value);
      row.typed.push((cellTraits(cells, 0) & FAMILIES) !== 0);
    }
    rows.push(row);
    afterBlank = false;
  }
  return rows;
}
