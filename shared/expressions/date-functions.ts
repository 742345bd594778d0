import { NANOS_A_DAY } from '../buffer/column.ts';
import { fromDays, isDate, toDays } from '../buffer/text/calendar.ts';
import { show } from '../errors.ts';
import { OUT_OF_YEARS, setMoment, toMoment } from './cast-moment.ts';
import { Mistake } from './mistake.ts';
import { byRow, byValue, constant, type Node, type Operand } from './node.ts';
import { INT, moment, precisionOf } from './types.ts';

interface Part {
  readonly names: readonly string[];
  /** Its length in one of these. */
  readonly months?: number;
  readonly days?: number;
  readonly nanos?: number;
  of(days: number, nanos: number): number;
}

const yearOf = (days: number): number => Math.floor(fromDays(days) / 10_000);
const monthOf = (days: number): number => Math.floor(fromDays(days) / 100) % 100;
const newYear = (days: number): number => toDays(yearOf(days), 1, 1);
/** Weeks start on Sunday, and 1970 started on a Thursday. */
const weeks = (days: number): number => Math.floor((days + 4) / 7);

function clockPart(names: readonly string[], nanos: number, count: number): Part {
  return { names, nanos, of: (_, time) => Math.floor(time / nanos) % count };
}

const PARTS: readonly Part[] = [
  { names: ['year', 'yy', 'yyyy'], months: 12, of: yearOf },
  { names: ['quarter', 'qq', 'q'], months: 3, of: (days) => Math.ceil(monthOf(days) / 3) },
  { names: ['month', 'mm', 'm'], months: 1, of: monthOf },
  { names: ['dayofyear', 'dy', 'y'], days: 1, of: (days) => days - newYear(days) + 1 },
  { names: ['day', 'dd', 'd'], days: 1, of: (days) => fromDays(days) % 100 },
  { names: ['week', 'wk', 'ww'], days: 7, of: (days) => weeks(days) - weeks(newYear(days)) + 1 },
  { names: ['weekday', 'dw', 'w'], days: 1, of: (days) => days + 5 - 7 * weeks(days) },
  clockPart(['hour', 'hh'], 3600e9, 24),
  clockPart(['minute', 'mi', 'n'], 60e9, 60),
  clockPart(['second', 'ss', 's'], 1e9, 60),
  clockPart(['millisecond', 'ms'], 1e6, 1000),
];
const NO_PART = `is no part of a date; use one of ${PARTS.map(({ names }) => names[0]).join(', ')}`;
const NO_DATE = 'a time has no such part; use hour, minute, second or millisecond';

function placeOf(name: string): number {
  return PARTS.findIndex(({ names }) => names.includes(name.toLowerCase()));
}

export function namedPart(name: string): Node {
  return constant(INT, (out) => out.numbers.fill(placeOf(name)));
}

/** The place in `PARTS` of the part that a text names, for use on these dates or times. */
export function partOf(name: Operand, ...users: Node[]): Node {
  const timeOnly = users.some(({ type }) => type.family === 'time');
  const check = (place: number): string | undefined =>
    place < 0 ? NO_PART : timeOnly && !PARTS[place].nanos ? NO_DATE : undefined;
  const text = name.constant?.nulls[0] === 0 ? name.constant.text(0) : undefined;
  const reason = text === undefined ? undefined : check(placeOf(text));
  if (reason) throw new Mistake(name.at, placeOf(text ?? '') < 0 ? `${show(text ?? '')} ${reason}` : reason);
  return byValue(INT, [name], (row, out, x) => {
    out.numbers[row] = placeOf(x.text(row));
    return check(out.numbers[row]);
  });
}

export function datePart(part: Node, date: Node): Node {
  return byRow(INT, [part, date], (row, out, { numbers }, x) => {
    out.numbers[row] = PARTS[numbers[row]].of(x.days[row], x.numbers[row]);
  });
}

export function dateAdd(part: Node, count: Node, date: Node): Node {
  const { kind } = date.type.column;
  const digits = Math.max(3, precisionOf(date.type));
  const type = moment(kind === 'timestamptz' || kind === 'time' ? kind : 'timestamp', digits);
  return byRow(type, [part, count, date], (row, out, parts, { numbers }, x) => {
    const { months, days = 1, nanos } = PARTS[parts.numbers[row]];
    const amount = numbers[row];
    if (!Number.isSafeInteger(amount)) return OUT_OF_YEARS;
    if (nanos) {
      const inDay = NANOS_A_DAY / nanos;
      const whole = kind === 'time' ? 0 : Math.trunc(amount / inDay);
      const reason = setMoment(out, row, x.days[row] + whole, x.numbers[row] + (amount % inDay) * nanos, x.zones[row]);
      if (kind === 'time') out.days[row] = 0;
      return reason;
    }
    const day = months ? addMonths(x.days[row], amount * months) : x.days[row] + amount * days;
    return setMoment(out, row, day, x.numbers[row], x.zones[row]);
  });
}

function monthsOf(days: number): number {
  return 12 * yearOf(days) + monthOf(days) - 1;
}

/** A day that the new month lacks becomes its last. NaN beyond the calendar. */
function addMonths(days: number, count: number): number {
  const months = monthsOf(days) + count;
  const year = Math.floor(months / 12);
  if (year < 1 || year > 9999) return Number.NaN;
  const month = (months % 12) + 1;
  let day = fromDays(days) % 100;
  while (!isDate(year, month, day)) day--;
  return toDays(year, month, day);
}

/** Counts the boundaries between two moments, in UTC where they have offsets. */
export function dateDiff(part: Node, ...ends: Node[]): Node {
  const inUtc = ends.map((end) =>
    end.type.column.kind === 'timestamptz' ? toMoment(end, moment('timestamp', 9)) : end,
  );
  return byRow(INT, [part, ...inUtc], (row, out, parts, a, b) => {
    const { months, days, nanos } = PARTS[parts.numbers[row]];
    const from = a.days[row];
    const to = b.days[row];
    let count = days === 7 ? weeks(to) - weeks(from) : to - from;
    if (months) count = Math.floor(monthsOf(to) / months) - Math.floor(monthsOf(from) / months);
    if (nanos)
      count = count * (NANOS_A_DAY / nanos) + Math.floor(b.numbers[row] / nanos) - Math.floor(a.numbers[row] / nanos);
    out.numbers[row] = count;
    return count === (count | 0) ? undefined : 'the result of DATEDIFF is out of range for int32; count a longer part';
  });
}
