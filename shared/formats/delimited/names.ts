import { nameKey } from '../../buffer/types.ts';
import { DataError, show } from '../../errors.ts';
import type { Sample } from './sample.ts';

/** A field with no name gets one only if the sample shows values in it. */
export function nameColumns(
  sample: Sample,
  index: number,
  body: number,
  line: number,
  notices: string[],
): (string | null)[] {
  const header = sample.values(index).map((cell) => cell.text);
  if (header.some((written) => written.includes('\0'))) {
    throw new DataError({ line, reason: 'the header holds U+0000; if the file is UTF-16, set `encoding`' });
  }
  const sparse = header.filter((written) => written !== '').length * 2 <= header.length;
  const hint = sparse ? `; if the names are on the next line, set \`skipLines: ${line}\`` : '';
  const taken = new Set(header.map(nameKey));
  /** For each name, the number that its last copy got. */
  const copies = new Map<string, number>();
  return header.map((written, slot) => {
    const stem = written || `column${slot + 1}`;
    const key = nameKey(stem);
    if (written === '' && !taken.has(key)) {
      if (!sample.holds(body, slot, (cell) => cell.text !== '')) return null;
      notices.push(`the header has no name for field ${slot + 1}, so it is named ${show(stem)}${hint}`);
      return stem;
    }
    if (written !== '' && !copies.has(key)) {
      copies.set(key, 1);
      return written;
    }
    let copy = (copies.get(key) ?? 1) + 1;
    while (taken.has(`${key}_${copy}`)) copy++;
    if (written !== '') copies.set(key, copy);
    taken.add(`${key}_${copy}`);
    notices.push(`the header repeats ${show(stem)}, so field ${slot + 1} is named ${show(`${stem}_${copy}`)}`);
    return `${stem}_${copy}`;
  });
}
