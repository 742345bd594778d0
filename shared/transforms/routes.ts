import { type Column, isNull, type RowBuffer } from '../buffer/column.ts';
import { newInts } from '../buffer/scratch.ts';
import { takeRows } from '../buffer/select.ts';
import { typeName } from '../buffer/types.ts';
import { ConfigError } from '../errors.ts';
import type { Expression } from '../expressions/expression.ts';
import { compileExpression } from '../expressions/index.ts';
import type { Named, Step } from './model.ts';
import { type FlowField, type RowStep, type Rows, type Setting, type StepFault, through } from './step.ts';

// The steps that choose where rows go. A condition that is NULL is not true, unless `onNull` makes it a fault.

type OnNull = Step['onNull'];

export function filterStep(text: string, fields: readonly FlowField[], setting: Setting, onNull?: OnNull): RowStep {
  const condition = conditionOf(text, fields, setting, onNull);
  return {
    fields,
    run(buffer) {
      const { column, faults } = condition.evaluate(buffer);
      return { ...rowsWhere(buffer, fields, column, 1), faults };
    },
  };
}

/** A condition sees only the rows that none before it has taken. */
export function splitStep(
  branches: readonly Named[],
  fields: readonly FlowField[],
  setting: Setting,
  onNull?: OnNull,
): RowStep {
  const conditions = branches.map(({ name, expression }) => ({
    branch: name,
    condition: conditionOf(expression, fields, setting, onNull),
  }));
  return {
    fields,
    run(buffer) {
      let rest: Rows = buffer;
      const faults: StepFault[] = [];
      const sent = conditions.map(({ branch, condition }) => {
        const { from } = rest;
        const evaluated = condition.evaluate(rest);
        for (const fault of evaluated.faults) faults.push({ ...fault, row: from?.[fault.row] ?? fault.row });
        const [rows, others] = [1, 0].map((wanted) => rowsWhere(rest, fields, evaluated.column, wanted));
        rest = { ...others, from: through(from, others.from) };
        return { branch, rows: { ...rows, from: through(from, rows.from) } };
      });
      return { ...rest, faults, sent };
    },
  };
}

export function multicastStep(branches: readonly string[], fields: readonly FlowField[]): RowStep {
  return { fields, run: (rows) => ({ ...rows, sent: branches.map((branch) => ({ branch, rows })) }) };
}

function conditionOf(
  text: string,
  columns: readonly FlowField[],
  setting: Setting,
  onNull: OnNull,
): Pick<Expression, 'evaluate'> {
  const expression = compileExpression(text, { ...setting, columns });
  if (expression.type.kind !== 'bool' && !expression.empty)
    throw new ConfigError(`a condition must be true or false, and this is ${typeName(expression.type)}\n${text}\n^`);
  if (onNull === undefined) return expression;
  return {
    evaluate(buffer) {
      const { column, faults } = expression.evaluate(buffer);
      if (!column.hasNulls) return { column, faults };
      const failed = new Set(faults.flatMap(({ row, truncation }) => (truncation ? [] : row)));
      const all: StepFault[] = [...faults];
      for (let row = 0; row < buffer.rows; row++)
        if (isNull(column, row) && !failed.has(row))
          all.push({ row, reason: `the condition ${text} is NULL`, disposition: onNull });
      return { column, faults: all };
    },
  };
}

function rowsWhere(buffer: RowBuffer, fields: readonly FlowField[], condition: Column, wanted: number): Rows {
  const places = newInts(buffer.rows);
  const { data } = condition;
  let count = 0;
  for (let row = 0; row < buffer.rows; row++) {
    places[count] = row;
    count += Number((isNull(condition, row) ? 0 : data[row]) === wanted);
  }
  if (count === buffer.rows) return { rows: count, columns: buffer.columns };
  const from = places.subarray(0, count);
  return { ...takeRows(buffer, fields, from), from };
}
