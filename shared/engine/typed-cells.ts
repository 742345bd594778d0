import { ColumnBuilder } from '../buffer/builder.ts';
import { DAYS_AT, isNull } from '../buffer/column.ts';
import { convert } from '../buffer/convert.ts';
import type { Refuse } from '../buffer/fit.ts';
import { isNear } from '../buffer/text/calendar.ts';
import { type Cells, NULL } from '../buffer/text/cells.ts';
import { ColumnReader, Misfit } from '../buffer/text/column-reader.ts';
import { emptyProfile } from '../buffer/text/profile.ts';
import { FAR } from '../buffer/text/traits.ts';
import { type ColumnType, sameType, typeName } from '../buffer/types.ts';
import { hasNanos, joinTypes } from './profiles.ts';
import type { ReadColumn, Schema } from './tree.ts';

/** Throws if a slot's type, or its lack of one, could change what the column is. */
export function watchType({ told, wanted }: ReadColumn, cells: Cells, slot: number): void {
  const type = cells.types?.[slot];
  if (type) {
    if (told ? !sameType(joinTypes(told, type), told) : !wanted) throw new Misfit();
  } else if (told && told.kind !== 'text') {
    for (let row = 0; row < cells.rows; row++) if (cells.kinds[row * cells.stride + slot] !== NULL) throw new Misfit();
  }
}

/** Reads cells as the type that their file tells, whatever the options for text say, and then converts them exactly. */
export class TypedReader {
  readonly #schema: Schema;
  readonly #column: ReadColumn;
  readonly #own = new Map<string, { reader: ColumnReader; values: ColumnBuilder }>();

  constructor(schema: Schema, column: ReadColumn) {
    this.#schema = schema;
    this.#column = column;
  }

  read(cells: Cells, slot: number, type: ColumnType, builder: ColumnBuilder, at: number, refuse: Refuse): void {
    const { field, wanted = field.type, told, profile } = this.#column;
    const { rules, settled } = this.#schema;
    const name = typeName(type);
    const own = this.#own.get(name) ?? {
      reader: new ColumnReader(emptyProfile(), { decimalMark: '.' }, type, true),
      values: new ColumnBuilder(type),
    };
    this.#own.set(name, own);
    const isDirect = name === typeName(wanted) && name === typeName(field.type);
    const [values, from] = isDirect ? [builder, at] : [own.values, 0];
    if (type.kind.startsWith('float')) readFloats(cells, slot, values, from);
    else own.reader.read(cells, slot, values, from, refuse);
    if (!settled && told && hasNanos(type) && !(profile.traits & FAR)) {
      for (let row = from; row < from + cells.rows; row++)
        if (!isNull(values, row) && !isNear(values.view.getInt32(row * 16 + DAYS_AT, true))) throw new Misfit();
    }
    if (isDirect) return;
    const read = convert(values, type, wanted, cells.rows, rules, refuse);
    builder.copy(at, convert(read, wanted, field.type, cells.rows, rules, refuse), 0, cells.rows);
  }
}

/** They were printed from floats of this width, so none needs checking. */
function readFloats(cells: Cells, slot: number, column: ColumnBuilder, at: number): void {
  const { bytes, starts, ends, kinds, stride, rows } = cells;
  column.open(at, at + rows);
  for (let row = at, index = slot; row < at + rows; row++, index += stride) {
    const value = Number(bytes.toString('latin1', starts[index], ends[index]));
    if (kinds[index] === NULL) column.setNull(row);
    else if (column.width === 4) column.view.setFloat32(row * 4, value, true);
    else column.view.setFloat64(row * 8, value, true);
  }
}
