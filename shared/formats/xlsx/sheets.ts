import { DataError, show } from '../../errors.ts';
import { type Bytes, someOf } from '../../storage/storage.ts';
import { openWorkbook, type Sheet, type Workbook } from './workbook.ts';

/** The sheets that the `sheet` option picks or, with none, the only visible one that has data. */
export async function chooseSheets(
  file: Bytes,
  patterns: readonly string[] | undefined,
  packed: number,
): Promise<{ chosen: { name: string; place: number }[]; notice?: string }> {
  const book = await openWorkbook(file, packed);
  const { sheets, parts } = book;
  parts.check([...sheets.map(({ path }) => path), book.strings ?? '', book.styles ?? '']);
  const chosen = patterns ? pick(sheets, patterns) : [await onlySheet(book)];
  const passed = sheets.filter(
    (sheet) => sheet.hidden && !chosen.includes(sheet) && (patterns?.some((each) => matches(each, sheet)) ?? true),
  );
  const notice = `hidden sheets were left out: ${namesOf(passed)}; \`sheet\` loads one by its name`;
  return {
    chosen: chosen.map((sheet) => ({ name: sheet.name, place: sheets.indexOf(sheet) })),
    notice: passed.length > 0 ? notice : undefined,
  };
}

function namesOf(sheets: readonly Sheet[]): string {
  return someOf(sheets.map(({ name }) => name));
}

/** Excel tells no names apart by case, and allows no `*` in them. */
function matches(pattern: string, { name }: Sheet): boolean {
  const pieces = pattern.split(/\*+/).map((piece) => piece.replace(/[\\^$.+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`^${pieces.join('.*')}$`, 'is').test(name);
}

function pick(sheets: readonly Sheet[], patterns: readonly string[]): Sheet[] {
  const isName = (pattern: string): boolean => !pattern.includes('*');
  const takes = (pattern: string, sheet: Sheet): boolean =>
    matches(pattern, sheet) && (isName(pattern) || !sheet.hidden);
  const chosen = sheets.filter((sheet) => patterns.some((pattern) => takes(pattern, sheet)));
  const missing = patterns.find((pattern) => isName(pattern) && !chosen.some((sheet) => takes(pattern, sheet)));
  if (missing === undefined && chosen.length > 0) return chosen;
  throw new DataError({
    reason: `has no sheet ${show(missing ?? patterns[0] ?? '')}, which \`sheet\` asks for; it has ${namesOf(sheets)}`,
  });
}

async function onlySheet(book: Workbook): Promise<Sheet> {
  const visible = book.sheets.filter(({ hidden }) => !hidden);
  const filled: Sheet[] = [];
  for (const sheet of visible.length > 1 ? visible : []) if (await hasData(book, sheet)) filled.push(sheet);
  if (visible.length > 0 && filled.length <= 1) return filled[0] ?? visible[0];
  throw new DataError({
    reason:
      visible.length === 0
        ? `has no visible sheet of cells; set \`sheet\` (--sheet) to one of its hidden ones: ${namesOf(book.sheets)}`
        : `has data in the sheets ${namesOf(filled)}; set \`sheet\` (--sheet) to those to load, or to * for all`,
  });
}

async function hasData({ parts }: Workbook, { path }: Sheet): Promise<boolean> {
  let found = false;
  const open = (_: string, __: unknown, parent: string | undefined): void => {
    found ||= parent === 'c';
  };
  for await (const _ of parts.visit(path, { open })) if (found) break;
  return found;
}
