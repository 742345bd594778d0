import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import type { Column, SourceEnd, TargetEnd } from '../model.ts';
import { databaseSource } from './database-source.ts';
import { databaseTarget } from './database-target.ts';
import { excelSource, isWorkbook } from './excel.ts';
import { excelTarget, flatFileTarget } from './file-targets.ts';
import { flatFileSource } from './flat-source.ts';
import { xmlSource } from './xml-source.ts';

export function isSource(kind: string): boolean {
  return /^(FlatFile|OLEDB|ADONET|Oracle|ODBC|Excel|XML)Source$/.test(kind);
}

/** What gives the rows of one output of a source component. */
export function convertSource(component: Component, output: Element): SourceEnd {
  if (component.kind === 'FlatFileSource') return flatFileSource(component, output);
  if (component.kind === 'XMLSource') return xmlSource(component, output);
  return isWorkbook(component) ? excelSource(component, output) : databaseSource(component, output);
}

export function isTarget(kind: string): boolean {
  return /^(FlatFile|OLEDB|ADONET|Oracle|ODBC|Excel|SQLServer)Destination$/.test(kind);
}

/** What writes the `columns` that reach a destination component. */
export function convertTarget(component: Component, columns: readonly Column[]): TargetEnd {
  if (component.kind === 'FlatFileDestination') return flatFileTarget(component, columns);
  return isWorkbook(component) ? excelTarget(component, columns) : databaseTarget(component, columns);
}
