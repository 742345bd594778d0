import { nameKey } from '../buffer/types.ts';
import { readOptions } from '../options/option.ts';
import type { Field } from './field.ts';
import { classify } from './location.ts';
import type { Pipeline } from './model.ts';
import { columnName } from './options/kinds.ts';
import { SHARED_OPTIONS } from './options/pipeline.ts';
import {
  COMMIT_OPTIONS,
  DIMENSION_COLUMNS,
  LOAD_OPTIONS,
  mode as modeOption,
  REJECTS_OPTIONS,
} from './options/target.ts';
import { absolute } from './resolve-target.ts';
import type { DatabaseSource, Rejects, Source, Target } from './settings.ts';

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
  const { mode, key, dimension, changedFiles, newColumns } = readOptions(LOAD_OPTIONS, target);
  const { reload, itemSize: itemBytes, leaseSeconds } = readOptions(SHARED_OPTIONS, root);
  const modeField = target.at('mode');
  const modeIsKnown = !modeField.written.includes('${') || modeOption.read(modeField) !== undefined;
  if (mode === 'upsert') needsOneTable(modeField, 'upsert ');

  const keyField = target.at('key');
  // An incremental read tells by the key which rows it has seen.
  const cursor = root.at('source').at('cursor');
  if (modeIsKnown && mode === 'append' && !cursor.given)
    keyField.refuse(`does nothing in append. Set ${modeField.name} to upsert.`);

  const dimensionField = target.at('dimension');
  if (modeIsKnown && mode !== 'upsert') dimensionField.refuse(`needs ${modeField.name} to be upsert.`);
  else if (!keyField.given) dimensionField.refuse(`needs ${keyField.name}, the columns that tell its members apart.`);
  if (source.database?.tables) dimensionField.refuse('does not go with many tables.');
  if (dimension) checkDimension(dimensionField, key);

  const changedField = target.at('changedFiles');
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
  const commitRows = readOptions(COMMIT_OPTIONS, target.at('commit')).rows;
  return { mode, key, dimension, reload, changedFiles, newColumns, rejects, commitRows, itemBytes, leaseSeconds };
}

function checkDimension(field: Field, key: readonly string[]): void {
  if (!field.isMap) field.wrong('must be a map, such as { history: [city], current: is_current }.');
  const taken = new Set(key.map(nameKey));
  for (const item of Object.keys(DIMENSION_COLUMNS).flatMap((part) => field.at(part).items())) {
    const name = columnName.read(item);
    if (name === undefined) continue;
    if (taken.has(nameKey(name))) item.wrong(`${item.shown} is the key, or has another part in the dimension already.`);
    taken.add(nameKey(name));
  }
  const [validTo, current] = [field.at('validTo'), field.at('current')];
  if (!validTo.given && !current.given)
    field.at('history').refuse(`needs ${validTo.name} or ${current.name}, to tell the current version.`);
  if (!current.given) field.at('flags').refuse(`needs ${current.name}.`);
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
  if (text !== undefined && classify(text) !== 'file' && classify(text) !== 'remote')
    return place.wrong('must be a file.');
  const path = text === undefined ? undefined : absolute(source.base, text);
  const taken = [
    ...source.paths.map((each) => absolute(source.base, each)),
    ...targets.map((each) => 'path' in each && each.path),
  ];
  if (path !== undefined && taken.includes(path)) place.wrong('is also a source or a target. Name another file.');
  return { ...readOptions(REJECTS_OPTIONS, field), path };
}
