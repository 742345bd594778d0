import { isUnicode, Repertoire } from '../buffer/repertoire.ts';
import { TARGET_FORMATS } from '../formats/options.ts';
import { QUOTINGS, TARGET_LINE_ENDS } from './choices.ts';
import type { Field } from './field.ts';
import { readEncoding } from './resolve-reading.ts';
import type { FileTarget } from './settings.ts';

export type FileOptions = Partial<Omit<FileTarget, 'kind' | 'path'>>;
type Format = FileTarget['format'];

/** The options that say how a file is written, and the formats that each applies to. */
const APPLIES_TO: Readonly<Record<keyof FileOptions, readonly Format[]>> = {
  format: TARGET_FORMATS,
  separator: ['csv'],
  header: ['csv', 'xlsx'],
  encoding: ['csv'],
  bom: ['csv'],
  lineEnd: ['csv'],
  quoting: ['csv'],
  gzip: ['csv', 'jsonl'],
  sheet: ['xlsx'],
};

export const FILE_OPTIONS = Object.keys(APPLIES_TO) as (keyof FileOptions)[];

const TITLES: Readonly<Record<Format, string>> = {
  csv: 'delimited text',
  jsonl: 'JSON Lines',
  xlsx: 'a workbook',
  parquet: 'Parquet',
};

/** What quoting, line ends, numbers, dates and bytes are written with. */
const PRINTED = '"\r\n\t,0123456789+-.:\\abcdefilnrstuxyINTZ';

export function readFileOptions(field: Field): FileOptions {
  const options: FileOptions = {
    format: field.at('format').choice(TARGET_FORMATS),
    separator: readSeparator(field.at('separator')),
    header: field.at('header').boolean(),
    encoding: readEncoding(field.at('encoding')),
    bom: field.at('bom').boolean(),
    lineEnd: field.at('lineEnd').choice(TARGET_LINE_ENDS),
    quoting: field.at('quoting').choice(QUOTINGS),
    gzip: field.at('gzip').boolean(),
    sheet: readSheet(field.at('sheet')),
  };
  const { encoding, separator = '', bom } = options;
  if (encoding === undefined || isUnicode(encoding)) return options;
  const repertoire = Repertoire.of(encoding);
  if (repertoire.lacking(PRINTED)) field.at('encoding').wrong('lacks characters that numbers and dates need.');
  else if (repertoire.lacking(separator)) field.at('separator').wrong(`has a character that ${encoding} lacks.`);
  if (bom && repertoire.lacking('\ufeff'))
    field.at('bom').wrong(`does not go with ${encoding}, which has no such mark.`);
  return options;
}

export function checkFileOptions(field: Field, options: FileOptions, format: Format): void {
  for (const key of FILE_OPTIONS)
    if (options[key] !== undefined && !APPLIES_TO[key].includes(format))
      field.at(key).wrong(`does not apply to ${TITLES[format]}${key === 'encoding' ? ', which is always UTF-8' : ''}.`);
}

function readSeparator(field: Field): string | undefined {
  const text = field.anyText();
  if (text === undefined) return undefined;
  if (/^(tab|\\t)$/i.test(text)) return '\t';
  if (text.includes('"')) return field.wrong('must not be the quote character, or hold it.');
  return /^[^\0\r\n]{1,32}$/u.test(text) ? text : field.wrong('must be 1 to 32 characters in quotes, or the word tab.');
}

/** Excel does not open a workbook that breaks these rules. */
function readSheet(field: Field): string | undefined {
  const name = field.text();
  if (name === undefined || (name.length <= 31 && !/[[\]:*?/\\\p{Cc}]|^'|'$|^history$/iu.test(name))) return name;
  return field.wrong(`must have at most 31 characters, none of [ ] : * ? / \\ and no ' at an end, and not be History.`);
}
