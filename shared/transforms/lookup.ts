import { BufferBuilder } from '../buffer/builder.ts';
import { type Column, isNull, type RowBuffer, SLACK, sizeOfRows, valueBytes, viewOf } from '../buffer/column.ts';
import { take, takeRows } from '../buffer/select.ts';
import { printOne } from '../buffer/text/print.ts';
import { TEXT, WIDTH } from '../buffer/types.ts';
import { RunError, show } from '../errors.ts';
import { compileExpression } from '../expressions/index.ts';
import { type DenseIndex, denseIndexOf, findDense, isDenseType } from './dense-index.ts';
import { project } from './holding.ts';
import { findKeys, type KeyIndex, KeyIndexBuilder } from './key-index.ts';
import { type KeyPart, keysOf } from './keys.ts';
import { keyPlaces, otherSide, withReturned } from './matching.ts';
import type { LookupSpec } from './model.ts';
import type { FlowField, RowStep, Stepped, Stream } from './step.ts';

/** The rows that a lookup searches. Its memory is shared, so sending it to a thread copies none of them. */
export interface Reference {
  readonly keys: readonly FlowField[];
  /** The columns that it returns, by the names that they have in the flow. */
  readonly fields: readonly FlowField[];
  /** One for each distinct key. */
  readonly rows: number;
  /** All rows of its source, those with a repeated key too. */
  readonly read: number;
  readonly columns: readonly Column[];
  readonly index: KeyIndex;
  readonly dense?: DenseIndex;
  readonly notices: string[];
}

/** Offsets have 31 bits. */
const MOST_BYTES = 2 ** 31 - 1;
const LONGEST_SHOWN = 1024;

export async function buildReference(spec: LookupSpec, stream: Stream): Promise<Reference> {
  const { places, keys, fields } = otherSide(spec, stream.fields, 'in the reference');
  const parts = keys.map(({ type }, index): KeyPart => ({ place: places[index], type, mixed: true }));
  const fold = folding(spec, parts);
  const index = new KeyIndexBuilder();
  const kept = new BufferBuilder(fields);
  const numbers = keys.length === 1 && isDenseType(keys[0].type) ? new BufferBuilder(keys) : undefined;
  let repeats = 0;
  let repeated = '';
  for await (const buffer of stream.buffers()) {
    const found = keysOf(fold(buffer), parts);
    const returned = project(buffer, places.slice(keys.length));
    if (index.bytes + found.offsets[buffer.rows] + sizeOfRows(kept, fields) + sizeOfRows(returned, fields) > MOST_BYTES)
      throw new RunError('the reference of a lookup takes over 2 GB; return fewer `columns`, or use a `join`');
    const firsts = new Int32Array(buffer.rows);
    let count = 0;
    for (let row = 0; row < buffer.rows; row++) {
      if (index.add(found, row) === kept.rows + count) firsts[count++] = row;
      else if (repeats++ === 0) repeated = keyText(buffer, parts, row);
    }
    numbers?.append(takeRows(project(buffer, [places[0]]), keys, firsts.subarray(0, count)), 0, count);
    kept.append(count === buffer.rows ? returned : takeRows(returned, fields, firsts.subarray(0, count)), 0, count);
  }
  const { rows } = kept;
  const many = repeats === 1 ? '1 row' : `${repeats} rows`;
  const notice = `the reference has ${many} with the key of an earlier row, such as ${show(repeated)}; the lookup uses the first row of each key`;
  return {
    keys,
    fields,
    rows,
    read: rows + repeats,
    columns: kept.columns.map((column) => ({
      data: sharedBytes(column.data, valueBytes(column, column.type, 0, rows) + SLACK),
      offsets: sharedWords(column.offsets, WIDTH[column.type.kind] > 0 ? 0 : rows + 1),
      validity: sharedBytes(column.validity, (rows + 7) >> 3),
      hasNulls: column.hasNulls,
    })),
    index: {
      view: viewOf(sharedBytes(new Uint8Array(index.view.buffer), index.offsets[rows] + SLACK)),
      offsets: sharedWords(index.offsets, rows + 1),
      slots: sharedWords(index.slots, index.slots.length),
      longest: index.longest,
    },
    dense: numbers && denseIndexOf(numbers.columns[0], keys[0].type, rows),
    notices: repeats > 0 ? [notice] : [],
  };
}

