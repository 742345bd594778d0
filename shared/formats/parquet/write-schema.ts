import type { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import type { Field } from '../../buffer/column.ts';
import type { ColumnType } from '../../buffer/types.ts';
import { LONGEST_INT64_DECIMAL } from '../parquet-pages.ts';

export type Metadata = Parameters<typeof writeMetadata>[1];
export type Element = Metadata['schema'][number];
type Typed = Omit<Element, 'name'> & Required<Pick<Element, 'type'>>;

const STRING: Typed = { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };

const PLAIN: Readonly<Record<Exclude<ColumnType, { precision: number }>['kind'], Typed>> = {
  bool: { type: 'BOOLEAN' },
  // The library writes the logical type of an integer in a form that readers refuse.
  int16: { type: 'INT32', converted_type: 'INT_16' },
  int32: { type: 'INT32' },
  int64: { type: 'INT64' },
  float32: { type: 'FLOAT' },
  float64: { type: 'DOUBLE' },
  date: { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } },
  uuid: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, logical_type: { type: 'UUID' } },
  json: { type: 'BYTE_ARRAY', converted_type: 'JSON', logical_type: { type: 'JSON' } },
  bytes: { type: 'BYTE_ARRAY' },
  text: STRING,
  // A decimal has one scale for all values, and readers stop at 38 digits.
  number: STRING,
};

/** The field as its pages have it: what is finer than microseconds is counted in nanoseconds. */
export function stored({ name, type }: Field): Field {
  const isFine = type.kind !== 'decimal' && 'precision' in type && type.precision > 6;
  return { name, type: isFine ? { ...type, precision: 9 } : type };
}

export function elementOf({ name, type }: Field): Element & Typed {
  return { name, repetition_type: 'OPTIONAL', ...typed(type) };
}

function typed(type: ColumnType): Typed {
  if (!('precision' in type)) return PLAIN[type.kind];
  if (type.kind === 'decimal') {
    const { precision, scale } = type;
    const physical: Typed =
      precision > LONGEST_INT64_DECIMAL ? { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16 } : { type: 'INT64' };
    const logical_type = { type: 'DECIMAL', precision, scale } as const;
    return { ...physical, converted_type: 'DECIMAL', precision, scale, logical_type };
  }
  const unit = type.precision === 9 ? 'NANOS' : 'MICROS';
  const isAdjustedToUTC = type.kind === 'timestamptz';
  return {
    type: 'INT64',
    converted_type: isAdjustedToUTC && unit === 'MICROS' ? 'TIMESTAMP_MICROS' : undefined,
    logical_type: { type: type.kind === 'time' ? 'TIME' : 'TIMESTAMP', isAdjustedToUTC, unit },
  };
}
