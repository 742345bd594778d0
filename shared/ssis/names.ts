import { nameKey } from '../buffer/types.ts';

/** A name, with a number after it if a pipeline would take it for one of the others. */
export function unique(name: string, others: readonly string[], separator = ' '): string {
  const taken = new Set(others.map(nameKey));
  let free = name;
  for (let count = 2; taken.has(nameKey(free)); count++) free = `${name}${separator}${count}`;
  return free;
}

/** As `unique`, and the name is then among those that are taken. */
export function claim(name: string, taken: string[], separator = ' '): string {
  const free = unique(name, taken, separator);
  taken.push(free);
  return free;
}
