import { DAYS_AT, isNull } from './column.ts';
import type { Checked } from './fit.ts';
import { toDays } from './text/calendar.ts';
import { Digits, DOT } from './text/digits.ts';

let number: Digits | undefined;

/** See `Field.base100`. */
export function checkBase100({ column, from, to, refuse }: Checked): void {
  const { data, offsets } = column;
  number ??= new Digits();
  for (let row = from; row < to; row++) {
    if (number.scan(data, offsets[row], offsets[row + 1], DOT) === 0 || number.count === 0) continue;
    const { count, scale, digits } = number;
    let zeros = 0;
    while (digits[count - 1 - zeros] === 0) zeros++;
    // The powers of ten of its first and last digits.
    const [first, last] = [count - scale - 1, zeros - scale];
    if (first > 125 || first < -130) refuse(row, 'is outside the range of the target column, 1e-130 to 1e126');
    else if ((first >> 1) - (last >> 1) >= 20) refuse(row, 'has more digits than the 39 or 40 of the target column');
  }
}

/** See `Field.skips1582`. */
export function check1582({ column, from, to, refuse }: Checked): void {
  const { view, width } = column;
  const first = toDays(1582, 10, 5);
  for (let row = from; row < to; row++) {
    const days = view.getInt32(width === 4 ? row * 4 : row * 16 + DAYS_AT, true);
    if (days >= first && days < first + 10 && !isNull(column, row))
      refuse(row, "is one of the ten days of October 1582 that the target's calendar lacks");
  }
}
