import { DataError, show } from '../../errors.ts';
import { HEAD_BYTES } from '../format.ts';
import type { Top } from './reader.ts';
import type { Batch } from './records.ts';
import { type FixedFile, type Row, sample } from './sample.ts';

const RULER = /^[ +|]*[-=_]{2}[-=_ +|]*$/;

/**
 * Finds the titles and the header among the batch's lines from `from` on. The names are known without a header, so unlike
 * in delimited text a line is data unless something speaks against it.
 */
export function findTop(batch: Batch, from: number, file: FixedFile): Top {
  const { fields, options, notice } = file;
  const rows = sample(batch, from, file, HEAD_BYTES / 2);
  const names = fields.filter(({ kept }) => kept).map(({ name }) => squeeze(name));
  const plain = rows.filter((row) => !RULER.test(row.text) && !holdsNames(row, names));
  const body = plain.slice(plain.length >> 1);
  const isTyped = (among: readonly Row[], slot: number): boolean =>
    2 * among.filter((row) => row.typed[slot]).length > among.filter((row) => row.values[slot] !== '').length;
  // In a short file, titles can outnumber the rows, or a footer fill half of the body.
  const typed = [...names.keys()].filter((slot) => isTyped(body, slot) || isTyped(plain, slot));
  const { skipLines } = options;
  const header = options.header ?? (options.skipAfterHeader ? true : undefined);
  const verdict = (titles: number, named: boolean): Top => {
    const skipped = titles > 0 ? rows[titles].line : batch.above + from;
    if (titles > 0)
      notice(
        `lines 1 to ${skipped} were skipped as a title, starting ${show(rows[0].text)}; \`skipLines\` overrides that`,
      );
    if (named && header === undefined)
      notice(`line ${rows[titles].line + 1} was taken for a header; \`header: false\` overrides that`);
    const lines = named ? rows[titles].line + 1 : skipped;
    return { lines, typed, found: { header: named, ...(skipped > 0 && { skipLines: skipped }) } };
  };
  if (rows.length === 0 || (header === false && skipLines !== undefined)) return verdict(0, false);
  if (header && skipLines !== undefined) return verdict(0, true);

  const fits = (row: Row): number => typed.filter((slot) => row.typed[slot]).length;
  const words = (row: Row): number[] => typed.filter((slot) => row.values[slot] !== '' && !row.typed[slot]);
  const data = rows.findIndex((row) => fits(row) > 0 && fits(row) >= words(row).length);
  const parted = rows.findIndex((row, index) => index > 0 && row.afterBlank);
  // The rows that may be no data. Among nothing but text, only a blank line or the header can mark their end.
  const lead = data >= 0 ? rows.slice(0, data) : rows.slice(0, 5);
  const isHeader = (row: Row, index: number): boolean => {
    if (holdsNames(row, names)) return true;
    if (RULER.test(row.text) || row.values.includes('') || row.typed.includes(true)) return false;
    if (RULER.test(rows[index + 1]?.text ?? '')) return true;
    if (rows[index + 1]?.afterBlank) return false;
    // A marker such as NA fills several fields alike, or comes again.
    const own = words(row).filter((slot) =>
      rows.every((other) => other === row || other.values[slot] !== row.values[slot]),
    );
    return index === lead.length - 1 && new Set(own.map((slot) => row.values[slot])).size > 1;
  };
  const [first] = rows;
  if (header !== false) {
    const named = (skipLines === undefined ? lead : lead.slice(0, 1)).findIndex(isHeader);
    if (named >= 0) return verdict(named, true);
    if (header) return verdict(data > 0 ? data - 1 : 0, true);
    if (skipLines === undefined && data > 0 && rows[data].afterBlank) return verdict(data, false);
    if (data > 0 && lead.some((row) => words(row).length > 0)) {
      const reason =
        'does not look like the rows below; set `header: true` if it is a header, `skipLines` if it is a title, or `header: false` if it is data';
      throw new DataError({ line: first.line + 1, value: first.text, reason });
    }
  }
  const sparse = first.values.at(-1) === '' && body.every((row) => row.values.at(-1) !== '');
  const unlike = data < 0 ? sparse || (parted > 0 && parted < 5) : data > 0 || words(first).length > 0;
  if (unlike && skipLines === undefined)
    notice(`line ${first.line + 1} may be a title, but was loaded: ${show(first.text)}; \`skipLines\` overrides that`);
  else if (header === undefined && typed.length === 0)
    notice('the first row does not hold the names in `widths`, and was loaded; `header: true` overrides that');
  return verdict(0, false);
}

/** Whether half of the names or more stand in their fields. A narrow field cuts its name short. */
function holdsNames({ values, typed }: Row, names: readonly string[]): boolean {
  const matches = names.filter((name, slot) => {
    const value = squeeze(values[slot]);
    return value !== '' && !typed[slot] && (value === name || (value.length > 2 && name.startsWith(value)));
  });
  return matches.length >= Math.max(names.length / 2, Math.min(2, names.length));
}

function squeeze(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}
