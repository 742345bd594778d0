import { loadIconv } from '../buffer/code-page.ts';
import { nameKey } from '../buffer/types.ts';
import type { ReadOptions } from '../formats/options.ts';
import { SOURCE_FORMATS } from '../formats/options.ts';
import { nearest } from '../suggest.ts';
import { EMPTY_CELLS, ESCAPES, EXTRA_DIGITS, SHORT_ROWS, SKIP_OR_LOAD } from './choices.ts';
import type { Field } from './field.ts';

const TABLES = ['csv', 'fixed', 'xlsx'];
const TEXTS = ['csv', 'fixed', 'json', 'jsonl', 'xml'];

/** The options that say how files are read, and the formats that each applies to. */
export const READ_OPTIONS: Readonly<Record<keyof ReadOptions, readonly string[]>> = {
  format: SOURCE_FORMATS,
  encoding: TEXTS,
  members: SOURCE_FORMATS,
  separator: ['csv'],
  lineEnd: ['csv', 'fixed'],
  quote: ['csv'],
  escape: ['csv'],
  header: TABLES,
  skipLines: TABLES,
  skipAfterHeader: TABLES,
  footerRows: TABLES,
  comment: TABLES,
  totals: TABLES,
  emptyRows: TABLES,
  shortRows: ['csv', 'fixed'],
  emptyCells: ['csv', 'fixed'],
  extraDigits: [...TEXTS, 'xlsx'],
  nulls: [...TEXTS, 'xlsx'],
  trim: [...TABLES, 'xml'],
  widths: ['fixed'],
  recordsAt: ['json', 'jsonl', 'xml'],
  flatten: ['json', 'jsonl', 'xml'],
  namespaces: ['xml'],
  sheet: ['xlsx'],
  range: ['xlsx'],
};

const LINE_ENDS = new Map(Object.entries({ lf: '\n', crlf: '\r\n', cr: '\r', none: '' }));
const MOST_WIDTH = 1 << 20;
/** A lone column is the whole line, so its separator is one that text does not hold. */
export const NO_SEPARATOR = '\x1f';

const SSIS_DEFAULTS: ReadOptions = {
  separator: ',',
  quote: '',
  header: false,
  skipLines: 0,
  footerRows: 0,
  totals: 'load',
  emptyRows: 'load',
  emptyCells: 'zero',
  extraDigits: 'drop',
  trim: false,
};

/** Fills in what `defaults: ssis` stands for, as far as it applies to the format. */
function withSsisDefaults(options: ReadOptions, format: string): ReadOptions {
  const { quote, header } = options;
  const defaults: ReadOptions = {
    ...SSIS_DEFAULTS,
    ...(format === 'csv' && { shortRows: 'pad' }),
    ...(quote && { escape: 'double' }),
    ...(header && { skipAfterHeader: 0 }),
  };
  const unset = (Object.keys(defaults) as (keyof ReadOptions)[]).filter(
    (key) => options[key] === undefined && READ_OPTIONS[key].includes(format),
  );
  return { ...options, ...Object.fromEntries(unset.map((key) => [key, defaults[key]])) };
}

