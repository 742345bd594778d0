import { DAYS_AT, type Field, isNull, NANOS_A_DAY } from './column.ts';
import type { Checked } from './fit.ts';
import { LAST_DAY } from './text/calendar.ts';

/** A time of day in 300ths of a second. */
export function to300ths(nanos: number): number {
  return Math.floor((nanos * 3 + 5e6) / 1e7);
}

/** Rounds times to a field's `steps`, and counts those that change. A 300th is held as the millisecond that shows it. */
export function roundToSteps({ column, from, to, refuse }: Checked, { steps }: Field, unit: number): number {
  const { view, width } = column;
  let rounded = 0;
  for (let row = from; row < to; row++) {
    if (isNull(column, row)) continue;
    const at = row * width;
    const nanos = view.getFloat64(at, true);
    if (nanos >= NANOS_A_DAY) {
      refuse(row, 'is past 23:59:59, the last second that the target column holds');
      continue;
    }
    const ticks = steps === '300ths' ? to300ths(nanos) : 0;
    let value = steps === '300ths' ? Math.round((ticks * 10) / 3) * 1e6 : Math.floor(nanos / unit + 0.5) * unit;
    if (steps === 'minutes' && value % 60e9 !== 0)
      refuse(row, 'has seconds, and the target column holds whole minutes');
    if (value === nanos) continue;
    // .0033333 is the step that is shown as .003, written out further.
    if (steps !== '300ths' || Math.abs(nanos * 3 - ticks * 1e7) >= 3000) rounded++;
    if (value === NANOS_A_DAY) {
      const days = width === 8 ? LAST_DAY : view.getInt32(at + DAYS_AT, true);
      value = days < LAST_DAY ? 0 : NANOS_A_DAY - (steps === '300ths' ? 3e6 : unit);
      if (days < LAST_DAY) view.setInt32(at + DAYS_AT, days + 1, true);
    }
    view.setFloat64(at, value, true);
  }
  return rounded;
}
