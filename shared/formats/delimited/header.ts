import { nameKey } from '../../buffer/types.ts';
import { DataError, show } from '../../errors.ts';
import type { Sample } from './sample.ts';

/** How many rows below a possible header are held against it. */
const BODY_ROWS = 5;
const YEAR = /^(19|20)\d\d$/;

/** Columns that speak for and against a row being the header. */
interface Evidence {
  readonly known: boolean;
  readonly header: number;
  readonly data: number;
}

function countKnown(sample: Sample, index: number, knownNames: readonly string[]): number {
  const names = new Set(knownNames);
  return sample.values(index).filter((cell) => names.has(nameKey(cell.text))).length;
}

function weigh(sample: Sample, index: number, knownNames: readonly string[]): Evidence {
  const head = sample.values(index);
  // One match could be a value that happens to be a column's name.
  const matches = countKnown(sample, index, knownNames);
  if (matches >= Math.min(2, head.length) && matches > 0) return { known: true, header: 1, data: 0 };
  const last = Math.min(sample.rows.length, index + 1 + BODY_ROWS);
  const body = Array.from({ length: last - index - 1 }, (_, i) => sample.values(index + 1 + i));
  let header = 0;
  let data = 0;
  for (const [slot, cell] of head.entries()) {
    if (cell.text === '' || cell.marker) continue;
    const below = body.map((row) => row[slot]).filter((other) => other && other.text !== '' && !other.marker);
    const typed = below.filter((other) => other.family !== 0);
    if (cell.family === 0 || (typed.length > 0 && typed.every((other) => other.family !== cell.family))) {
      if (typed.length * 2 > below.length) header++;
    } else if (below.length === 0 || typed.length > 0) {
      // Years head the columns of many reports.
      const yearAboveOthers = YEAR.test(cell.text) && below.length > 0 && !below.some((other) => YEAR.test(other.text));
      if (!yearAboveOthers) data++;
    }
  }
  return { known: matches > 0 && data === 0, header, data };
}

/** Whether something shows the row to be a header, and nothing speaks against it. */
export function isSurelyHeader(sample: Sample, index: number, knownNames: readonly string[]): boolean {
  const evidence = weigh(sample, index, knownNames);
  return evidence.known || (evidence.header > 0 && evidence.data === 0);
}

/** Whether the row is a header. `unsure` where it has signs of both. */
export function judgeHeader(
  sample: Sample,
  index: number,
  knownNames: readonly string[],
): { header: boolean; unsure: boolean } {
  if (sample.values(index).every((cell) => cell.family === 0)) return { header: true, unsure: false };
  const { header, data } = weigh(sample, index, knownNames);
  return { header: header >= data, unsure: header > 0 && data > 0 };
}

/** The most usual number of fields in a row, leaving out rows of one field unless all are. */
export function usualCount(sample: Sample): number {
  const tally = new Map<number, number>();
  for (const { count } of sample.rows) if (count > 1) tally.set(count, (tally.get(count) ?? 0) + 1);
  let usual = 1;
  for (const [count, times] of tally) if (times > (tally.get(usual) ?? 0)) usual = count;
  return usual;
}

/** The row at which the table starts. Rows above it are skipped only on good evidence that they are titles. */
export function tableStart(sample: Sample, knownNames: readonly string[]): number {
  const unaided = findStart(sample, []);
  if (knownNames.length === 0 || sample.rows.length === 0) return unaided;
  // The names may have come from this very file, and must then lead to the same row again.
  const written = sample.values(unaided).filter((cell) => cell.text !== '').length;
  return written > 0 && countKnown(sample, unaided, knownNames) >= written ? unaided : findStart(sample, knownNames);
}

function findStart(sample: Sample, knownNames: readonly string[]): number {
  const { rows } = sample;
  const usual = usualCount(sample);
  const width = Math.max(1, ...rows.filter((row) => row.count === usual).map((row) => row.filled));
  const first = rows.findIndex((row) => row.count > 0 && row.filled === width);
  if (first < 0 || rows.slice(0, first).some((row) => row.count < 0)) return 0;
  const isHeader = (index: number): boolean => isSurelyHeader(sample, index, knownNames);
  // Lines such as `Exported,2031-01-05` can be as wide as the table. A blank line parts them from its header.
  const parted = rows.findIndex((row, index) => index > first && row.afterBlank);
  const labelled = first > 0 || sample.values(0)[0].text.endsWith(':') || (width === 1 && parted === 1);
  if (labelled && parted > 0 && rows[parted].filled === width && isHeader(parted)) {
    if (width === 1 || !isHeader(first)) return parted;
  }
  if (first === 0) return 0;
  // A title may be the name of one of the columns below it.
  const [top, below] = [0, first].map((index) => countKnown(sample, index, knownNames));
  if (top >= below && weigh(sample, 0, knownNames).known) return 0;
  const above = rows.slice(0, first);
  const narrow = above.every((row) => row.count !== usual || row.filled * 2 <= width);
  if (rows[first].afterBlank) {
    if (above.every((row) => row.filled === 1 && row.count !== usual) || isHeader(first)) return first;
    const titled = narrow || above[0].filled === 1;
    if (titled && weigh(sample, first, knownNames).data === 0) return first;
  }
  // Words alone in a padded row, above a blank line or a column of numbers or dates, are neither data nor a header.
  const worded = above.every((row, index) => row.filled === 1 && sample.values(index)[0].family === 0);
  const apart = rows[first].afterBlank || sample.values(first)[0].family !== 0;
  if (worded && apart && width > 2 && above[0].count === usual) return first;
  return narrow && isHeader(first) ? first : 0;
}

/** A field with no name gets one only if the sample shows values in it. */
export function nameColumns(
  sample: Sample,
  index: number,
  body: number,
  line: number,
  notices: string[],
): (string | null)[] {
  const header = sample.values(index).map((cell) => cell.text);
  if (header.some((written) => written.includes('\0'))) {
    throw new DataError({ line, reason: 'the header holds U+0000; if the file is UTF-16, set `encoding`' });
  }
  const sparse = header.filter((written) => written !== '').length * 2 <= header.length;
  const hint = sparse ? `; if the names are on the next line, set \`skipLines: ${line}\`` : '';
  const taken = new Set(header.map(nameKey));
  /** For each name, the number that its last copy got. */
  const copies = new Map<string, number>();
  return header.map((written, slot) => {
    const stem = written || `column${slot + 1}`;
    const key = nameKey(stem);
    if (written === '' && !taken.has(key)) {
      if (!sample.holds(body, slot, (cell) => cell.text !== '')) return null;
      notices.push(`the header has no name for field ${slot + 1}, so it is named ${show(stem)}${hint}`);
      return stem;
    }
    if (written !== '' && !copies.has(key)) {
      copies.set(key, 1);
      return written;
    }
    let copy = (copies.get(key) ?? 1) + 1;
    while (taken.has(`${key}_${copy}`)) copy++;
    if (written !== '') copies.set(key, copy);
    taken.add(`${key}_${copy}`);
    notices.push(`the header repeats ${show(stem)}, so field ${slot + 1} is named ${show(`${stem}_${copy}`)}`);
    return `${stem}_${copy}`;
  });
}
