import { literal } from '../../pipeline/write.ts';
import type { Element } from '../element.ts';
import { outputColumns } from '../ends/columns.ts';
import { castOf, dataTypeOf, isText } from '../ends/types.ts';
import { Unconvertible } from '../findings.ts';
import type { Column } from '../model.ts';
import { unique } from '../names.ts';
import { declaredColumn, reshape, written } from './columns.ts';
import { damaged, referenceOf, settingOf } from './graph.ts';
import { columnOf, listOf, namesOf, type Stream, type Transform } from './lines.ts';
import { refuseInLoop } from './sort.ts';

/** By `AggregationType`. */
const OPERATIONS = ['by', 'count', 'all', 'countDistinct', 'sum', 'avg', 'min', 'max'];

export const aggregate: Transform = (component, [input], flow) => {
  refuseInLoop(component);

  return flow
    .copies(component, input, component.readOutputs)
    .map(([output, stream]) => [output, output ? grouped(output, stream) : stream]);
};

function grouped(output: Element, input: Stream): Stream {
  const { line } = input;
  const parts = outputColumns(output).map((declared) => {
    const operation = OPERATIONS[Number(settingOf(declared, 'AggregationType'))];
    if (operation === undefined) throw damaged(`the column ${declared.get('name')} has no known operation`);
    const to = declaredColumn(declared);
    const from = operation === 'all' ? to : columnOf(input, referenceOf(declared, 'AggregationColumnId'));
    if (isText(from.declared) && Number(settingOf(declared, 'AggregationComparisonFlags')) !== 0)
      throw new Unconvertible(
        'Comparison flags',
        `an aggregate compares texts exactly. Derive a key such as UPPER(${from.name}), and group by that.`,
      );
    return { operation, from, to };
  });
  const keys = parts.filter(({ operation }) => operation === 'by');
  const by = [...new Set(keys.map(({ from }) => from))];
  const made: Column[] = [...by];
  const pairs = keys.map(({ from, to }): [Column, Column] => [from, to]);
  const [before, columns, after] = [1, 2, 3].map(() => new Map<string, string>());
  for (const { operation, from, to } of parts.filter((each) => !keys.includes(each))) {
    const name = unique(to.name, namesOf(made));
    let of = from.name;
    // An average of exact numbers is rounded to a few decimals, where SSIS's float is not.
    if (operation === 'avg' && /^r[48]$/.test(dataTypeOf(to.declared)) && !/^r[48]$/.test(dataTypeOf(from.declared))) {
      of = unique(`${from.name} as float`, namesOf(input.columns));
      before.set(of, `(DT_R8)${written(from.name)}`);
    } else if (operation === 'avg' && dataTypeOf(to.declared) !== 'r8')
      after.set(name, castOf(to.declared) + written(name));
    columns.set(
      name,
      operation === 'all' ? 'count()' : literal(`${operation}(${/^\[|^\*$/.test(of) ? `[${of}]` : of})`),
    );
    made.push({ ...to, name });
    pairs.push([made[made.length - 1], to]);
  }
  if (before.size > 0) line.steps.push({ derive: before });
  line.steps.push({
    aggregate: { by: by.length > 0 ? listOf(namesOf(by)) : undefined, columns: columns.size > 0 ? columns : undefined },
  });
  if (after.size > 0) line.steps.push({ derive: after });
  return reshape({ line, columns: made }, pairs);
}
