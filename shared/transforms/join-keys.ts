import { ColumnBuilder } from '../buffer/builder.ts';
import type { Column } from '../buffer/column.ts';
import { convert } from '../buffer/convert.ts';
import { cast } from '../buffer/text/cast.ts';
import { printOne } from '../buffer/text/print.ts';
import { type ColumnType, commonType, sameType, TEXT, typeName } from '../buffer/types.ts';
import { RunError, show } from '../errors.ts';
import { nullColumn } from './holding.ts';
import type { FlowField } from './step.ts';

/** The key column of a full join, which takes values from both sides. They can be compared. */
export function commonField(ours: FlowField, theirs: FlowField): FlowField {
  const { name } = ours;
  if (ours.empty || theirs.empty) return theirs.empty ? ours : { ...theirs, name };
  // Only JSON with text, and a float with an exact number, have no type in common.
  const type =
    commonType(ours.type, theirs.type) ?? (/^(text|json)$/.test(ours.type.kind) ? TEXT : { kind: 'float64' });
  if (ours.maxLength === undefined || theirs.maxLength === undefined) return { name, type };
  return { name, type, maxLength: Math.max(ours.maxLength, theirs.maxLength) };
}

/** A key column in the type that `commonField` chose. */
export function widenedKey(column: Column, from: FlowField, to: ColumnType, rows: number): Column {
  if (sameType(from.type, to)) return column;
  if (from.empty) return nullColumn(to, rows);
  const refuse = (row: number): never => {
    throw new RunError(
      `the key ${show(from.name)} of a full join has the value ${show(printOne(column, from.type, row) ?? '')}, ` +
        `which ${typeName(to)} cannot hold; \`convert\` the keys of both sides to one type`,
    );
  };
  if (from.type.kind !== 'float32') return convert(column, from.type, to, rows, {}, refuse);
  // It must keep the digits by which it matches.
  const wider = new ColumnBuilder(to, rows);
  cast(column, from.type, rows, wider, 0, {}, refuse);
  return wider;
}
