import type { Component } from '../component.ts';
import type { Column, TargetEnd } from '../model.ts';
import { databaseTarget } from './database-target.ts';
import { isWorkbook } from './excel.ts';
import { excelTarget, flatFileTarget } from './file-targets.ts';
import { connectionOf, findManager } from './managers.ts';

export function isTarget(kind: string): boolean {
  return /^(FlatFile|OLEDB|ADONET|Oracle|ODBC|Excel|SQLServer)Destination$/.test(kind);
}

/** What writes the `columns` that reach a destination component. */
export function convertTarget(component: Component, columns: readonly Column[]): TargetEnd {
  if (component.kind === 'FlatFileDestination') return flatFileTarget(component, columns);
  const manager = findManager(component.setting, ...connectionOf(component));
  return isWorkbook(component, manager) ? excelTarget(component, columns) : databaseTarget(component, columns);
}
