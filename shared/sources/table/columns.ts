import type { Field } from '../../buffer/column.ts';
import { type ColumnType, nameKey } from '../../buffer/types.ts';
import type { SourceColumn } from '../../databases/source.ts';
import { ConfigError, show } from '../../errors.ts';
import type { SourceOptions } from '../../pipeline/settings.ts';

/** The place of the column that an option names. */
export function placeOf(columns: readonly SourceColumn[], name: string, what: string): number {
  const exact = columns.findIndex(({ field }) => field.name === name);
  const place = exact >= 0 ? exact : columns.findIndex(({ field }) => nameKey(field.name) === nameKey(name));
  if (place >= 0) return place;
  const names = columns.slice(0, 12).map(({ field }) => show(field.name));
  throw new ConfigError(`${what} ${show(name)} is not a column of the source, which has ${names.join(', ')}`);
}

export function sortablePlaceOf(columns: readonly SourceColumn[], name: string, what: string): number {
  const place = placeOf(columns, name, what);
  if (!columns[place].sortable)
    throw new ConfigError(`${what} ${show(name)} is of type ${columns[place].typeName}, which has no order`);
  return place;
}

/** The type that the user wants in place of the catalogue's: by the column's name, or else by its type's. */
function overrideOf({ columns, database }: SourceOptions, { field, typeName }: SourceColumn): ColumnType | undefined {
  const closed = (name: string): string => nameKey(name).replace(' without time zone', '').replaceAll(' ', '');
  const byType = (wanted: string): ColumnType | undefined =>
    database?.types.find(({ name }) => closed(name) === closed(wanted))?.type;
  const declared = columns.find(({ name }) => nameKey(name) === nameKey(field.name))?.type;
  // A bare `number` or `numeric` is a type of its own, and does not stand for those that have a size.
  return (
    declared ??
    byType(typeName) ??
    (/^(number|numeric)/.test(typeName) ? undefined : byType(typeName.replace(/\(.*?\)/g, '')))
  );
}

/** The column that a missing table gets. */
export function columnDefinition(source: SourceOptions, column: SourceColumn): { field: Field; native?: string } {
  const { field, native } = column;
  const type = overrideOf(source, column);
  return type ? { field: { name: field.name, type, required: field.required } } : { field, native };
}
