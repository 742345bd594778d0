import { nameKey } from '../buffer/types.ts';

/** Columns are matched whatever their case, so a name that is taken gets a number. It never becomes one of `others`. */
export function numberCopies(names: readonly string[], others: readonly string[]): string[] {
  const reserved = new Set(others.map(nameKey));
  const copies = new Map<string, number>();
  return names.map((name) => {
    const key = nameKey(name);
    let copy = (copies.get(key) ?? 0) + 1;
    while (copy > 1 && reserved.has(`${key}_${copy}`)) copy++;
    copies.set(key, copy);
    return copy === 1 ? name : `${name}_${copy}`;
  });
}
