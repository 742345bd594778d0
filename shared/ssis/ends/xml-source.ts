import { literal } from '../../pipeline/write.ts';
import { type Component, propertyOf } from '../component.ts';
import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import type { SourceEnd } from '../model.ts';
import { type Mapped, outputColumnsOf, refer, renaming, stepOf } from './columns.ts';
import { wordOf } from './managers.ts';
import { pathToRead } from './paths.ts';
import { fixedOf, variableIn } from './properties.ts';
import { dataTypeOf } from './types.ts';
import { rounds, typingOf } from './typing.ts';

/** Each output has the elements of one name, with their attributes and simple children as columns. */
export function xmlSource(component: Component, output: Element): SourceEnd {
  const { setting } = component;
  const mode = Number(fixedOf(component, 'AccessMode') ?? 0);
  if (mode === 2) throw new Unconvertible('XML in a variable', 'it reads XML from a variable. Read it from a file.');
  const all = outputColumnsOf(output);
  const isKey = ({ outer, external }: Mapped): boolean => outer.endsWith('_Id') && dataTypeOf(external) === 'ui8';
  const key = all.find((column) => isKey(column) && component.isUsed(column.lineage));
  if (key)
    throw new Unconvertible(
      'XML keys',
      `SSIS made up ${key.name} to link its outputs. Read the parent element, whose children are a json column, and unfold them with a script.`,
    );
  const element = (propertyOf(output, 'RowsetID') || output.get('name') || '').replace(/^(\{.*\}|.*[:/])/, '');
  const columns = all
    .filter((column) => !isKey(column))
    .map((column) =>
      column.outer.toLowerCase() === `${element}_text`.toLowerCase() ? { ...column, outer: element } : column,
    );
  const typing = typingOf(component, columns);
  // The schema only gave the columns their types.
  component.expressionOf('XMLSchemaDefinition');
  const own = component.expressionOf('XMLData');
  const types = new Map(columns.map((column) => [column.outer, typing.read(column)]));
  // SSIS also calls an element's own text `text`, which a child may be called too. Here it has the element's name.
  const ownText = types.has(element) ? undefined : types.get('text');
  if (ownText) types.set(element, ownText);
  return {
    source: {
      path: pathToRead(setting, {
        word: wordOf(component.name),
        saved: component.property('XMLData') ?? '',
        expression: mode === 1 ? variableIn(component, 'XMLDataVariable') : own,
      }),
      format: 'xml',
      recordsAt: element.includes('.') ? [literal(element)] : literal(element),
      trim: false,
      extraDigits: columns.some(rounds) ? 'drop' : undefined,
      columns: types,
    },
    steps: [
      ...stepOf('derive', ownText ? [['text', `REPLACENULL(text, ${refer(element)})`]] : []),
      { select: columns.map(({ outer }) => literal(outer)) },
      ...renaming(columns),
      ...typing.steps,
    ],
    columns,
    rejects: typing.rejects,
  };
}
