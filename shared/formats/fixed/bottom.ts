import { show } from '../../errors.ts';
import { dialectOf } from '../delimited/dialect.ts';
import { findTail } from '../delimited/tail.ts';
import { judgeTotals } from '../delimited/totals.ts';
import { SEPARATOR } from './reader.ts';
import { advance, type Batch } from './records.ts';
import { type FixedFile, sample } from './sample.ts';

/** A line that is written with its first `length` bytes as one value. */
export interface Whole {
  readonly length: number;
  /** It is a footer, and has no other fields. */
  readonly alone: boolean;
}

/**
 * Among the file's last lines, from `from` on, those whose words the widths would cut up. The delimited scanner then sees
 * a footer or totals for what they are. `typed` are the fields that held numbers or dates at the start.
 */
export function findBottom(batch: Batch, from: number, file: FixedFile, typed: readonly number[]): Map<number, Whole> {
  const { fields, options, notice } = file;
  const wholes = new Map<number, Whole>();
  if (options.footerRows) return wholes;
  const rows = sample(batch, from, file, Number.POSITIVE_INFINITY);
  const isFooter = (text: string): boolean => {
    const bytes = Buffer.from(`row\n${text}`);
    const span = { bytes, start: 0, end: bytes.length, scratch: 0, final: true };
    return findTail(span, dialectOf(SEPARATOR, { knownNames: [] }), typed.length === 0).trailers.length > 0;
  };
  let last = rows.pop();
  for (; last && options.footerRows === undefined && isFooter(last.text); last = rows.pop())
    wholes.set(last.line - batch.above, { length: Number.POSITIVE_INFINITY, alone: true });
  if (!last) return wholes;
  const row = last;
  if (typed.every((slot) => row.typed[slot] || row.values[slot] === '')) return wholes;
  const index = row.line - batch.above;
  const [start, end] = batch.bounds.slice(2 * index, 2 * index + 2);
  const label = /^ *\p{L}+( \p{L}+)?:?/u.exec(batch.bytes.toString('utf8', start, end))?.[0] ?? '';
  const length = Buffer.byteLength(label);
  if (!judgeTotals([label.trim(), '1'], true, { shapes: 'nn' })) {
    if (options.footerRows === undefined)
      notice(
        `line ${row.line + 1} does not look like the rows above: ${show(row.text)}; \`footerRows: 1\` leaves it out`,
      );
  } else if (options.totals !== 'load' && start + length > advance(batch.bytes, start, end, fields[0].width)) {
    wholes.set(index, { length, alone: false });
  }
  return wholes;
}
