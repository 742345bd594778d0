import type { ColumnType } from '../buffer/types.ts';

/** How a value of any type is sent as a text parameter. */
export interface Binding {
  /** The parameter for a value, from its text as `printer` has it. */
  text(printed: string, type: ColumnType): string;
  /** The value, as SQL over the parameter's marker or over NULL. */
  value(marker: string, type: ColumnType): string;
  /** A user's statement, with a parameter between each two pieces. Left out, each stands there as `value` has it. */
  statement?(pieces: readonly string[], parameters: readonly Parameter[]): string;
}

export interface Parameter {
  /** `$1`, `$2` and so on, or `NULL`. */
  readonly marker: string;
  readonly type: ColumnType;
}

/** SQL with one of the values between each two pieces. */
export function interleave(pieces: readonly string[], values: readonly string[]): string {
  return pieces.reduce((sql, piece, index) => `${sql} ${values[index - 1]} ${piece}`);
}

/** `Binding.text` for a database that reads bytes as bare hex digits, and booleans as 0 and 1. */
export function bareText(printed: string, { kind }: ColumnType): string {
  if (kind === 'bool') return printed === 'true' ? '1' : '0';
  return kind === 'bytes' ? printed.slice(2) : printed;
}
