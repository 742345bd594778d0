import { resolve } from 'node:path';
import { nameKey, parseType, TEXT, TYPE_NAMES } from '../buffer/types.ts';
import type { ScopeColumn } from '../expressions/expression.ts';
import { suggest } from '../suggest.ts';
import { passedFrom } from '../transforms/lineage.ts';
import {
  AGGREGATES,
  type AggregateSpec,
  type Disposition,
  type Named,
  type Pair,
  type RowSpec,
  type Step,
  type StreamSpec,
  type TypedName,
} from '../transforms/model.ts';
import { DISPOSITIONS, JOIN_TYPES, NO_MATCH } from './choices.ts';
import type { Field } from './field.ts';
import { classify, DATABASES, isDatabase, readConnection } from './location.ts';
import { pathName } from './mistake.ts';
import type { Language } from './resolve-tasks.ts';
import type { Source } from './settings.ts';

export interface StepReading {
  readonly base: string;
  /** Whether bad rows have somewhere to go. */
  readonly hasRejects: boolean;
  /** Left out, expressions are not checked. It is handed in, so that only a pipeline that has some loads it. */
  readonly language?: Language;
  source(field: Field): Source;
}

type Spec = RowSpec | StreamSpec;
type Known = StepReading & { readonly known: ScopeColumn[] };
type Reader = (field: Field, reading: Known, onError: Disposition) => Spec;

const READERS: Readonly<Record<string, Reader>> = {
  derive: (field, known) => ({ kind: 'derive', columns: expressions(field, known) }),
  convert: (field) => ({ kind: 'convert', columns: entries(field).flatMap(([name, type]) => typed(name, type) ?? []) }),
  select: (field) => ({ kind: 'select', columns: names(field) }),
  drop: (field) => ({ kind: 'drop', columns: names(field) }),
  rename: (field) => ({
    kind: 'rename',
    columns: entries(field).map(([other, name]) => ({ name: name.text() ?? other, other })),
  }),
  filter: (field, known) => ({ kind: 'filter', expression: expression(field, known) }),
  split: (field, known) => ({ kind: 'split', branches: expressions(field, known) }),
  multicast: (field) => ({ kind: 'multicast', branches: names(field) }),
  union: (field) => ({ kind: 'union', branches: names(field) }),
  count: (field) => ({ kind: 'count', name: field.text() ?? '' }),
  lookup(field, reading, onError) {
    const [noMatch, unmatched] = [field.at('noMatch'), field.at('unmatched').text()];
    const otherwise = unmatched !== undefined ? 'redirect' : onError === 'ignore' ? 'null' : onError;
    const chosen = noMatch.value === null ? 'null' : (noMatch.choice(NO_MATCH) ?? otherwise);
    if (chosen !== 'redirect') field.at('unmatched').refuse(`does not go with ${noMatch.name}: ${chosen}.`);
    const [ignoreCase, ignorePadding, nullsMatch] = ['ignoreCase', 'ignorePadding', 'nullsMatch'].map((key) =>
      field.at(key).boolean(),
    );
    const source = reading.source(field.at('from'));
    return {
      kind: 'lookup',
      source,
      ...matching(field),
      noMatch: chosen,
      unmatched,
      ignoreCase,
      ignorePadding,
      nullsMatch,
    };
  },
  script(field, { base }) {
    const path = (field.isMap ? needed(field.at('path')) : field).text();
    return { kind: 'script', path: resolve(base, path ?? ''), ordered: field.at('ordered').boolean() ?? false };
  },
  sort: (field) => ({
    kind: 'sort',
    by: names(field.isMap ? needed(field.at('by')) : field).map((text) => ({
      name: text.replace(/\s+(asc|desc)$/i, ''),
      descending: /\s+desc$/i.test(text),
    })),
    distinct: field.at('distinct').boolean() ?? false,
    ignoreCase: field.at('ignoreCase').boolean() ?? false,
  }),
  aggregate(field) {
    const [by, columns] = [field.at('by'), field.at('columns')];
    if (!by.given && !columns.given) field.wrong('needs `by`, `columns` or both.');
    return {
      kind: 'aggregate',
      by: names(by),
      columns: columns.given ? entries(columns).flatMap(([name, each]) => aggregate(name, each) ?? []) : [],
    };
  },
  join: (field) => ({
    kind: 'join',
    with: needed(field.at('with')).text() ?? '',
    type: field.at('type').choice(JOIN_TYPES) ?? 'inner',
    ...matching(field),
    nullsMatch: field.at('nullsMatch').boolean() ?? false,
  }),
  sql(field, { base }) {
    const place = needed(field.at('connection'));
    const text = place.text();
    const location = classify(text ?? place.written);
    if (text !== undefined && !isDatabase(location)) place.wrong(`must be ${DATABASES}, or an ADO.NET string.`);
    const database = isDatabase(location) ? location : 'postgres';
    return {
      kind: 'sql',
      database,
      connection: (text !== undefined && isDatabase(location) && readConnection(place, database, text, base)) || '',
      statement: needed(field.at('statement')).query() ?? { pieces: [''], values: [] },
      columns: field
        .at('columns')
        .items()
        .flatMap((item) => item.text() ?? []),
    };
  },
};

