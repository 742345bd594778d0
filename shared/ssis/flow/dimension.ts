import { nameKey } from '../../buffer/types.ts';
import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import type { Element } from '../element.ts';
import { externalOf, inputColumns, lineageOf, outputColumns } from '../ends/columns.ts';
import { isText } from '../ends/types.ts';
import { Unconvertible } from '../findings.ts';
import type { Column, Keys } from '../model.ts';
import { type Graph, referenceOf, settingOf } from './graph.ts';
import { columnOf, listOf, type Stream } from './lines.ts';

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
      .map((each) => externalOf(input, each)?.get('name') ?? columnOf(stream, lineageOf(each)).name),
  );
  if (fixed.length > 0 && !component.is('FailOnFixedAttributeChange'))
    throw differs('it passes over a row that changes a fixed attribute, which is a bad row here');
  const where = history.length > 0 ? (component.property('CurrentRowWhere') ?? '').trim() : '';
  const [, validFrom, validTo] = new RegExp(`^${NAME} IS NOT NULL AND ${NAME} IS NULL$`, 'i').exec(where) ?? [];
  const [, current, yes = ''] = new RegExp(`^${NAME} = '?([\\w ]+)'?$`).exec(where) ?? [];
  if (history.length > 0 && !validTo && !current) throw differs(`it marks the current version by ${where}`);
  if (!sets(changing[0], overwritten) || !sets(closing[1], history.length > 0 ? [validTo ?? current] : []))
    throw differs('its UPDATE statements are not as the wizard wrote them');

  const destination = added[added.length - 1];
  const [columns, filled]: [Column[], Element[]] = [[], []];
  const among = (names: readonly (string | undefined)[], name: string): boolean =>
    names.some((each) => each !== undefined && nameKey(each) === nameKey(name));
  const own = formulasOf(added.find(({ kind }) => kind === 'DerivedColumn'));
  const united = inputColumns(graph.into(added[0]).find(({ from }) => from === component)?.input);
  const insertOnly: string[] = [];
  let flags: string[] | undefined;
  for (const each of inputColumns(destination.inputs[0])) {
    const name = externalOf(destination.inputs[0], each)?.get('name') ?? '';
    const lineage = lineageOf(each);
    const declared = own.find((column) => lineageOf(column) === lineage);
    if (declared) {
      const formula = settingOf(declared, 'FriendlyExpression');
      if (among([current], name)) flags = flagsOf(declared, yes, closing[0]);
      else if (!among([validFrom], name) || !/System::(Container)?StartTime|GET(UTC)?DATE/i.test(formula))
        throw differs(`it sets ${name} to ${formula} in new rows`);
      filled.push(each);
      continue;
    }
    if (among([validFrom, validTo, current], name)) throw differs(`its column ${name} comes from the rows`);
    if (!among([...key, ...overwritten, ...history, ...fixed], name)) insertOnly.push(name);
    const before = united.find((column) => referenceOf(column, 'OutputColumnLineageID') === lineage);
    columns.push({ ...columnOf(stream, lineageOf(before ?? each)), lineage });
  }
  const others = stream.columns.filter(({ name }) => !columns.some((column) => column.name === name));
  const optional = (names: readonly string[]): unknown => (names.length > 0 ? listOf(names) : undefined);
  const everywhere = component.is('UpdateChangingAttributeHistory') || history.length === 0 || overwritten.length === 0;
  const dimension = {
    history: optional(history),
    fixed: optional(fixed),
    insertOnly: optional(insertOnly),
    overwrite: everywhere ? undefined : 'current',
    validFrom: validFrom && literal(validFrom),
    validTo: validTo && literal(validTo),
    current: current && literal(current),
    flags,
  };
  return {
    parts,
    destination,
    columns: [...columns, ...others],
    filled,
    keys: { mode: 'upsert', key: listOf(key), dimension },
  };
}

/** The columns that a Derived Column adds or replaces. */
function formulasOf(derived: Component | undefined): Element[] {
  const all = [...outputColumns(derived?.outputs[0]), ...inputColumns(derived?.inputs[0])];
  return all.filter((each) => settingOf(each, 'FriendlyExpression') !== '');
}

/** The words for the current version and for the others, if its column is text. The wizard casts each constant. */
function flagsOf(declared: Element, yes: string, closing: Component): string[] | undefined {
  const formula = settingOf(formulasOf(closing)[0] ?? declared, 'FriendlyExpression');
  const no = /^(?:\(DT_[^)]+\))?\s*\(?"?([\w ]+)"?\)?$/.exec(formula.trim())?.[1];
  if (no !== undefined && no !== yes && isText(declared)) return [yes, no];
  if (/^(1|true)$/i.test(yes) && /^(0|false)$/i.test(no ?? '')) return undefined;
  throw differs(`it marks versions with ${yes} and ${formula}`);
}

/** Whether a command is an UPDATE that sets just these columns from the row. */
function sets(command: Component | undefined, columns: readonly string[]): boolean {
  if (!command) return columns.length === 0;
  const list = /^\s*UPDATE\s.+?\sSET\s(.+?)\sWHERE\s/is.exec(settingOf(command.element, 'SqlCommand'))?.[1] ?? '';
  const names = list.split(',').map((each) => new RegExp(String.raw`^\s*${NAME}\s*=\s*\?\s*$`).exec(each)?.[1] ?? '');
  return names.map(nameKey).sort().join() === columns.map(nameKey).sort().join();
}
