import { MAX_DECIMAL_DIGITS, nameKey, parseType, TYPE_NAMES } from '../buffer/types.ts';
import { suggest } from '../suggest.ts';
import type { Field } from './field.ts';
import type { DeclaredColumn } from './settings.ts';

/** Reads a map from names to types. */
export function readColumns(field: Field): DeclaredColumn[] {
  const columns: DeclaredColumn[] = [];
  const seen = new Set<string>();
  let split = false;
  for (const [name, entry] of field.entries()) {
    // In `{ a: decimal(12,2) }` YAML sees the value `decimal(12` and then the key `2)`.
    if (split && /^\d+\s*\)$/.test(name)) continue;
    if (nameKey(name) === '') entry.wrong('a column needs a name.');
    else if (seen.has(nameKey(name))) entry.wrong('is declared twice. Case and padding do not count in names.');
    seen.add(nameKey(name));
    const text = entry.text();
    split = /^decimal\s*\(\s*\d+$/i.test(text ?? '');
    if (text === undefined) continue;
    const type = parseType(text);
    if (type) columns.push({ name, type });
    else if (split) entry.wrong('the type ends at its comma. Inside { }, put it in quotes: "decimal(12,2)".');
    else entry.wrong(`${entry.shown} is not a type. ${typeHint(text)}`);
  }
  return columns;
}

function typeHint(text: string): string {
  if (/^(decimal|numeric)/i.test(text)) {
    return `Write decimal(p,s), with p from 1 to ${MAX_DECIMAL_DIGITS} and s at most p.`;
  }
  // By edits alone `int` is nearest to the narrowest integer, which is seldom the one that is meant.
  return suggest(
    /^(big)?int(eger)?$/i.test(text) ? 'int64' : text.replace(/^(string|varchar.*)$/i, 'text'),
    TYPE_NAMES,
  );
}
