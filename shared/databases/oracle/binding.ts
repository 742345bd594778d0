import type { Kind } from '../../buffer/types.ts';
import { type Binding, bareText, interleave } from '../binding.ts';
import { wordsOf } from '../lexer.ts';
import { syntax } from './syntax.ts';

const MOMENT = 'YYYY-MM-DD"T"HH24:MI:SS.FF9';
const CONVERSIONS: Partial<Record<Kind, (marker: string) => string>> = {
  float32: (marker) => `TO_BINARY_FLOAT(${marker})`,
  float64: (marker) => `TO_BINARY_DOUBLE(${marker})`,
  bytes: (marker) => `HEXTORAW(${marker})`,
  date: (marker) => `TO_DATE(${marker}, 'YYYY-MM-DD')`,
  timestamp: (marker) => `TO_TIMESTAMP(${marker}, '${MOMENT}')`,
  timestamptz: (marker) => `TO_TIMESTAMP_TZ(${marker}, '${MOMENT}TZH:TZM')`,
};

export const binding: Binding = {
  text(printed, type) {
    if (type.kind.startsWith('float')) return printed.replace('Infinity', 'Inf');
    if (!type.kind.startsWith('timestamp')) return bareText(printed, type);
    const [, digits = '', offset] = /^(?:\.(\d+))?(.*)$/.exec(printed.slice(19)) ?? [];
    return `${printed.slice(0, 19)}.${digits.padEnd(9, '0')}${offset === 'Z' ? '+00:00' : offset}`;
  },
  value: (marker, { kind }) =>
    CONVERSIONS[kind]?.(marker) ?? (/^(bool|int|decimal|number)/.test(kind) ? `TO_NUMBER(${marker})` : marker),
  statement(pieces, parameters) {
    const values = parameters.map(({ marker, type }) => (marker === 'NULL' ? marker : binding.value(marker, type)));
    const sql = interleave(pieces, values);
    // A block of PL/SQL must end with a semicolon.
    return /^(begin|declare) .*[^;]$/.test(wordsOf(sql, syntax)) ? `${sql}\n;` : sql;
  },
};
