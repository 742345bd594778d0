import { DataError } from '../../errors.ts';
import { checkExpansion } from '../../storage/expansion.ts';
import { MAX_COLUMNS, type Stored } from '../format.ts';
import type { ReadOptions } from '../read-options.ts';
import { type Area, areaOf, lettersOf } from './area.ts';
import { Fields, flawed } from './fields.ts';
import { damaged } from './parts.ts';
import { SEPARATOR } from './reader.ts';
import { type Line, lineOf, RowFinder } from './rows.ts';
import { SharedStrings } from './strings.ts';
import { readLooks } from './styles.ts';
import { openWorkbook } from './workbook.ts';

/** How much of a sheet shows which columns its table is in. The `dimension` that it states is often wrong. */
const LOOK_AHEAD = { rows: 1000, characters: 4 << 20 };
const CHUNK_CHARACTERS = 1 << 16;

/** A sheet as the text that reader.ts scans. */
export async function* rewrite(file: Stored, options: ReadOptions): AsyncIterable<Uint8Array> {
  const book = await openWorkbook(file);
  const sheet = book.sheets.find(({ name }) => name === file.sheet);
  if (!sheet) throw damaged('the sheet is gone');
  const { parts } = book;
  const area = areaOf(options.range);
  const strings = await SharedStrings.read(parts, book.strings);
  const fields = new Fields(book, strings, await readLooks(parts, book.styles), options);
  const finder = new RowFinder(area);
  const text = new SheetText(area, options, file.size);
  for await (const _ of parts.visit(sheet.path, finder))
    for (const row of finder.rows.splice(0)) for (const chunk of text.add(lineOf(row, fields))) yield chunk;
  const { hidden, merged } = finder;
  if (hidden.count > 0) file.notice(`hidden rows were read like the others: ${hidden.count}, from row ${hidden.first}`);
  if (merged.count > 0)
    file.notice(`merged cells have their value in the first cell only: ${merged.count}, such as ${merged.first}`);
  yield* text.end();
}

/** Writes rows as lines of equal numbers of fields, each on the line of its number. */
class SheetText {
  readonly #area: Area;
  readonly #options: ReadOptions;
  readonly #stored: number;
  /** The rows that wait for the table's columns to be known. */
  #waiting: Line[] = [];
  #waitingCharacters = 0;
  #columns: Pick<Area, 'left' | 'right'> | undefined;
  #text = '';
  #lines = 0;
  #written = 0;

  constructor(area: Area, options: ReadOptions, stored: number) {
    this.#area = area;
    this.#options = options;
    this.#stored = stored;
  }

  *add(line: Line): Iterable<Uint8Array> {
    if (line.fields.length === 0 || this.#isSkipped(line)) return;
    this.#waiting.push(line);
    this.#waitingCharacters += line.length;
    if (this.#columns || this.#waiting.length >= LOOK_AHEAD.rows || this.#waitingCharacters >= LOOK_AHEAD.characters)
      yield* this.#writeWaiting();
  }

  *end(): Iterable<Uint8Array> {
    if (this.#waiting.length > 0) yield* this.#writeWaiting();
    yield this.#take();
  }

  #isSkipped({ number }: Line): boolean {
    return number < this.#area.top + (this.#options.skipLines ?? 0);
  }

  *#writeWaiting(): Iterable<Uint8Array> {
    this.#columns ??= this.#findColumns();
    const { left, right } = this.#columns;
    const { emptyRows } = this.#options;
    for (const line of this.#waiting.splice(0)) {
      while (++this.#lines < line.number) {
        this.#text += emptyRows === 'load' ? `${SEPARATOR.repeat(right - left)}\n` : '\n';
        if (this.#text.length >= CHUNK_CHARACTERS) yield this.#take();
      }
      this.#text += this.#print(line, left, right);
      if (this.#text.length >= CHUNK_CHARACTERS) yield this.#take();
    }
  }

  #findColumns(): Pick<Area, 'left' | 'right'> {
    const { range } = this.#options;
    const rows = this.#waiting.filter((line) => !this.#isComment(line));
    const first = Math.min(this.#area.right, ...rows.map(({ columns }) => columns[0]));
    const left = range === undefined ? first : this.#area.left;
    const used = Math.max(left, ...rows.map(({ columns }) => columns[columns.length - 1]));
    const right = range?.includes(':') ? this.#area.right : used;
    if (right - left < MAX_COLUMNS) return { left, right };
    throw new DataError({
      reason: `has cells from column ${lettersOf(left)} to ${lettersOf(right)}, and the most columns are ${MAX_COLUMNS}; set \`range\``,
    });
  }

  #isComment({ fields: [first] }: Line): boolean {
    const { comment } = this.#options;
    return comment !== undefined && first.startsWith(comment, first[0] === '"' ? 1 : 0);
  }

  #print(line: Line, left: number, right: number): string {
    const { number, columns, fields } = line;
    if (columns[0] <= left && this.#isComment(line)) return `${this.#options.comment}\n`;
    const stray = columns[0] < left ? columns[0] : columns.find((column) => column > right);
    let text = stray === undefined ? '' : flawed('o', `${lettersOf(stray)}${number}`);
    let at = left;
    for (let index = 0; index < columns.length; index++) {
      const column = columns[index];
      if (stray !== undefined && (column <= left || column > right)) continue;
      text += (column - at === 1 ? SEPARATOR : SEPARATOR.repeat(column - at)) + fields[index];
      at = column;
    }
    return `${text}${SEPARATOR.repeat(right - at)}\n`;
  }

  #take(): Uint8Array {
    const bytes = Buffer.from(this.#text);
    this.#text = '';
    // Shared strings and empty cells expand too.
    this.#written += bytes.length;
    checkExpansion(this.#written, this.#stored);
    return bytes;
  }
}
