import { type ColumnType, MAX_DECIMAL_DIGITS, TEXT } from '../buffer/types.ts';
import { BINDINGS } from '../databases/binding.ts';
import type { DatabaseKind } from '../databases/index.ts';
import { typeSql } from '../databases/mssql/types.ts';
import { POSTGRES_QUOTED, tokensOf } from '../databases/result-shape.ts';
import type { Statement } from '../databases/source.ts';
import { ConfigError } from '../errors.ts';
import type { CommandSpec } from './model.ts';

const QUOTED: Readonly<Record<DatabaseKind, RegExp>> = {
  postgres: POSTGRES_QUOTED,
  duckdb: POSTGRES_QUOTED,
  mssql: /'[^']*'|"[^"]*"|\[(?:[^\]]|\]\])*\]|[@#][\w@#$]*/,
  oracle: /[nN]?[qQ]'(?:\[[\s\S]*?\]|\([\s\S]*?\)|\{[\s\S]*?\}|<[\s\S]*?>|(?<q>\S)[\s\S]*?\k<q>)'|'[^']*'|"[^"]*"/,
};

/** Stands where a placeholder was. No SQL holds it. */
const PLACEHOLDER = '\0';

/** Returns what makes the statement for a row, from the texts of its values for the `?` marks. */
export function statementMaker(
  { database, statement, columns }: CommandSpec,
  types: readonly ColumnType[],
): (printed: readonly (string | null)[]) => Statement {
  const sql = statement.pieces.join(PLACEHOLDER);
  const pieces = [''];
  const slots: ({ column: number } | { value: string })[] = [];
  let [from, marks, values] = [0, 0, 0];
  const tokens = [...tokensOf(sql, QUOTED[database])];
  for (const { text, at } of tokens) {
    if (/^\$\d/.test(text)) throw new ConfigError(`the statement has ${text}; write ? for each value`);
    if (at < from || (text !== '?' && text !== PLACEHOLDER)) continue;
    // Two stand for the operator of that name.
    const doubled = sql.startsWith('??', at);
    pieces[pieces.length - 1] += sql.slice(from, doubled ? at + 1 : at);
    from = at + (doubled ? 2 : 1);
    if (doubled) continue;
    slots.push(text === '?' ? { column: marks++ } : { value: statement.values[values++] });
    pieces.push('');
  }
  pieces[pieces.length - 1] += sql.slice(from);
  if (values !== statement.values.length)
    throw new ConfigError('a placeholder in SQL is bound as a value, so it cannot be a part of a string or a name');
  if (marks !== columns.length)
    throw new ConfigError(`the statement has ${marks} ?, and is given ${columns.length} columns; name one for each ?`);
  const isBlock = database === 'oracle' && /^(begin|declare)$/i.test(tokens[0]?.text) && tokens.at(-1)?.text !== ';';
  const binding = BINDINGS[database];

  return (printed) => {
    const params: string[] = [];
    let [declarations, text] = ['', pieces[0]];
    for (const [index, slot] of slots.entries()) {
      const given = 'value' in slot ? slot.value : printed[slot.column];
      const type = 'value' in slot ? TEXT : narrowed(types[slot.column], given ?? '0');
      const marker = given === null ? 'NULL' : `$${params.push(binding.text(given, type))}`;
      let value = given === null && database !== 'duckdb' ? marker : binding.value(marker, type);
      // EXEC takes variables, and no expressions.
      if (database === 'mssql' && (value !== marker || given === null)) {
        declarations += `DECLARE @millrace${index} ${typeSql(type)} = ${value}; `;
        value = `@millrace${index}`;
        // Babelfish ignores the style of a CONVERT, and would store the hex digits themselves.
        if (type.kind === 'bytes' && given !== null)
          declarations += `IF DATALENGTH(${value}) * 2 <> LEN(${marker}) THROW 50000, 'this server cannot take bytes from a SQL command', 1; `;
      }
      text += ` ${value} ${pieces[index + 1]}`;
    }
    return { text: `${declarations}${text}${isBlock ? '\n;' : ''}`, params };
  };
}

/** Not every database has numbers of any size, or nanoseconds in all years. Most values need neither. */
function narrowed(type: ColumnType, printed: string): ColumnType {
  if (type.kind === 'timestamp' && type.precision > 6 && !/\.\d{7}/.test(printed)) return { ...type, precision: 6 };
  const [, whole, fraction = ''] = (type.kind === 'number' && /^-?(\d+)(?:\.(\d+))?$/.exec(printed)) || [];
  if (whole === undefined || whole.length + fraction.length > MAX_DECIMAL_DIGITS) return type;
  return { kind: 'decimal', precision: whole.length + fraction.length, scale: fraction.length };
}
