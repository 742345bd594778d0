import { type ColumnType, type Kind, TEXT } from '../buffer/types.ts';
import { typeSql as duckdbType } from './duckdb/types.ts';
import type { DatabaseKind } from './index.ts';
import { typeSql as mssqlType } from './mssql/types.ts';

/** How a value of any type is sent as a text parameter. */
export interface Binding {
  /** The parameter for a value, from its text as `printer` has it. */
  text(printed: string, type: ColumnType): string;
  /** The value, as SQL over the parameter's marker or over NULL. */
  value(marker: string, type: ColumnType): string;
}

const hexOrSame = (printed: string, { kind }: ColumnType): string => (kind === 'bytes' ? printed.slice(2) : printed);
const bit = (printed: string): string => (printed === 'true' ? '1' : '0');

const MOMENT = 'YYYY-MM-DD"T"HH24:MI:SS.FF9';
const ORACLE: Partial<Record<Kind, (marker: string) => string>> = {
  float32: (marker) => `TO_BINARY_FLOAT(${marker})`,
  float64: (marker) => `TO_BINARY_DOUBLE(${marker})`,
  bytes: (marker) => `HEXTORAW(${marker})`,
  date: (marker) => `TO_DATE(${marker}, 'YYYY-MM-DD')`,
  timestamp: (marker) => `TO_TIMESTAMP(${marker}, '${MOMENT}')`,
  timestamptz: (marker) => `TO_TIMESTAMP_TZ(${marker}, '${MOMENT}TZH:TZM')`,
};

export const BINDINGS: Readonly<Record<DatabaseKind, Binding>> = {
  // The server reads a parameter as the type that its place needs, and refuses 1.5 for an integer.
  postgres: { text: (printed) => printed, value: (marker) => marker },
  // Left as text, 1.5 would be rounded to meet an integer.
  duckdb: {
    text: hexOrSame,
    value(marker, type) {
      if (type.kind === 'text') return marker;
      if (type.kind === 'bytes') return `unhex(CAST(${marker} AS VARCHAR))`;
      return `CAST(CAST(${marker} AS VARCHAR) AS ${duckdbType(type)})`;
    },
  },
  mssql: {
    text: (printed, type) => (type.kind === 'bool' ? bit(printed) : hexOrSame(printed, type)),
    value(marker, type) {
      if (type.kind === 'bytes') return `CONVERT(varbinary(max), ${marker}, 2)`;
      return mssqlType(type) === mssqlType(TEXT) ? marker : `CAST(${marker} AS ${mssqlType(type)})`;
    },
  },
  oracle: {
    text(printed, type) {
      if (type.kind === 'bool') return bit(printed);
      if (type.kind.startsWith('float')) return printed.replace('Infinity', 'Inf');
      if (!type.kind.startsWith('timestamp')) return hexOrSame(printed, type);
      const [, digits = '', offset] = /^(?:\.(\d+))?(.*)$/.exec(printed.slice(19)) ?? [];
      return `${printed.slice(0, 19)}.${digits.padEnd(9, '0')}${offset === 'Z' ? '+00:00' : offset}`;
    },
    value: (marker, { kind }) =>
      ORACLE[kind]?.(marker) ?? (/^(bool|int|decimal|number)/.test(kind) ? `TO_NUMBER(${marker})` : marker),
  },
};
