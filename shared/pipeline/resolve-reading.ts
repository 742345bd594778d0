import { READ_OPTIONS, type ReadOptions } from '../formats/read-options.ts';
import { SPELLING_OPTIONS, type Spelling } from '../formats/spelling-options.ts';
import { appliesTo, readOptions } from '../options/option.ts';
import type { Field } from './field.ts';

/** Reads the options of `source` that say how bytes become cells. */
export function resolveReading(field: Field, defaults?: 'ssis'): ReadOptions {
  const given = readOptions(READ_OPTIONS, field);
  const widths = field.at('widths');
  const format = field.at('format').given ? given.format : widths.given ? 'fixed' : defaults && 'csv';
  const options = { ...(defaults && format && ssisDefaults(given, format)), ...given, format };
  const { separator, quote, lineEnd } = options;
  const likeSeparator = `must differ from ${field.at('separator').name}.`;
  if (quote && separator?.includes(quote)) field.at('quote').wrong(likeSeparator);
  if (separator !== undefined && separator === lineEnd) field.at('lineEnd').wrong(likeSeparator);
  if (format === 'fixed' && !widths.given) widths.wrong('is missing. Give each field of fixed-width text.');
  if (lineEnd === '' && (!options.widths || options.widths.some(({ width }) => width === undefined)))
    field.at('lineEnd').wrong(`can be none only where ${widths.name} gives every field a number.`);
  for (const [key, option] of Object.entries(READ_OPTIONS))
    if (format && !appliesTo(option, format))
      field.at(key).refuse(`applies only to ${option.declaration.formats?.join(', ')}, and the format is ${format}.`);
  return options;
}

/** What `defaults: ssis` stands for, as far as it applies to the format. */
function ssisDefaults({ quote, header }: ReadOptions, format: string): ReadOptions {
  const defaults: ReadOptions = {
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
    ...(format === 'csv' && { shortRows: 'pad' }),
    ...(quote && { escape: 'double' }),
    ...(header && { skipAfterHeader: 0 }),
  };
  return Object.fromEntries(
    Object.entries(defaults).filter(([key]) => appliesTo(READ_OPTIONS[key as keyof ReadOptions], format)),
  );
}

/** Reads the options of `source` that say how text becomes values. */
export function resolveSpelling(field: Field): Spelling {
  const { dateFormat, ...spelling } = readOptions(SPELLING_OPTIONS, field);
  const { thousandsMark, decimalMark } = spelling;
  if (thousandsMark !== undefined && thousandsMark === decimalMark)
    field.at('thousandsMark').wrong(`must differ from ${field.at('decimalMark').name}.`);
  const implied = thousandsMark === '.' ? ',' : thousandsMark === ',' ? '.' : undefined;
  return { ...spelling, decimalMark: decimalMark ?? implied, dateFormats: dateFormat };
}
