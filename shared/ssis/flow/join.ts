import { inputColumns, lineageOf, outputColumns } from '../ends/columns.ts';
import { isText } from '../ends/types.ts';
import { Unconvertible } from '../findings.ts';
import type { Column } from '../model.ts';
import { claim } from '../names.ts';
import { declaredColumn, reshape } from './columns.ts';
import { damaged, referenceOf } from './graph.ts';
import { columnOf, namesOf, pairsOf, type Stream, type Transform } from './lines.ts';
import { inKeyOrder, refuseInLoop, sortKeyOf } from './sort.ts';

/** By `JoinType`. The third is `inner`, the default. */
const TYPES = ['full', 'left'];

export const mergeJoin: Transform = (component, [left, right], flow) => {
  if (!right) throw damaged('one of its inputs has no path');
  refuseInLoop(component);
  const [output] = component.outputs;
  const type = TYPES[Number(component.property('JoinType') ?? 2)];
  const [ours, theirs] = [left, right].map((side) => keysOf(side, Number(component.property('NumKeyColumns') ?? 1)));
  const own = outputColumns(output).map(declaredColumn);
  const [kept, added] = [left, right].map((side) =>
    own.flatMap((to): [Column, Column][] => {
      const id = referenceOf(to.declared, 'InputColumnID');
      const found = inputColumns(side.input).find((each) => each.get('refId') === id);
      return found ? [[columnOf(side, lineageOf(found)), to]] : [];
    }),
  );
  if (kept.length + added.length < own.length) throw damaged('an output column comes from no input');
  const names = namesOf(own);
  const on = ours.map((key, index): [string, string] => {
    // A full join fills its keys from either side, where SSIS leaves the left ones NULL. So it gets copies.
    let column = type === 'full' ? undefined : kept.find(([from]) => from === key)?.[1];
    if (!column) {
      column = { ...key, lineage: `key ${key.lineage}`, name: claim(key.name, names) };
      kept.push([key, column]);
    }
    return [column.name, theirs[index].name];
  });
  const { line, columns } = reshape(left, kept);
  line.steps.push({
    join: {
      with: flow.take([right])[0],
      on: pairsOf(on),
      type,
      columns: pairsOf(added.map(([from, to]) => [to.name, from.name])),
      nullsMatch:
        component.property('TreatNullsAsEqual') === undefined || component.is('TreatNullsAsEqual') || undefined,
    },
  });
  return [[output, { line, columns: [...columns, ...added.map(([, to]) => to)] }]];
};

function keysOf(side: Stream, count: number): Column[] {
  const keys = side.columns.map((column) => {
    const cached = inputColumns(side.input).find((each) => lineageOf(each) === column.lineage);
    return sortKeyOf(column, cached);
  });
  const first = inKeyOrder(keys).slice(0, count);
  if (first.length < count || count < 1) throw damaged('an input is not sorted by all the keys');
  if (first.some(({ column, flags }) => isText(column.declared) && flags !== 0))
    throw new Unconvertible(
      'Comparison flags',
      'a join compares texts exactly. Derive keys such as UPPER(name) on both sides, and join on those.',
    );
  return first.map(({ column }) => column);
}
