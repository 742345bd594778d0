import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import { inputColumns, lineageOf, outputColumns } from '../ends/columns.ts';
import { isText } from '../ends/types.ts';
import { Unconvertible } from '../findings.ts';
import type { Column, Keys } from '../model.ts';
import { unique } from '../names.ts';
import { declaredColumn, reshape } from './columns.ts';
import { referenceOf, settingOf } from './graph.ts';
import { columnOf, listOf, namesOf, type Transform } from './lines.ts';

export interface SortKey {
  readonly column: Column;
  /** From 1, and negative for a descending key. It is 0 for a column that is no key. */
  readonly position: number;
  /** How texts are compared. */
  readonly flags: number;
}

const IGNORE_CASE = 1;

/** A column's part in the order of its rows, as the input column `cached` or else its declaration has it. */
export function sortKeyOf(column: Column, cached?: Element): SortKey {
  return {
    column,
    position: Number(cached?.get('cachedSortKeyPosition') ?? column.declared.get('sortKeyPosition') ?? 0),
    flags: Number(cached?.get('cachedComparisonFlags') ?? column.declared.get('comparisonFlags') ?? 0),
  };
}

export function inKeyOrder(all: readonly SortKey[]): SortKey[] {
  return all.filter(({ position }) => position !== 0).sort((a, b) => Math.abs(a.position) - Math.abs(b.position));
}

/** A loop's files are read as one input here, so a step that compares rows would mix them. */
export function refuseInLoop({ setting }: Component): void {
  if (setting.scope.loop)
    throw new Unconvertible(
      'Whole-input step in a loop',
      'SSIS ran it for each file, and here all files are one input. Give the source a fileColumn, and write the step with that among its keys.',
    );
}

export function sortStep(component: Component, all: readonly SortKey[], distinct: boolean): Keys[] {
  const keys = inKeyOrder(all);
  if (keys.length === 0) return [];
  const flags = keys.filter(({ column }) => isText(column.declared)).map((key) => key.flags);
  const ignoreCase = flags.length > 0 && flags.every((each) => each === IGNORE_CASE);
  if (distinct) refuseInLoop(component);
  if (distinct && !ignoreCase && flags.some((each) => each !== 0))
    throw new Unconvertible(
      'Comparison flags',
      'a sort can ignore only case, and only in all its keys. Derive keys that compare as you need, and sort by those.',
    );
  if (flags.length > 0) component.note('Text order', 'texts are sorted by code point, and not by the locale.');
  const by = listOf(
    keys.map(({ column: { name }, position }) =>
      position < 0 ? `${name} desc` : /\s(asc|desc)$/i.test(name) ? `${name} asc` : name,
    ),
  );
  const options = { by, distinct: distinct || undefined, ignoreCase: ignoreCase || undefined };
  return [{ sort: distinct || ignoreCase ? options : by }];
}

export const sort: Transform = (component, [input], flow) => {
  const [output] = component.outputs;
  const pairs = outputColumns(output).map((each): [Column, Column] => [
    columnOf(input, referenceOf(each, 'SortColumnId')),
    declaredColumn(each),
  ]);
  const keys = inputColumns(component.inputs[0]).flatMap((each) => {
    const position = Number(settingOf(each, 'NewSortKeyPosition'));
    if (position === 0) return [];
    const from = columnOf(input, lineageOf(each));
    let column = pairs.find(([other]) => other === from)?.[1];
    if (!column) {
      column = { ...from, name: unique(from.name, namesOf(pairs.map(([, to]) => to))) };
      pairs.push([from, column]);
    }
    return { column, position, flags: Number(settingOf(each, 'NewComparisonFlags')) };
  });
  const stream = reshape(input, pairs);
  const distinct = component.is('EliminateDuplicates');
  // A join sorts both its sides, and a merge its result.
  const isSortedLater = /^Merge(Join)?$/.test(flow.graph.from(output)?.to.kind ?? '');
  if (distinct || !isSortedLater) input.line.steps.push(...sortStep(component, keys, distinct));
  return [[output, stream]];
};
