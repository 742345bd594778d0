import { pointAt, utf8Length } from './code-page.ts';
import { bufferOf, isNull } from './column.ts';
import type { Checked } from './fit.ts';
import { Repertoire } from './repertoire.ts';

/** The most that a workbook's cell holds, in UTF-16 units. */
export const LONGEST_CELL = 32_767;

export function checkEncoding({ column, from, to, refuse }: Checked, encoding: string): void {
  const { data, offsets } = column;
  const repertoire = Repertoire.of(encoding);
  for (let row = from; row < to; row++) {
    for (let at = offsets[row], length = 1; at < offsets[row + 1]; at += length) {
      length = data[at] < 0x80 ? 1 : utf8Length(data[at]);
      const point = length === 1 ? data[at] : pointAt(data, at, length);
      if (repertoire.has(point)) continue;
      refuse(row, repertoire.complaint(point));
      break;
    }
  }
}

export function checkCell({ column, from, to, refuse }: Checked): void {
  const { data, offsets, type } = column;
  for (let row = from; row < to; row++) {
    let length = offsets[row + 1] - offsets[row];
    if (type.kind === 'bytes') length = 2 * length + 2;
    else if (length > LONGEST_CELL) length = bufferOf(data).toString('utf8', offsets[row], offsets[row + 1]).length;
    if (length > LONGEST_CELL)
      refuse(row, `has ${length} characters, and a cell of a workbook holds ${LONGEST_CELL}; write another format`);
  }
}

export function checkFractions({ column, from, to, refuse }: Checked, unit: number): void {
  for (let row = from; row < to; row++) {
    if (column.view.getFloat64(row * column.width, true) % unit !== 0 && !isNull(column, row))
      refuse(row, "has a finer fraction of a second than the target's earlier parts hold; write to another folder");
  }
}
