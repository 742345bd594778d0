import { literal } from '../../pipeline/write.ts';
import { isTrue } from '../element.ts';
import { dispositionOf, inputColumns, lineageOf, outputColumns } from '../ends/columns.ts';
import { castOf } from '../ends/types.ts';
import type { Column, Keys } from '../model.ts';
import { declaredColumn, reshape } from './columns.ts';
import { errorOutputOf } from './errors.ts';
import { expressionIn, mayBeNull } from './expressions.ts';
import { damaged, referenceOf, settingOf } from './graph.ts';
import { columnOf, listOf, type Outputs, type Transform } from './lines.ts';
import { sortKeyOf, sortStep } from './sort.ts';

// The components that part rows, and that bring them together.

export const multicast: Transform = (component, [input], flow) => flow.copies(component, input, component.readOutputs);

export const rowCount: Transform = (component, [input]) => {
  const { scope } = component.setting;
  input.line.steps.push({ count: literal(scope.write(component.property('VariableName') ?? '')) });
  if (scope.loop) component.note('Row Count', 'it counts the rows of all files, where SSIS counted those of each.');
  return [[component.outputs[0], input]];
};

export const conditionalSplit: Transform = (component, [input], flow) => {
  const { line, columns } = input;
  const rest = component.outputs.find((output) => isTrue(settingOf(output, 'IsDefaultOut')));
  const cases = component.outputs
    .filter((output) => output !== rest)
    .toSorted((a, b) => Number(settingOf(a, 'EvaluationOrder')) - Number(settingOf(b, 'EvaluationOrder')));
  // If nothing reads the rows that are left over, the line goes on with those of the last case.
  let goesOn = rest && component.isRead(rest) ? rest : undefined;
  if (!goesOn) {
    while (
      cases.length > 1 &&
      ![cases[cases.length - 1], ...component.errorOutputs].some((each) => component.isRead(each))
    )
      cases.pop();
    goesOn = cases.at(-1) ?? rest;
  }
  const errors = errorOutputOf(component, input, flow);
  const outputs: Outputs = [[goesOn, { line, columns }]];
  let open: { readonly split: Map<string, string>; readonly manner: string } | undefined;
  for (const output of cases) {
    const condition = expressionIn(output, component, input);
    const onError = dispositionOf(output, 'error');
    const onNull = onError !== 'ignore' && mayBeNull(condition) ? onError : undefined;
    const options = (): Keys => ({ onNull, ...errors.options(new Map([['', output]])) });
    if (output === goesOn || (!component.isRead(output) && onError !== 'ignore')) {
      line.steps.push({ filter: output === goesOn ? condition : `!(${condition})`, ...options() });
      open = undefined;
      continue;
    }
    const manner = `${onError} ${dispositionOf(output, 'truncation')}`;
    if (open?.manner !== manner) {
      open = { split: new Map(), manner };
      line.steps.push({ split: open.split, ...options() });
    }
    line.steps[line.steps.length - 1].onNull ??= onNull;
    const branch = flow.branch(component, output, columns);
    open.split.set(branch.line.name, condition);
    outputs.push([output, branch]);
  }
  return [...outputs, ...errors.outputs()];
};

/** Union All, and Merge. */
export const union: Transform = (component, inputs, flow) => {
  const [output] = component.outputs;
  const own = outputColumns(output).map(declaredColumn);
  const streams = inputs.map((stream) => {
    const pairs = inputColumns(stream.input).map((each): [Column, Column] => {
      const from = columnOf(stream, lineageOf(each));
      const id = referenceOf(each, 'OutputColumnLineageID') || each.get('mappedColumnId');
      const to = own.find(({ lineage, name }) => (id ? lineage === id : name === from.declared.get('name')));
      if (!to) throw damaged(`the column ${from.name} is mapped to no output column`);
      return [from, to];
    });
    return reshape(stream, pairs);
  });
  const [first, ...others] = streams.toSorted((a, b) => flow.all.indexOf(a.line) - flow.all.indexOf(b.line));
  const { line } = first;
  if (others.length > 0) line.steps.push({ union: listOf(flow.take(others)) });
  const given = new Map([first, ...others].flatMap(({ columns }) => columns.map((each) => [each.lineage, each])));
  const lacking = own.filter(({ lineage }) => !given.has(lineage));
  const nullOf = ({ declared }: Column): string => `NULL${castOf(declared)}`;
  if (lacking.length > 0) line.steps.push({ derive: new Map(lacking.map((each) => [each.name, nullOf(each)])) });
  if (component.kind === 'Merge') {
    const keys = own.map((column) => sortKeyOf(column));
    line.steps.push(...sortStep(component, keys, false));
  }
  return [[output, { line, columns: [...given.values(), ...lacking] }]];
};
