import { isDeepStrictEqual } from 'node:util';
import { nameKey } from '../../buffer/types.ts';
import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import type { Column, Keys } from '../model.ts';
import { externalOf, inputColumns, type Mapped, refer, stepOf } from './columns.ts';

/** The columns that a destination writes. */
export function mappedOf(component: Component, columns: readonly Column[]): Mapped[] {
  const [input] = component.inputs;
  const mapped = inputColumns(input).flatMap((each) => {
    const external = externalOf(input, each);
    if (!external) return [];
    const column = columns.find(({ lineage }) => lineage === each.get('lineageId'));
    if (column) return [{ ...column, external, outer: external.get('name') ?? '' }];
    throw new Unconvertible(
      'Column mapping',
      `no column of its input goes to ${external.get('name')}. Mend the mapping, and import again.`,
    );
  });
  if (mapped.length === 0) throw new Unconvertible('Column mapping', 'it maps no column. Name those to write.');
  return mapped;
}

/** What changes a value on its way out: an expression over `value`, or undefined if nothing does. */
export type Change = (value: () => string, from: Element, to: Element) => string | undefined;

/** Picks, names and changes the columns. A file has them in the given `order`, with NULL in those that are not mapped. */
export function mappingSteps(
  component: Component,
  columns: readonly Column[],
  mapped: readonly Mapped[],
  change: Change,
  order?: readonly string[],
): Keys[] {
  const firstOf = ({ lineage }: Mapped): Mapped => mapped.find((each) => each.lineage === lineage) as Mapped;
  const firsts = mapped.filter((column) => firstOf(column) === column);
  if (order) firsts.sort((a, b) => order.indexOf(a.outer) - order.indexOf(b.outer));
  const kept = firsts.map(({ name }) => name);
  // A loop's source may add a column for the file's name.
  const picks = order !== undefined || kept.length < columns.length || component.setting.scope.loop !== undefined;
  const renamed = firsts.filter(({ name, outer }) => (order ? name !== outer : nameKey(name) !== nameKey(outer)));
  const renames = renamed.map(({ name, outer }) => [name, outer] as const);
  const derived = mapped.flatMap((column): [string, string][] => {
    const value = (): string => refer(firstOf(column).outer);
    const changed = change(value, column.declared, column.external);
    return changed !== undefined || firstOf(column) !== column ? [[column.outer, changed ?? value()]] : [];
  });
  const empty = order?.filter((name) => !mapped.some(({ outer }) => outer === name)) ?? [];
  const made = [...firsts, ...mapped.filter((each) => !firsts.includes(each))].map(({ outer }) => outer);
  const sorts = order && !isDeepStrictEqual([...made, ...empty], order);
  return [
    ...(picks ? [{ select: kept.map(literal) }] : []),
    ...stepOf('rename', renames),
    ...stepOf('derive', [...derived, ...empty.map((name) => [name, 'NULL(DT_WSTR,1)'] as const)]),
    ...(sorts ? [{ select: order.map(literal) }] : []),
  ];
}
