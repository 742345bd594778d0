import { nameKey } from '../../buffer/types.ts';
import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import { Element } from '../element.ts';
import { lineageOf } from '../ends/columns.ts';
import { Unconvertible } from '../findings.ts';
import type { Column } from '../model.ts';
import { claim, unique } from '../names.ts';
import { listOf, namesOf, type Stream } from './lines.ts';

/** The lineage of the column that holds each row's file, in a loop over files. */
export const FILE = 'file';

/** A text column that the pipeline has and the package has not. */
export function extraColumn(name: string, lineage = `extra ${name}`): Column {
  return { lineage, name, declared: new Element('outputColumn', new Map([['dataType', 'nText']])) };
}

/** The column that an `outputColumn` declares. */
export function declaredColumn(declared: Element): Column {
  return { lineage: lineageOf(declared), name: declared.get('name') ?? '', declared };
}

/**
 * Adds a component's new column to `columns`. SSIS lets two have one name. The new one then takes the other's place,
 * unless that is among those `used` later.
 */
export function addColumn(columns: Column[], declared: Element, component: Component, used: Set<string>): Column {
  const own = declaredColumn(declared);
  const place = columns.findIndex(({ name }) => nameKey(name) === nameKey(own.name));
  if (place >= 0 && !used.has(columns[place].lineage) && columns[place].lineage !== FILE) {
    columns[place] = { ...own, name: columns[place].name };
    return columns[place];
  }
  const column = place < 0 ? own : { ...own, name: unique(`${component.name}.${own.name}`, namesOf(columns)) };
  columns.push(column);
  return column;
}

/** A column's name in an expression. */
export function written(name: string): string {
  if (/^[\p{L}_][\p{L}\d_]*$/u.test(name) && !/^(true|false|null|dt_.*)$/i.test(name)) return name;
  if (!name.includes(']')) return `[${name}]`;
  throw new Unconvertible('Column name', `an expression cannot name the column ${name}. Rename it in a step before.`);
}

/** Adds the steps after which a stream has only the second of each pair, with the values of the first. */
export function reshape(stream: Stream, wanted: readonly (readonly [from: Column, to: Column])[]): Stream {
  const { line } = stream;
  const all = namesOf(stream.columns);
  const copies = new Map<string, string>();
  const becomes = new Map<string, Column>();
  const file = stream.columns.find(({ lineage }) => lineage === FILE);
  for (const [from, to] of file ? [...wanted, [file, file]] : wanted) {
    let { name } = from;
    if (becomes.has(name)) {
      name = claim(to.name, all);
      copies.set(name, written(from.name));
    }
    becomes.set(name, to);
  }
  const [kept, dropped] = [true, false].map((keeps) => all.filter((name) => becomes.has(name) === keeps));
  const renamed = [...becomes].filter(([name, to]) => name !== to.name);
  if (copies.size > 0) line.steps.push({ derive: copies });
  if (dropped.length > 0 && kept.length > 0)
    line.steps.push(dropped.length < kept.length ? { drop: listOf(dropped) } : { select: listOf(kept) });
  if (renamed.length > 0) line.steps.push({ rename: new Map(renamed.map(([name, to]) => [name, literal(to.name)])) });
  return { line, columns: kept.flatMap((name) => becomes.get(name) ?? []) };
}
