import { DatePattern } from '../buffer/text/date-pattern.ts';
import { messageOf } from '../errors.ts';
import { nearest } from '../suggest.ts';
import { DATE_ORDERS, DECIMAL_MARKS, THOUSANDS_MARKS } from './choices.ts';
import type { Field } from './field.ts';
import { readTexts } from './resolve-reading.ts';
import type { Spelling } from './settings.ts';

/** Reads the options of `source` that say how text becomes values. */
export function resolveSpelling(field: Field): Spelling {
  const thousands = field.at('thousandsMark').choice(THOUSANDS_MARKS);
  const decimalMark = field.at('decimalMark').choice(DECIMAL_MARKS);
  if (thousands !== undefined && thousands === decimalMark)
    field.at('thousandsMark').wrong(`must differ from ${field.at('decimalMark').name}.`);
  return {
    decimalMark: decimalMark ?? (thousands === '.' ? ',' : thousands === ',' ? '.' : undefined),
    thousandsMark: thousands === 'space' ? ' ' : thousands === 'none' ? '' : thousands,
    booleans: readBooleans(field.at('booleans')),
    dateFormats: readTexts(field.at('dateFormat'), readDateFormat),
    dateOrder: field.at('dateOrder').choice(DATE_ORDERS),
    timeZone: readTimeZone(field.at('timeZone')),
  };
}

/** The same options, out of a source. */
export function spellingOf({
  decimalMark,
  thousandsMark,
  booleans,
  dateFormats,
  dateOrder,
  timeZone,
}: Spelling): Spelling {
  return { decimalMark, thousandsMark, booleans, dateFormats, dateOrder, timeZone };
}

function readBooleans(field: Field): Spelling['booleans'] {
  const [yes, no] = readTexts(field) ?? [];
  if (field.given && (field.items().length !== 2 || (yes !== undefined && yes.toLowerCase() === no?.toLowerCase())))
    return field.wrong('must be two words, for true and for false, such as [ja, nein].');
  return yes === undefined || no === undefined ? undefined : [yes, no];
}

function readDateFormat(field: Field): string | undefined {
  const pattern = field.text();
  try {
    if (pattern !== undefined) new DatePattern(pattern);
    return pattern;
  } catch (error) {
    return field.wrong(messageOf(error));
  }
}

function readTimeZone(field: Field): string | undefined {
  const zone = field.text();
  if (zone === undefined) return undefined;
  if (/^(utc|z)$/i.test(zone)) return 'UTC';
  if (/^[+-](0\d|1[0-5]):[0-5]\d$/.test(zone)) return zone;
  if (/^[a-z]/i.test(zone) && isNamedZone(zone)) return zone;
  const near = nearest(zone, Intl.supportedValuesOf('timeZone'));
  const hint = near ? `Did you mean "${near}"?` : 'Use UTC, an offset such as +05:30, or a name such as Europe/Paris.';
  return field.wrong(`${field.shown} is not a time zone. ${hint}`);
}

function isNamedZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en-US', { timeZone });
    return true;
  } catch {
    return false;
  }
}
