import type { ColumnBuilder } from '../builder.ts';
import { DAYS_AT, NANOS_A_DAY, OFFSET_AT } from '../column.ts';
import { FIRST_DAY, LAST_DAY } from './calendar.ts';
import type { Moment } from './moment.ts';
import * as seen from './traits.ts';
import type { Zone } from './zone.ts';

const EXAMPLES: Readonly<Record<string, string>> = {
  date: '2031-12-31',
  time: '23:59:59',
  timestamp: '2031-12-31 23:59:59',
  timestamptz: '2031-12-31 23:59:59+01:00',
};

/** Stores the moment just scanned, whose traits these are. Returns why not, if the column cannot hold it. */
export function storeMoment(
  moment: Moment,
  traits: number,
  order: 'dmy' | 'mdy' | undefined,
  zone: Zone | undefined,
  column: ColumnBuilder,
  row: number,
): string | undefined {
  const { view } = column;
  const { kind } = column.type;
  if ((traits & (kind === 'time' ? seen.TIME : seen.DATE)) === 0) {
    return `is not a valid ${kind}; write it like ${EXAMPLES[kind]}, or set \`dateFormat\``;
  }
  if (kind === 'time') {
    view.setFloat64(row * 8, moment.nanos, true);
    return undefined;
  }
  if (
    order === undefined ? traits & seen.EITHER_ORDER : traits & (order === 'dmy' ? seen.MONTH_FIRST : seen.DAY_FIRST)
  ) {
    if (order === undefined) return 'has two readings, day first and month first; set `dateOrder` to dmy or mdy';
    const [first, other] = order === 'dmy' ? ['day', 'mdy'] : ['month', 'dmy'];
    return `is not a date with the ${first} first, as \`dateOrder\` or an earlier delivery has it; mend it, or set \`dateOrder\` to ${other}`;
  }
  let days = order === 'mdy' ? moment.monthFirstDays : moment.days;
  let { nanos, offset } = moment;
  if (kind === 'date') {
    if (nanos !== 0 || offset !== 0) return 'has a time or an offset, which a date column would lose';
    view.setInt32(row * 4, days, true);
    return undefined;
  }
  if ((kind === 'timestamptz') !== ((traits & seen.OFFSET) !== 0)) {
    if (!zone) {
      return kind === 'timestamptz'
        ? 'has no offset, so its instant is unknown; set `timeZone` to the zone that it is in, such as UTC'
        : "has an offset, which a timestamp column would lose; set `timeZone` to the column's zone, such as UTC";
    }
    const local = days * 86_400 + Math.floor(nanos / 1e9);
    if (kind === 'timestamptz') {
      const found = zone.offsetOfLocal(local);
      if (found === undefined) return 'is skipped or shown twice by the clocks of `timeZone`; give it an offset';
      offset = found;
    } else {
      nanos += (zone.offsetAt(local - offset) - offset) * 1e9;
      const carry = Math.floor(nanos / NANOS_A_DAY);
      nanos -= carry * NANOS_A_DAY;
      days += carry;
      offset = 0;
      if (days < FIRST_DAY || days > LAST_DAY) return 'falls outside the years 1 to 9999 in `timeZone`';
    }
  }
  view.setFloat64(row * 16, nanos, true);
  view.setInt32(row * 16 + DAYS_AT, days, true);
  view.setInt32(row * 16 + OFFSET_AT, offset, true);
  return undefined;
}