/** Reads the options of `source` that say how bytes become cells. */
export function resolveReading(field: Field, defaults?: 'ssis'): ReadOptions {
  const at = (key: keyof ReadOptions): Field => field.at(key);
  const implied = at('widths').given ? 'fixed' : defaults && 'csv';
  const format = at('format').given ? at('format').choice(SOURCE_FORMATS) : implied;
  const lineEnd = at('lineEnd').text();
  const given: ReadOptions = {
    format,
    encoding: readEncoding(at('encoding')),
    members: readTexts(at('members')),
    separator: readSeparator(at('separator')),
    lineEnd: lineEnd && (LINE_ENDS.get(lineEnd.toLowerCase()) ?? lineEnd),
    quote: at('quote').anyText() === '' ? '' : at('quote').character(),
    escape: at('escape').choice(ESCAPES),
    header: at('header').boolean(),
    skipLines: at('skipLines').integer(0),
    skipAfterHeader: at('skipAfterHeader').integer(0),
    footerRows: at('footerRows').integer(0, 1000),
    comment: at('comment').text(),
    totals: at('totals').choice(SKIP_OR_LOAD),
    emptyRows: at('emptyRows').choice(SKIP_OR_LOAD),
    shortRows: at('shortRows').choice(SHORT_ROWS),
    emptyCells: at('emptyCells').choice(EMPTY_CELLS),
    extraDigits: at('extraDigits').choice(EXTRA_DIGITS),
    nulls: readTexts(at('nulls'), (each) => each.anyText()),
    trim: at('trim').boolean(),
    widths: readWidths(at('widths')),
    recordsAt: readKeys(at('recordsAt')),
    flatten: at('flatten').boolean(),
    namespaces: readNamespaces(at('namespaces')),
    sheet: readTexts(at('sheet')),
    range: readRange(at('range')),
  };
  const options = defaults && format ? withSsisDefaults(given, format) : given;
  const { separator, quote } = options;
  if (quote && separator?.includes(quote)) at('quote').wrong(`must differ from ${at('separator').name}.`);
  if (separator !== undefined && separator === options.lineEnd)
    at('lineEnd').wrong(`must differ from ${at('separator').name}.`);
  if (format === 'fixed' && !at('widths').given) at('widths').wrong('is missing. Give each field of fixed-width text.');
  if (options.lineEnd === '' && (!options.widths || options.widths.some(({ width }) => width === undefined)))
    at('lineEnd').wrong(`can be none only where ${at('widths').name} gives every field a number.`);
  for (const [key, formats] of format ? Object.entries(READ_OPTIONS) : [])
    if (format && !formats.includes(format))
      field.at(key).refuse(`applies only to ${formats.join(', ')}, and the format is ${format}.`);
  return options;
}

export function readEncoding(field: Field): string | undefined {
  const name = field.text();
  if (name === undefined || /^utf[-_ ]?8$/i.test(name)) return undefined;
  // iconv-lite also knows Node's ways of writing bytes as text, which are not character sets.
  if (loadIconv().encodingExists(name) && !/^(base64|hex)$/i.test(name)) return name;
  const common = ['utf-8', 'utf-16le', 'utf-16be', 'windows-1252', 'latin1', 'iso-8859-15', 'shift_jis', 'gbk'];
  const near = nearest(name, common);
  const hint = near === undefined ? `Common ones are ${common.join(', ')}.` : `Did you mean "${near}"?`;
  return field.wrong(`${field.shown} is not a known encoding. ${hint}`);
}

export function readTexts(field: Field, read = (each: Field): string | undefined => each.text()): string[] | undefined {
  return field.given ? field.items().flatMap((each) => read(each) ?? []) : undefined;
}

function readSeparator(field: Field): string | undefined {
  const text = field.anyText();
  if (text?.toLowerCase() === 'tab' || text === '\\t') return '\t';
  if (text?.toLowerCase() === 'none') return NO_SEPARATOR;
  return text === undefined || /^[^\0\r\n]{1,32}$/u.test(text)
    ? text
    : field.wrong('must be up to 32 characters in quotes, such as "|", or the word tab.');
}

function readKeys(field: Field): string[] | undefined {
  if (Array.isArray(field.value)) return field.items().flatMap((key) => key.anyText() ?? []);
  const text = field.text();
  const keys = text?.includes('/') ? text.replace(/^\/+/, '').split('/') : text?.split('.');
  return keys?.includes('') ? field.wrong('must be keys with dots between them, such as data.items.') : keys;
}

function readWidths(field: Field): ReadOptions['widths'] {
  if (!field.given) return undefined;
  const entries = field.entries();
  if (entries.length === 0) return field.wrong('must be a map of names and widths, such as { id: 6, name: 20 }.');
  const seen = new Set<string>();
  return entries.map(([name, width], index) => {
    if (seen.has(nameKey(name))) width.wrong('is named twice.');
    seen.add(nameKey(name));
    return width.written === 'rest' && index === entries.length - 1
      ? { name }
      : { name, width: width.integer(1, MOST_WIDTH) ?? 1 };
  });
}

function readNamespaces(field: Field): ReadOptions['namespaces'] {
  return field.given
    ? Object.fromEntries(field.entries().map(([prefix, uri]) => [prefix, uri.text() ?? '']))
    : undefined;
}

function readRange(field: Field): string | undefined {
  const range = field.text()?.replaceAll('$', '').toUpperCase();
  return range === undefined || /^[A-Z]{1,3}([1-9]\d{0,6})?(:[A-Z]{1,3}([1-9]\d{0,6})?)?$/.test(range)
    ? range
    : field.wrong('must be cells such as B3:F200, or B3:F to the last row.');
}