/** Expressions are checked against the `declared` columns, for as long as steps leave those alone. */
export function resolveSteps(list: Field, reading: StepReading, declared: readonly ScopeColumn[] = []): Step[] {
  const before: Step[] = [];
  if (!Array.isArray(list.value)) {
    list.refuse('must be a list, with a dash before each step.');
    return [];
  }
  return (list.value.length > 0 ? list.items() : []).flatMap((field) => {
    const [kind, second] = field.entries().flatMap(([key]) => (Object.hasOwn(READERS, key) ? key : []));
    if (field.hasHole() && kind === undefined) return [];
    if (second !== undefined) field.at(second).wrong('is a step of its own. Put a dash before it.');
    // The schema names a key that is no step.
    if (kind === undefined && field.entries().every(([key]) => /^(on|errors$)/.test(key)))
      field.wrong(`must be one of the steps ${Object.keys(READERS).join(', ')}.`);
    if (kind === undefined) return [];
    const errors = field.at('errors').text();
    const hasPlace = reading.hasRejects || errors !== undefined;
    const [onError, onTruncation] = ['onError', 'onTruncation'].map(
      (key) =>
        (field.at(key).isMap ? undefined : field.at(key).choice(DISPOSITIONS)) ?? (hasPlace ? 'redirect' : 'fail'),
    );
    const spec = READERS[kind](
      field.at(kind),
      { ...reading, known: declared.filter(({ name }) => passedFrom(name, before) === nameKey(name)) },
      onError,
    );
    const [errorsIn, truncationsIn] = ['onError', 'onTruncation'].map((key) => byColumn(field.at(key), spec));
    if (kind !== 'filter' && kind !== 'split') field.at('onNull').refuse('goes only with filter and split.');
    const onNull = field.at('onNull').choice(DISPOSITIONS);
    const redirects = [
      ...[...(errorsIn ?? []), ...(truncationsIn ?? [])].map(([, each]) => each),
      onNull,
      onError,
      onTruncation,
      spec.kind === 'lookup' && spec.unmatched === undefined && spec.noMatch,
    ].includes('redirect');
    if (redirects && !hasPlace) field.wrong('redirects rows, which needs `rejects`, or a branch in `errors`.');
    if (!redirects || ['union', 'sort', 'aggregate', 'join'].includes(kind))
      field.at('errors').refuse('is given no rows by this step.');
    const step = {
      ...spec,
      label: pathName(field.path),
      onError,
      onTruncation,
      errorsIn,
      truncationsIn,
      onNull: onNull === 'ignore' ? undefined : onNull,
      errors,
    };
    before.push(step);
    return step;
  });
}

