import { DataError } from '../../errors.ts';
import type { Bytes } from '../../storage/storage.ts';
import { damaged, isOn, openParts, type Parts } from './parts.ts';
import { unescapeText } from './strings.ts';

const MOST_SHEETS = 10_000;

export interface Sheet {
  readonly name: string;
  readonly path: string;
  readonly hidden: boolean;
}

export interface Workbook {
  readonly parts: Parts;
  /** Those that have cells, and so no charts. */
  readonly sheets: readonly Sheet[];
  readonly date1904: boolean;
  /** Its writer left the formulas for Excel to work out. */
  readonly uncalculated: boolean;
  readonly strings?: string;
  readonly styles?: string;
}

/** An archive may have `packed` the file so many times. */
export async function openWorkbook(file: Bytes, packed = 1): Promise<Workbook> {
  const parts = await openParts(file, packed);
  const main = [...(await parts.relations('')).values()].find(({ type }) => type === 'officeDocument')?.path;
  if (main?.endsWith('.bin')) throw new DataError({ reason: 'is a binary workbook (.xlsb); save it as .xlsx' });
  if (main === undefined) {
    throw new DataError({
      reason: parts.has('META-INF/manifest.xml')
        ? 'is an OpenDocument file (.ods); save it as .xlsx'
        : 'is a zip archive with no workbook in it; to load its members, end its name in .zip',
    });
  }
  const related = await parts.relations(main);
  const sheets = new Map<string, Sheet>();
  let [date1904, uncalculated] = [false, false];
  await parts.describe(main, (element, attributes, parent) => {
    if (parent === undefined && element !== 'workbook')
      throw new DataError({ reason: 'is an office document, but no Excel workbook' });
    // Extensions have elements of the same names.
    if (element === 'workbookPr' && parent === 'workbook') date1904 = isOn(attributes.date1904);
    if (element === 'calcPr') uncalculated = isOn(attributes.fullCalcOnLoad);
    if (element !== 'sheet' || parent !== 'sheets') return;
    const name = unescapeText(attributes.name ?? '');
    const hidden = (attributes.state ?? 'visible') !== 'visible';
    const part = related.get(Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1] ?? '');
    // Old macro modules are hidden sheets with no part.
    if (part ? part.type !== 'worksheet' : hidden) return;
    if (!part || name === '' || sheets.has(name)) throw damaged('its list of sheets is wrong');
    if (sheets.size === MOST_SHEETS) throw new DataError({ reason: `has more than ${MOST_SHEETS} sheets` });
    sheets.set(name, { name, path: part.path, hidden });
  });
  const [strings, styles] = ['sharedStrings', 'styles'].map(
    (wanted) => [...related.values()].find(({ type }) => type === wanted)?.path,
  );
  return { parts, sheets: [...sheets.values()], date1904, uncalculated, strings, styles };
}
