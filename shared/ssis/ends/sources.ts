import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import type { SourceEnd } from '../model.ts';
import { databaseSource } from './database-source.ts';
import { excelSource, isWorkbook } from './excel.ts';
import { flatFileSource } from './flat-source.ts';
import { connectionOf, findManager } from './managers.ts';
import { xmlSource } from './xml-source.ts';

export function isSource(kind: string): boolean {
  return /^(FlatFile|OLEDB|ADONET|Oracle|ODBC|Excel|XML)Source$/.test(kind);
}

/** What gives the rows of one output of a source component. */
export function convertSource(component: Component, output: Element): SourceEnd {
  if (component.kind === 'FlatFileSource') return flatFileSource(component, output);
  if (component.kind === 'XMLSource') return xmlSource(component, output);
  const manager = findManager(component.setting, ...connectionOf(component));
  return isWorkbook(component, manager) ? excelSource(component, output) : databaseSource(component, output);
}
