import { isDeepStrictEqual } from 'node:util';
import type { UnitReport } from '../engine/report.ts';
import type { ReadOptions } from '../formats/read-options.ts';

/** What was worked out alike for all the files of a pass, and the options for which it was not. */
export function workedOut(files: Iterable<UnitReport>): { agreed: ReadOptions; varying: string[] } {
  const found = [...files].flatMap(({ layout }) => layout?.found ?? []);
  const keys = [...new Set(found.flatMap(Object.keys))] as (keyof ReadOptions)[];
  const varying = keys.filter((key) => found.some((each) => !isDeepStrictEqual(each[key], found[0][key])));
  const agreed = keys.filter((key) => !varying.includes(key) && found[0][key] !== undefined);
  return { agreed: Object.fromEntries(agreed.map((key) => [key, found[0][key]])), varying };
}
