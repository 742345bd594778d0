import { nameKey } from '../buffer/types.ts';
import { CHANGED_FILES, DEFAULT_LEASE_SECONDS, DEFAULT_MAX_ERRORS, MODES, NEW_COLUMNS, OVERWRITES } from './choices.ts';
import type { Field } from './field.ts';
import { classify } from './location.ts';
import type { Pipeline } from './model.ts';
import { absolute, readTable } from './resolve-target.ts';
import type { DatabaseSource, Dimension, Rejects, Source, Target } from './settings.ts';

type Loading = Pick<
  Pipeline,
  | 'mode'
  | 'key'
  | 'dimension'
  | 'reload'
  | 'changedFiles'
  | 'newColumns'
  | 'rejects'
  | 'commitRows'
  | 'itemBytes'
  | 'leaseSeconds'
>;

/** Reads the options that say how rows are loaded once, and refuses those that the targets cannot honour. */
export function resolveLoading(
  root: Field,
  source: Source,
  targets: readonly Target[],
  target: Field = root.at('target'),
): Loading {
  // Under `check`, a target that is a placeholder is not among `targets`, and is given the benefit of the doubt.
  const oneTable = targets.length <= 1 && targets.every(({ kind }) => kind === 'database');
  const needsOneTable = (field: Field, what = ''): void => {
    if (!oneTable) field.wrong(`${what}needs one database table as the target.`);
  };
  const modeField = target.at('mode');
  const mode = modeField.choice(MODES) ?? 'append';
  const modeIsKnown = !modeField.written.includes('${') || modeField.choice(MODES) !== undefined;
  if (mode === 'upsert') needsOneTable(modeField, 'upsert ');

  const keyField = target.at('key');
  const key = keyField.items().flatMap((item) => item.text()?.trim() ?? []);
  // An incremental read tells by the key which rows it has seen.
  const cursor = root.at('source').at('cursor');
  if (modeIsKnown && mode === 'append' && !cursor.given)
    keyField.refuse(`does nothing in append. Set ${modeField.name} to upsert.`);
  if (new Set(key.map(nameKey)).size < key.length) keyField.wrong('names a column twice.');

  const dimensionField = target.at('dimension');
  if (modeIsKnown && mode !== 'upsert') dimensionField.refuse(`needs ${modeField.name} to be upsert.`);
  else if (!keyField.given) dimensionField.refuse(`needs ${keyField.name}, the columns that tell its members apart.`);
  if (source.database?.tables) dimensionField.refuse('does not go with many tables.');

  const changedField = target.at('changedFiles');
  const changedFiles = changedField.choice(CHANGED_FILES) ?? 'fail';
  if (changedFiles === 'replace') {
    needsOneTable(changedField, 'replace ');
    const fileColumn = root.at('source').at('fileColumn');
    if (!fileColumn.given)
      changedField.wrong(`replace needs ${fileColumn.name}, by which it finds a file's earlier rows.`);
  }

  const commitField = target.at('commit').at('rows');
  if (commitField.given) {
    needsOneTable(commitField);
    if (root.at('steps').given || root.at('branches').given)
      commitField.wrong('does not go with steps, whose rows cannot be counted off in a file.');
    if (mode !== 'append') commitField.wrong(`does not go with ${mode}, which is all or nothing.`);
    if (targets.some((each) => each.kind === 'database' && each.connections > 1))
      commitField.wrong('needs one connection.');
  }
  if (targets.length > 1)
    root.at('itemSize').refuse('does not go with several targets, as buffers are dealt within one item.');

  if (source.database && target.path.length === root.path.length + 1) checkTableLoad(root, source.database, targets);

  const rejects = readRejects(root.at('rejects'), source, targets);
  if (rejects?.table !== undefined) needsOneTable(root.at('rejects').at('table'));
  return {
    mode,
    key,
    dimension: dimensionField.given ? readDimension(dimensionField, key) : undefined,
    reload: root.at('reload').boolean() ?? false,
    changedFiles,
    newColumns: target.at('newColumns').choice(NEW_COLUMNS) ?? 'fail',
    rejects,
    commitRows: commitField.integer(1),
    itemBytes: root.at('itemSize').size(),
    leaseSeconds: root.at('leaseSeconds').integer(1) ?? DEFAULT_LEASE_SECONDS,
  };
}

