import { nameKey } from '../../buffer/types.ts';
import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import type { Column, Keys } from '../model.ts';
import { externalName, type Graph, inputColumns, lineageOf, outputColumns, referenceOf, settingOf } from './graph.ts';
import { columnOf, isText, listOf, type Stream } from './lines.ts';

/** What the Slowly Changing Dimension wizard made, as one target. */
export interface Dimension {
  /** All the components after the wizard's own. */
  readonly parts: ReadonlySet<Component>;
  readonly destination: Component;
  /** The destination's columns that the rows give. */
  readonly columns: readonly Column[];
  /** The destination's input columns that the target fills. */
  readonly filled: readonly Element[];
  readonly keys: Keys;
}

/** In the order in which they are saved. */
const OUTPUTS = [/^Unchanged/, /^New/, /^Fixed/, /^Changing/, /^Historical/, /^Inferred/];
const NAME = String.raw`[["]([^\]"]+)[\]"]`;

function differs(what: string): Unconvertible {
  return new Unconvertible('Slowly Changing Dimension', `${what}. Replace it and its branches with target.dimension.`);
}

export function dimensionOf(component: Component, stream: Stream, graph: Graph): Dimension {
  const [unchanged, added, fixedOut, changing, historical, inferred] = OUTPUTS.map(
    (name, place) => component.outputs.find((each) => name.test(each.get('name') ?? '')) ?? component.outputs[place],
  ).map((output) => [...graph.after(output)]);
  if (inferred.length > 0) throw differs('it fills in inferred members, which a dimension here does not');
  if (unchanged.length + fixedOut.length > 0) throw differs('its unchanged or refused rows go on to other components');
  if (component.is('FailOnLookupFailure') || component.property('IncomingRowChangeType') === '0')
    throw differs('it does not look for both new and changed rows');
  const kinds = (parts: readonly Component[]): string => parts.map(({ kind }) => kind).join(' ');
  const closing = historical.filter((each) => !added.includes(each));
  const parts = new Set([...added, ...changing, ...historical]);
  const isClosed = [...parts].every((each) =>
    graph.into(each).every(({ from }) => from === component || parts.has(from)),
  );
  if (
    !isClosed ||
    !/^(UnionAll )?(DerivedColumn )?OLEDBDestination$/.test(kinds(added)) ||
    !/^(OLEDBCommand)?$/.test(kinds(changing)) ||
    !/^(DerivedColumn OLEDBCommand)?$/.test(kinds(closing)) ||
    [...parts].some((each) => each.unusedExpressions.length > 0)
  )
    throw differs('its branches are not as the wizard made them');

  const [input] = component.inputs;
  const [key, overwritten, history, fixed] = ['1', '2', '3', '4'].map((type) =>
    inputColumns(input)
      .filter((each) => settingOf(each, 'ColumnType') === type)
      .map((each) => externalName(input, each) ?? columnOf(stream, lineageOf(each)).name),
  );
  if (fixed.length > 0 && !component.is('FailOnFixedAttributeChange'))
    throw differs('it passes over a row that changes a fixed attribute, which is a bad row here');
  const where = history.length > 0 ? (component.property('CurrentRowWhere') ?? '').trim() : '';
  const [, validFrom, validTo] = new RegExp(`^${NAME} IS NOT NULL AND ${NAME} IS NULL$`, 'i').exec(where) ?? [];
  const [, current] = new RegExp(`^${NAME} = '?(?:1|true)'?$`, 'i').exec(where) ?? [];
  if (history.length > 0 && !validTo && !current) throw differs(`it marks the current version by ${where}`);
  if (!sets(changing[0], overwritten) || !sets(closing[1], history.length > 0 ? [validTo ?? current] : []))
    throw differs('its UPDATE statements are not as the wizard wrote them');

  const destination = added[added.length - 1];
  const [columns, filled]: [Column[], Element[]] = [[], []];
  const among = (names: readonly (string | undefined)[], name: string): boolean =>
    names.some((each) => each !== undefined && nameKey(each) === nameKey(name));
  const own = added.flatMap(({ outputs }) => outputColumns(outputs[0]));
  for (const each of inputColumns(destination.inputs[0])) {
    const name = externalName(destination.inputs[0], each) ?? '';
    const lineage = lineageOf(each);
    if (among([validFrom, validTo, current], name)) {
      const declared = own.find((column) => lineageOf(column) === lineage);
      if (!declared || isText({ declared })) throw differs(`its column ${name} is text, or comes from the rows`);
      const formula = settingOf(declared, 'FriendlyExpression');
      if (among([validFrom], name) && !/System::|GET(UTC)?DATE/i.test(formula))
        throw differs(`its versions start at ${formula}, and not at the time of the run`);
      filled.push(each);
    } else if (among([...key, ...overwritten, ...history, ...fixed], name)) {
      const united = inputColumns(
        added[0].inputs.find((port) =>
          graph.into(added[0]).some((path) => path.input === port && path.from === component),
        ),
      );
      const before = united.find((column) => referenceOf(column, 'OutputColumnLineageID') === lineage);
      columns.push({ ...columnOf(stream, lineageOf(before ?? each)), lineage });
    } else throw differs(`its column ${name} is written only in new rows, where a dimension here would overwrite it`);
  }
  const others = stream.columns.filter(({ name }) => !columns.some((column) => column.name === name));
  const optional = (names: readonly string[]): unknown => (names.length > 0 ? listOf(names) : undefined);
  const everywhere = component.is('UpdateChangingAttributeHistory') || history.length === 0 || overwritten.length === 0;
  const dimension = {
    history: optional(history),
    fixed: optional(fixed),
    overwrite: everywhere ? undefined : 'current',
    validFrom: validFrom && literal(validFrom),
    validTo: validTo && literal(validTo),
    current: current && literal(current),
  };
  return {
    parts,
    destination,
    columns: [...columns, ...others],
    filled,
    keys: { mode: 'upsert', key: listOf(key), dimension },
  };
}

/** Whether a command is an UPDATE that sets just these columns from the row. */
function sets(command: Component | undefined, columns: readonly string[]): boolean {
  if (!command) return columns.length === 0;
  const list = /^\s*UPDATE\s.+?\sSET\s(.+?)\sWHERE\s/is.exec(settingOf(command.element, 'SqlCommand'))?.[1] ?? '';
  const names = list.split(',').map((each) => new RegExp(String.raw`^\s*${NAME}\s*=\s*\?\s*$`).exec(each)?.[1] ?? '');
  return names.map(nameKey).sort().join() === columns.map(nameKey).sort().join();
}
