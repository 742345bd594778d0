import { printAll } from '../buffer/text/print.ts';
import { nameKey, typeName } from '../buffer/types.ts';
import { RunError } from '../errors.ts';
import type { Variable } from '../expressions/expression.ts';
import { compileExpression } from '../expressions/index.ts';
import type { SetTask, Task } from '../pipeline/model.ts';
import type { Outcome } from './schedule.ts';

/** Each expression sees the values of those before it. */
export function evaluate(
  task: Pick<SetTask, 'values' | 'variables'>,
  startedAt: number,
): Required<Pick<Outcome, 'values'>> {
  let { variables } = task;
  const values = task.values.map(({ name, expression: written }): [string, Variable] => {
    const expression = compileExpression(written, { columns: [], variables, startedAt });
    const { column, faults } = expression.evaluate({ rows: 1, columns: [] });
    if (faults.length > 0) throw new RunError(`${name} cannot be set: ${faults[0].reason}`);
    const value = { type: expression.type, text: printAll(column, expression.type, 1)[0] };
    variables = { ...variables, [nameKey(name)]: value };
    return [name, value];
  });
  return { values };
}

/** Whether a task's `when` is true. */
export function holds({ expression, variables }: NonNullable<Task['when']>, startedAt: number): boolean {
  const { type, text } = evaluate({ values: [{ name: '`when`', expression }], variables }, startedAt).values[0][1];
  if (type.kind !== 'bool') throw new RunError(`\`when\` must be true or false, but is ${typeName(type)}`);
  if (text === null) throw new RunError('`when` is NULL; test for that with ISNULL');
  return text === 'true';
}
