import { literal } from '../../pipeline/write.ts';
import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import type { Column, Keys } from '../model.ts';
import { claim } from '../names.ts';

/** A column of a component, with that of the file or table which it is mapped to. */
export interface Mapped extends Column {
  readonly external: Element;
  /** Its name in the file or table. */
  readonly outer: string;
}

/** A column in an expression. */
export function refer(name: string): string {
  if (/^[a-z_]\w*$/i.test(name) && !/^(true|false|null|dt_\w+)$/i.test(name)) return name;
  if (!/[[\]]/.test(name)) return `[${name}]`;
  throw new Unconvertible('Column name', `an expression cannot name the column ${name}. Rename it.`);
}

export const inputColumns = (input?: Element): Element[] => input?.all('inputColumns/inputColumn') ?? [];
export const outputColumns = (output?: Element): Element[] => output?.all('outputColumns/outputColumn') ?? [];
export const lineageOf = (column: Element): string => column.get('lineageId') ?? column.get('refId') ?? '';

export function externalsOf(end: Element): Element[] {
  return end.all('externalMetadataColumns/externalMetadataColumn');
}

/** The column of a file or table, or the parameter, to which a column of an input or an output is mapped. */
export function externalOf(end: Element, column: Element): Element | undefined {
  const id = column.get('externalMetadataColumnId');
  return id === undefined ? undefined : externalsOf(end).find((each) => (each.get('refId') ?? each.get('id')) === id);
}

/** The columns of a source's output. SSIS tells names apart by their case, so here some get a number. */
export function outputColumnsOf(output: Element): Mapped[] {
  const names: string[] = [];
  return outputColumns(output).map((declared) => {
    const external = externalOf(output, declared) ?? declared;
    return {
      lineage: lineageOf(declared),
      name: claimColumn(declared.get('name') ?? '', names),
      declared,
      external,
      outer: external.get('name') ?? '',
    };
  });
}

/** A column's name that is not among those `taken`, which it then joins. */
export function claimColumn(wanted: string, taken: string[]): string {
  return claim(wanted.trim() || 'column', taken, '_');
}

/** A step that takes a map of columns, unless it would have none. */
export function stepOf(key: string, entries: readonly (readonly [string, string])[], more: Keys = {}): Keys[] {
  return entries.length > 0
    ? [{ [key]: new Map(entries.map(([name, value]) => [name, literal(value)])), ...more }]
    : [];
}

/** Gives columns the component's names. */
export function renaming(columns: readonly Mapped[]): Keys[] {
  const pairs = columns.map(({ name, outer }) => [outer, name] as const).filter(([outer, name]) => outer !== name);
  return stepOf('rename', pairs);
}

export type Disposition = 'fail' | 'ignore' | 'redirect';

export function dispositionOf(element: Element, of: 'error' | 'truncation'): Disposition {
  const written = element.get(`${of}RowDisposition`);
  return written === 'IgnoreFailure' ? 'ignore' : written === 'RedirectRow' ? 'redirect' : 'fail';
}
