import { nameKey } from '../../buffer/types.ts';
import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import type { Column, Keys } from '../model.ts';
import { wordOf } from './managers.ts';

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

export function externalsOf(end: Element): Element[] {
  return end.all('externalMetadataColumns/externalMetadataColumn');
}

export function externalOf(end: Element, column: Element): Element | undefined {
  const id = column.get('externalMetadataColumnId');
  return id === undefined ? undefined : externalsOf(end).find((each) => (each.get('refId') ?? each.get('id')) === id);
}

/** The columns of a source's output. SSIS tells names apart by their case, so here some get a number. */
export function outputColumnsOf(output: Element): Mapped[] {
  const names = new Names();
  return output.all('outputColumns/outputColumn').map((declared) => {
    const external = externalOf(output, declared) ?? declared;
    return {
      lineage: declared.get('lineageId') ?? declared.get('refId') ?? '',
      name: names.add(declared.get('name') ?? ''),
      declared,
      external,
      outer: external.get('name') ?? '',
    };
  });
}

/** Names of which no two are the same to a pipeline. */
export class Names {
  readonly #taken = new Set<string>();

  add(wanted: string): string {
    const stem = wanted.trim() || 'column';
    let name = stem;
    for (let number = 2; this.#taken.has(nameKey(name)); number++) name = `${stem}_${number}`;
    this.#taken.add(nameKey(name));
    return name;
  }
}

/** A step that takes a map of columns, unless it would have none. */
export function stepOf(key: string, entries: readonly (readonly [string, string])[], more: Keys = {}): Keys[] {
  return entries.length > 0
    ? [{ [key]: new Map(entries.map(([name, value]) => [name, literal(value)])), ...more }]
    : [];
}

/** Gives columns the component's names. */
export function renaming(columns: readonly Mapped[]): Keys[] {
  return stepOf(
    'rename',
    columns.filter(({ name, outer }) => name !== outer).map(({ name, outer }) => [outer, name]),
  );
}

export type Disposition = 'fail' | 'ignore' | 'redirect';

export function dispositionOf(element: Element, of: 'error' | 'truncation'): Disposition {
  const written = element.get(`${of}RowDisposition`);
  return written === 'IgnoreFailure' ? 'ignore' : written === 'RedirectRow' ? 'redirect' : 'fail';
}

/** The file for the rows that a source or a destination redirected. */
export function rejectsOf({ setting, name }: Component): string {
  const word = `${wordOf({ ...setting, managers: [] }, name)}_rejects`;
  return setting.scope.given(word, `a .jsonl file for the error output of ${name}`);
}
