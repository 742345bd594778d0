import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import { Unconvertible } from '../findings.ts';
import type { Setting } from '../model.ts';

/** The value of an expression for a property that cannot be a placeholder. */
export function constantOf({ scope }: Setting, property: string, expression: string): string {
  const value = scope.constant(expression);
  if (value !== undefined) return value;
  throw new Unconvertible('Property expression', `its ${property} is worked out at run time. Give it one value.`);
}

/** A component's property, which an expression may set to a constant. */
export function fixedOf(component: Component, property: string): string | undefined {
  const expression = component.expressionOf(property);
  return expression ? constantOf(component.setting, property, expression) : component.property(property);
}

/** The expression that reads the variable which a property names. */
export function variableIn(component: Component, property: string): string {
  return `@[${fixedOf(component, property) ?? ''}]`;
}

/** The name of a table or a sheet, with placeholders: from a property, or from the variable that `${property}Variable` names. */
export function tableNameOf(component: Component, property: string, fromVariable = false): string {
  const own = component.expressionOf(property);
  const expression = fromVariable ? variableIn(component, `${property}Variable`) : own;
  return expression ? component.setting.scope.text(expression) : literal(component.property(property) ?? '');
}

/** Tells of a time limit, and passes over what only tunes a driver. */
export function noteTuning(component: Component): void {
  for (const property of ['BatchSize', 'DefaultCodePage', 'LobChunkSize', 'PrefetchCount'])
    component.expressionOf(property);
  for (const property of ['CommandTimeout', 'StatementTimeout', 'Timeout']) {
    const seconds = Number(component.property(property) ?? 0);
    const usual = seconds === 0 || (seconds === 30 && !component.kind.startsWith('OLEDB'));
    if (component.expressionOf(property) || !usual)
      component.note('Timeout', `its ${property} was left out, as no statement has a time limit here.`);
  }
}
