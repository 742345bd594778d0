import { Cells } from '../../buffer/text/cells.ts';
import { COMMA, DOT } from '../../buffer/text/digits.ts';
import { show } from '../../errors.ts';
import { once } from '../../once.ts';
import type { Span } from '../format.ts';
import { type Dialect, RecordSplitter, UNFINISHED } from './splitter.ts';

const WORDS = [
  ...['total', 'totals', 'totale', 'totales', 'totalt', 'totaal', 'totaux', 'total général', 'total general'],
  ...['grand total', 'grand totals', 'sum', 'suma', 'summa', 'somme', 'summe', 'gesamt', 'gesamtsumme'],
  ...['gesamtergebnis', 'insgesamt', 'eindtotaal', 'razem', 'итого', '合計', '合计', '总计', '総計'],
];
const PART_WORDS = ['subtotal', 'sub-total', 'sub total', 'subtotaal', 'sous-total', 'zwischensumme'];
/** `Total North`, or `North Total` as Excel writes it. A firm may have such a name too. */
const COMPOUND = /^((sub)?totals?|summe)[ :]| (total|ergebnis)$/;
/** Slow to compile, and few files need it. */
const amount = once(() => /^(=.+|[^\p{L}\d]*([A-Z]{3} ?)?\d[\d.,'\s]*(e[-+]?\d+| ?[A-Z]{3})?[^\p{L}\d]*)$/u);
/** Labels that are as often a person, a place or a category. So are those in lower case, as programs write them. */
const NAMES = /^(sum|suma|summa|somme)$/i;
const LONGEST_LABEL = 80;
const SHAPE_ROWS = 20;

/** Up to four bytes as a number that is the same in either case. */
function foldAt(view: DataView, start: number, end: number): number {
  const word = view.getInt32(start, true) | 0x20202020;
  return end - start >= 4 ? word : word & ((1 << ((end - start) << 3)) - 1);
}

const slotOf = (word: number): number => Math.imul(word, 0x9e3779b1) >>> 20;
const STARTS = new Set<number>();
const LIKELY = new Uint8Array(1 << 12);
/** Set for the bytes that a label can start with, and that it can end with if it starts otherwise. */
export const FIRST_BYTES = new Uint8Array(256);
export const LAST_BYTES = new Uint8Array(256);
for (const byte of Buffer.from('lLsS')) LAST_BYTES[byte] = 1;
for (const word of [...WORDS, ...PART_WORDS, 'sum:']) {
  for (const spelled of [word, word.toUpperCase(), word[0].toUpperCase() + word.slice(1)]) {
    const bytes = new TextEncoder().encode(`${spelled}    `);
    const start = foldAt(new DataView(bytes.buffer), 0, bytes.length - 4);
    STARTS.add(start);
    FIRST_BYTES[bytes[0]] = 1;
    LIKELY[slotOf(start)] = 1;
  }
}
const [OTAL, BNIS] = ['otal', 'bnis'].map((ending) => Buffer.from(ending).readInt32LE());

/** Whether a row's first value could be the label of totals. It is quick, being asked of every row. */
export function mayBeLabelled({ view, starts, ends, kinds, stride }: Cells, row: number): boolean {
  let index = row * stride;
  for (const last = index + stride - 1; index < last && (kinds[index] === 0 || starts[index] === ends[index]); )
    index++;
  const start = starts[index];
  const end = ends[index];
  if (kinds[index] === 0 || end - start < 3) return false;
  const first = foldAt(view, start, end);
  if (LIKELY[slotOf(first)] === 1 && STARTS.has(first)) return true;
  const last = end - start > 6 ? foldAt(view, end - 4, end) : 0;
  return last === OTAL || last === BNIS;
}

export interface Totals {
  /** A letter for each field, by the first rows: `n` always like a number or date, `t` always filled, else `?`. */
  readonly shapes: string;
  /** How many rows the last one is the sum of, or 0 if it is not. Left out, that is not known. */
  readonly summed?: number;
  readonly totals?: 'skip' | 'load';
}

export interface Verdict {
  /** `fail` makes it a bad row, and `stop` fails the file whatever `rejects` allows. */
  readonly action: 'skip' | 'load' | 'fail' | 'stop';
  readonly text: string;
}

const LOADED: Verdict = {
  action: 'load',
  text: 'loaded, though it may hold totals; `totals: skip` leaves such rows out, and `totals: load` says that they are data',
};
const UNSURE: Verdict = {
  action: 'fail',
  text: 'seems to hold totals; set `totals` to skip to leave such rows out, or to load if they are data',
};
const SKIPPED: Verdict = { action: 'skip', text: 'skipped as totals' };

/** What becomes of a row, if it looks like one of totals. */
export function judgeTotals(texts: readonly string[], closing: boolean, known: Totals): Verdict | undefined {
  const { shapes, totals } = known;
  const summed = closing ? known.summed : 0;
  const slot = texts.findIndex((text) => text !== '');
  if (slot < 0 || texts.length < 2 || texts[slot].length > LONGEST_LABEL) return undefined;
  const others = texts.slice(slot + 1).filter((text) => /[\p{L}\d]/u.test(text));
  const worded = others.some((text) => !amount().test(text));
  const gaps = texts.some((text, index) => text === '' && shapes[index] !== '?');
  if (amount().test(texts[slot])) {
    if (slot === 0 || worded || !gaps || summed === 0) return undefined;
    if (summed === undefined) return LOADED;
    // One and two make three by chance too.
    return totals ? SKIPPED : summed > 2 ? UNSURE : LOADED;
  }
  const label = texts[slot].toLowerCase().replace(/[\s:*]+$/, '');
  const part = PART_WORDS.includes(label);
  const exact = part || WORDS.includes(label);
  const misplaced = shapes[slot] === 'n';
  if (!exact && !COMPOUND.test(label)) {
    const likely = (summed ?? 0) > 2 || (closing && misplaced && gaps && !worded && others.length > 0);
    return likely ? (totals ? SKIPPED : LOADED) : undefined;
  }
  if (worded && !others.some((text) => amount().test(text))) return undefined;
  const shaped = misplaced || (gaps && !worded);
  if (worded && !exact && !shaped && !summed) return undefined;
  if (totals && (shaped || summed || !worded)) return SKIPPED;
  const keyed = /^[a-z][a-z -]*$/.test(texts[slot]);
  const doubtful = !misplaced && (keyed || NAMES.test(texts[slot]));
  // Two rows add up to a third by chance too.
  const proven = !!summed && (shaped || (!keyed && (summed > 2 || !(doubtful || worded))));
  if (doubtful && !proven) return LOADED;
  // Where the sums are others, a lone word may be a firm that lacks a value.
  const refuted = summed === 0 && !/[\s:*]/.test(texts[slot]) && !others.some((text) => text.startsWith('='));
  if (closing && (proven || misplaced || (exact && shaped && !refuted))) {
    return {
      action: 'skip',
      text: `skipped as totals, being labelled ${show(texts[slot])}; \`totals: load\` loads it`,
    };
  }
  return shaped || (!worded && (part || summed === undefined)) ? UNSURE : LOADED;
}

/** A last row may have a label that is not known, or have it after keys that every row has, as in `2031,Total,18`. */
export function judgeUnlabelled(
  cells: Cells,
  row: number,
  { shapes, totals, summed = 0 }: Totals,
): Verdict | undefined {
  if (summed > 2) return totals ? SKIPPED : LOADED;
  const { view, starts, ends, kinds, stride } = cells;
  for (let slot = 1, index = row * stride + 1; slot < stride - 1; slot++, index++) {
    if (kinds[index] === 0 || ends[index] - starts[index] < 4 || !STARTS.has(foldAt(view, starts[index], ends[index])))
      continue;
    const text = cells.text(index);
    const label = text.toLowerCase().replace(/[\s:*]+$/, '');
    if (WORDS.includes(label) && text !== label && !NAMES.test(text) && shapes.includes('n', slot + 1))
      return totals ? SKIPPED : LOADED;
  }
  return undefined;
}

const cells = new Cells();

/** Hands each row with all its fields to `visit`, until that returns false. */
function eachRow(span: Span, dialect: Dialect, width: number, visit: (start: number, count: number) => boolean): void {
  const splitter = new RecordSplitter(span, dialect);
  cells.reset(span.bytes, width);
  for (let more = true; more && splitter.at < span.end; ) {
    const { at } = splitter;
    const count = splitter.record(cells, 0);
    if (count === UNFINISHED) return;
    if (count <= 0 || splitter.filled === 0) continue;
    for (let slot = count; slot < width; slot++) cells.ends[slot] = cells.starts[slot];
    more = visit(at, count);
  }
}

/** What the rows of a span show that tells totals from data. `closing` is where the file's last row starts, or -1. */
export function surveyTotals(body: Span, dialect: Dialect, width: number, closing: number): Totals {
  const { bytes } = body;
  const isDigit = (at: number): boolean => bytes[at] >= 0x30 && bytes[at] <= 0x39;
  const isWord = (slot: number): boolean => cells.ends[slot] > cells.starts[slot] && !isDigit(cells.ends[slot] - 1);
  const shapes: string[] = Array(width).fill('n');
  let rows = 0;
  let excused = false;
  eachRow(body, dialect, width, (start) => {
    if (start === closing) return false;
    if (mayBeLabelled(cells, 0)) return true;
    // One row of nothing but words may be a second header.
    if (rows > 0 && !excused && shapes.every((_, slot) => isWord(slot))) {
      excused = true;
      return true;
    }
    for (let slot = 0; slot < width; slot++) {
      const [from, to] = [cells.starts[slot], cells.ends[slot]];
      if (from === to) shapes[slot] = '?';
      else if (shapes[slot] === 'n' && !(isDigit(to - 1) && isDigit(bytes[from] === 0x2d ? from + 1 : from)))
        shapes[slot] = 't';
    }
    return ++rows < SHAPE_ROWS;
  });
  let summed: number | undefined;
  if (closing >= body.start) {
    let last: string[] = [];
    let short = false;
    let hinted = false;
    eachRow({ ...body, start: closing }, dialect, width, (_, count) => {
      short = count < width && mayBeLabelled(cells, 0);
      hinted = mayBeLabelled(cells, 0) || cells.starts[0] === cells.ends[0];
      if (hinted || (shapes[0] === 't' && shapes.includes('n'))) last = shapes.map((_, slot) => cells.text(slot));
      return false;
    });
    summed = last.length > 0 ? countSummed(body, dialect, closing, last, hinted) : 0;
    // The amounts of a row that lacks fields need not be under their columns.
    if (short) summed ||= undefined;
  }
  return { shapes: rows > 0 ? shapes.join('') : '?'.repeat(width), summed };
}

/** Doubles do here, as the sums are only evidence. */
function amountOf(text: string, mark: number): number {
  const digits = mark === DOT ? text.replace(/[^\d.-]/g, '') : text.replace(/[^\d,-]/g, '').replace(',', '.');
  return Number(digits) || 0;
}

/**
 * The number of rows above `closing`, if one of its amounts is their sum with either decimal mark. Where nothing
 * has `hinted` at totals, a sum is given up once it passes its amount, which in most files is after a few rows.
 */
function countSummed(body: Span, dialect: Dialect, closing: number, last: readonly string[], hinted: boolean): number {
  let sums = last.flatMap((text, slot) =>
    amount().test(text) ? [DOT, COMMA].map((mark) => ({ slot, mark, total: amountOf(text, mark), sum: 0 })) : [],
  );
  let rows = 0;
  eachRow(body, dialect, last.length, (start) => {
    if (start >= closing || sums.length === 0) return false;
    for (const each of sums) each.sum += amountOf(cells.text(each.slot), each.mark);
    if (!hinted) sums = sums.filter(({ sum, total }) => Math.abs(sum) < Math.abs(total) + 0.006);
    rows++;
    return true;
  });
  // A report rounds its rows and its totals apart. With no label, only the very sum is a sign.
  const slack = hinted && last.some((text) => /^[a-z]{3}/i.test(text)) ? 0.002 : 1e-11;
  return sums.some(({ total, sum }) => total !== 0 && Math.abs(total - sum) < 0.006 + Math.abs(total) * slack)
    ? rows
    : 0;
}
