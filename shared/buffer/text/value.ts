import { textColumn } from '../builder.ts';
import { convert } from '../convert.ts';
import { type ColumnType, TEXT } from '../types.ts';
import { printAll } from './print.ts';

/** One value, read by the rules for a file's and printed again; or why it is not of this type. */
export function respell(text: string, type: ColumnType): { text: string | null } | { reason: string } {
  if (type.kind === 'text') return { text };
  let reason: string | undefined;
  const converted = convert(textColumn([text]), TEXT, type, 1, { decimalMark: '.' }, (_, why) => {
    reason = why;
  });
  return reason === undefined ? { text: printAll(converted, type, 1)[0] } : { reason };
}