function byColumn(field: Field, spec: Spec): [string, Disposition][] | undefined {
  if (!field.isMap) return undefined;
  if (spec.kind !== 'derive' && spec.kind !== 'convert') return field.wrong('can be a map only in derive and convert.');
  const made = spec.columns.map(({ name }) => name);
  return entries(field).map(([name, each]) => {
    if (!made.map(nameKey).includes(nameKey(name))) each.wrong(`is no column of this step. ${suggest(name, made)}`);
    return [nameKey(name), each.choice(DISPOSITIONS) ?? 'fail'];
  });
}

function needed(field: Field): Field {
  if (!field.given) field.wrong('is missing.');
  return field;
}

function entries(field: Field): [string, Field][] {
  const all = field.entries();
  if (all.length === 0) field.wrong('must be a map of names, such as { name: value }.');
  if (new Set(all.map(([name]) => nameKey(name))).size < all.length)
    field.wrong('has a name twice. Case and padding do not count in names.');
  return all;
}

function names(field: Field): string[] {
  const all = field.items().flatMap((item) => item.text() ?? []);
  if (new Set(all.map(nameKey)).size < all.length) field.wrong('has a name twice.');
  return all;
}

function pairs(field: Field): Pair[] {
  if (!field.isMap) return names(field).map((name) => ({ name, other: name }));
  return entries(field).map(([name, other]) => ({ name, other: other.text() ?? name }));
}

function matching(field: Field): { on: Pair[]; columns?: Pair[] } {
  const columns = field.at('columns');
  const isEmpty = Array.isArray(columns.value) && columns.value.length === 0;
  return { on: pairs(needed(field.at('on'))), columns: isEmpty ? [] : columns.given ? pairs(columns) : undefined };
}

function expressions(field: Field, known: Known): Named[] {
  return entries(field).map(([name, each]) => ({ name, expression: expression(each, known) }));
}

/** It is taken as it was written, so that no value from outside can become a part of it. */
export function expression(field: Field, { known = [], language }: Partial<Known> = {}): string {
  const { value, written } = field;
  const isShort = typeof value === 'number' && /^-?[\d.]{1,15}$/.test(String(value));
  if (typeof value === 'boolean' || isShort) return String(value);
  if (written.trim() === '')
    field.wrong(`must be an expression. Put one that starts with [ or " or holds ": " in single quotes.`);
  else if (/\$\{(env|param|secret):/.test(written))
    field.wrong('takes no placeholder. Write a parameter as @[User::NAME].');
  else {
    const mistake = language?.expressionMistake(written, { columns: known, complete: false });
    if (mistake !== undefined) field.wrong(mistake);
  }
  return written;
}

function typed(name: string, field: Field): TypedName | undefined {
  const text = field.text();
  const length = /^text\s*\(\s*([1-9]\d{0,8})\s*\)$/i.exec(text ?? '')?.[1];
  const type = length ? TEXT : parseType(text ?? '');
  if (type || text === undefined) return type && { name, type, maxLength: length ? Number(length) : undefined };
  return field.wrong(
    `${field.shown} is not a type. ${/^decimal/i.test(text) ? 'Write "decimal(p,s)", in quotes.' : suggest(text, [...TYPE_NAMES, 'text(n)'])}`,
  );
}

function aggregate(name: string, field: Field): AggregateSpec['columns'][number] | undefined {
  const [, word = '', inside = ''] = /^\s*(\w+)\s*\((.*)\)\s*$/s.exec(field.text() ?? '') ?? [];
  const is = AGGREGATES.find((each) => each.toLowerCase() === word.toLowerCase());
  const of = inside.trim().replace(/^\[(.*)\]$/s, '$1');
  if (is === 'count' && (of === '' || of === '*')) return { name, is };
  return is && of !== ''
    ? { name, is, of }
    : field.wrong(`must be one of ${AGGREGATES.join(', ')}, with a column in brackets: sum(amount).`);
}
