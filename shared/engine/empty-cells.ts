import { ColumnBuilder } from '../buffer/builder.ts';
import { DAYS_AT, isNull } from '../buffer/column.ts';
import { toDays } from '../buffer/text/calendar.ts';
import { type Cells, NULL, QUOTED_EMPTY } from '../buffer/text/cells.ts';

/** The first day of SQL Server's `datetime`, which SSIS gives an empty cell. */
const ZERO_DAY = toDays(1753, 1, 1);
const ZERO_DIGIT = Uint8Array.of(0x30);

/** Makes each `""` a NULL. */
export function unquoteEmpty({ kinds, rows, stride }: Cells): void {
  for (let index = 0; index < rows * stride; index++) if (kinds[index] === QUOTED_EMPTY) kinds[index] = NULL;
}

/** Gives the NULLs among a column's last rows the zero of its type. `json` has none. */
export function fillZeroes(column: ColumnBuilder, from: number, to: number): void {
  const { type, width, data, view } = column;
  if (!column.hasNulls || type.kind === 'json') return;
  if (type.kind === 'number') {
    const old = new ColumnBuilder(type);
    old.copy(0, column, from, to);
    for (let row = 0; row < to - from; row++)
      column.setBytes(
        from + row,
        isNull(old, row) ? ZERO_DIGIT : old.data.subarray(old.offsets[row], old.offsets[row + 1]),
      );
  }
  const dayAt = type.kind === 'date' ? 0 : type.kind.startsWith('timestamp') ? DAYS_AT : undefined;
  for (let row = from; width > 0 && row < to; row++) {
    if (!isNull(column, row)) continue;
    data.fill(0, row * width, (row + 1) * width);
    if (dayAt !== undefined) view.setInt32(row * width + dayAt, ZERO_DAY, true);
  }
  column.open(from, to);
}