export function lookupStep(spec: LookupSpec, input: readonly FlowField[], reference: Reference): RowStep {
  const parts = keyPlaces(spec, input, reference.keys).map(
    (place): KeyPart => ({ place, type: input[place].type, mixed: true }),
  );
  const { fields, places } = withReturned(spec, input, reference.fields);
  const fold = folding(spec, parts);
  const keyNames = parts.map(({ place }) => input[place].name).join(', ');
  const reason = 'has no match in the lookup; add it to the reference, or set `noMatch` to `null` or `redirect`';

  function extended(buffer: RowBuffer, matches: Int32Array): RowBuffer {
    const columns = buffer.columns.slice(0, input.length);
    for (const [index, { type }] of reference.fields.entries())
      columns[places[index]] = take(reference.columns[index], type, matches);
    return { rows: buffer.rows, columns };
  }

  function run(buffer: RowBuffer): Stepped {
    const [{ place, type }] = parts;
    const matches =
      reference.dense && isDenseType(type)
        ? findDense(reference.dense, buffer.columns[place], type, buffer.rows)
        : findKeys(reference.index, keysOf(fold(buffer), parts), buffer.rows);
    if (spec.nullsMatch === false)
      for (const column of parts.map((part) => buffer.columns[part.place]).filter(({ hasNulls }) => hasNulls))
        for (let row = 0; row < buffer.rows; row++) if (isNull(column, row)) matches[row] = -1;
    const { unmatched, noMatch } = spec;
    if (!matches.includes(-1)) return extended(buffer, matches);
    const missing = rowsWhere(matches, false);
    if (unmatched !== undefined) {
      const from = rowsWhere(matches, true);
      const sent = [{ branch: unmatched, rows: { ...takeRows(buffer, input, missing), from: missing } }];
      const theirs = from.map((row) => matches[row]);
      return { ...extended(takeRows(buffer, input, from), theirs), from, sent };
    }
    if (noMatch === 'null') return extended(buffer, matches);
    const faults = Array.from(missing, (row) => ({
      row,
      column: keyNames,
      value: keyText(buffer, parts, row),
      reason: noMatch === 'fail' ? reason : 'has no match in the lookup',
      disposition: noMatch,
    }));
    return { ...extended(buffer, matches), faults };
  }

  return { fields, run };
}

/** Gives a buffer whose text keys are as they are compared. */
function folding(
  { ignoreCase, ignorePadding }: LookupSpec,
  parts: readonly KeyPart[],
): (buffer: RowBuffer) => RowBuffer {
  if (!ignoreCase && !ignorePadding) return (buffer) => buffer;
  const trimmed = ignorePadding ? 'RTRIM(key)' : 'key';
  const scope = { columns: [{ name: 'key', type: TEXT }], variables: {}, startedAt: 0 };
  const folded = compileExpression(ignoreCase ? `UPPER(${trimmed})` : trimmed, scope);
  const places = parts.flatMap(({ place, type }) => (type.kind === 'text' ? place : []));
  return ({ rows, columns }) => ({
    rows,
    columns: columns.map((column, place) =>
      places.includes(place) ? folded.evaluate({ rows, columns: [column] }).column : column,
    ),
  });
}

function rowsWhere(matches: Int32Array, matched: boolean): Int32Array {
  const rows = new Int32Array(matches.length);
  let count = 0;
  for (let row = 0; row < matches.length; row++) if (matches[row] >= 0 === matched) rows[count++] = row;
  return rows.subarray(0, count);
}

function keyText({ columns }: RowBuffer, parts: readonly KeyPart[], row: number): string {
  return parts.map(({ place, type }) => printOne(columns[place], type, row, LONGEST_SHOWN) ?? 'NULL').join(', ');
}

function sharedBytes(source: Uint8Array, length: number): Uint8Array {
  const shared = new Uint8Array(new SharedArrayBuffer(length));
  shared.set(source.subarray(0, length));
  return shared;
}

function sharedWords(source: Int32Array, length: number): Int32Array {
  const shared = new Int32Array(new SharedArrayBuffer(4 * length));
  shared.set(source.subarray(0, length));
  return shared;
}