function readDimension(field: Field, key: readonly string[]): Dimension {
  const taken = new Set(key.map(nameKey));
  const name = (item: Field): string | undefined => {
    const text = item.text()?.trim();
    if (text === undefined) return undefined;
    if (taken.has(nameKey(text))) item.wrong(`${item.shown} is the key, or has another part in the dimension already.`);
    taken.add(nameKey(text));
    return text;
  };
  const [history, fixed, insertOnly] = ['history', 'fixed', 'insertOnly'].map((list) =>
    field
      .at(list)
      .items()
      .flatMap((item) => name(item) ?? []),
  );
  const [validFrom, validTo, current, surrogateKey] = ['validFrom', 'validTo', 'current', 'surrogateKey'].map(
    (option) => name(field.at(option)),
  );
  if (!field.isMap) field.wrong('must be a map, such as { history: [city], current: is_current }.');
  if (!field.at('validTo').given && !field.at('current').given)
    field
      .at('history')
      .refuse(`needs ${field.at('validTo').name} or ${field.at('current').name}, to tell the current version.`);
  const overwrite = field.at('overwrite').choice(OVERWRITES) ?? 'all';
  if (!field.at('current').given) field.at('flags').refuse(`needs ${field.at('current').name}.`);
  const flags = readFlags(field.at('flags'));
  return { history, fixed, insertOnly, overwrite, validFrom, validTo, current, flags, surrogateKey };
}

/** They stand in SQL as they are, so they are plain words. */
function readFlags(field: Field): string[] | undefined {
  if (!field.given) return undefined;
  const words = field.items().map((item) => item.text());
  if (words.includes(undefined)) return undefined;
  const plain = words.flatMap((word) => (/^\w+( \w+)*$/.test(word ?? '') ? (word ?? []) : []));
  if (words.length === 2 && new Set(plain.map(nameKey)).size === 2) return plain;
  return field.wrong('must be two different words of ASCII letters or digits, such as [Current, Expired].');
}

function checkTableLoad(root: Field, { tables }: DatabaseSource, targets: readonly Target[]): void {
  const target = root.at('target');
  target.at('changedFiles').refuse('applies only to files, and the source is a database.');
  target
    .at('commit')
    .at('rows')
    .refuse('applies only to files. A table read commits once, so that a retry doubles nothing.');
  if (targets.length <= 1 && targets.every(({ kind }) => kind === 'database' || kind === 'folder')) {
    if (tables) target.at('table').refuse('does not go with many tables. Set target.schema, or `into` in an override.');
    if (targets[0]?.kind === 'folder') target.at('schema').refuse('applies only to a database.');
    return;
  }
  root
    .at('source')
    .at('cursor')
    .refuse('needs one database table or folder as the target, whose ledger keeps the watermark.');
  root.at('source').at('tables').refuse('needs one database or folder as the target.');
}

function readRejects(field: Field, source: Source, targets: readonly Target[]): Rejects | undefined {
  const table = field.at('table');
  const place = field.at('path').given || field.isMap || table.given ? field.at('path') : field;
  const maxErrors = field.at('maxErrors');
  if (!place.given && !table.given) {
    if (field.given || maxErrors.given)
      (maxErrors.given ? maxErrors : field).wrong(`needs ${field.at('path').name} or ${table.name}.`);
    return undefined;
  }
  if (place.given) table.refuse(`does not go with ${place.name}. Give one of them.`);
  const text = place.text();
  if (text !== undefined && classify(text) !== 'file' && classify(text) !== 's3') return place.wrong('must be a file.');
  const path = text === undefined ? undefined : absolute(source.base, text);
  const taken = [
    ...source.paths.map((each) => absolute(source.base, each)),
    ...targets.map((each) => 'path' in each && each.path),
  ];
  if (path !== undefined && taken.includes(path)) place.wrong('is also a source or a target. Name another file.');
  return { path, table: readTable(table), maxErrors: maxErrors.integer(0) ?? DEFAULT_MAX_ERRORS };
}
