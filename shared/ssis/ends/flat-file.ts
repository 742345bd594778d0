import { NO_SEPARATOR } from '../../formats/read-options.ts';
import { literal } from '../../pipeline/write.ts';
import type { Component } from '../component.ts';
import { type Element, expressionFor, isTrue, unescaped } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import { type Locale, localeOf } from './locale.ts';
import { detailsOf, managerOf } from './managers.ts';
import { type Place, placeOf } from './paths.ts';
import { constantOf } from './properties.ts';

export interface FileColumn {
  readonly name: string;
  /** What ends it. One with none has a `width`. */
  readonly delimiter: string;
  readonly width: number;
  readonly qualified: boolean;
}

/** What a FLATFILE or MULTIFLATFILE connection manager says of its files. */
export interface FlatFile {
  readonly place: Place;
  readonly columns: readonly FileColumn[];
  /** Undefined where the columns have widths. */
  readonly separator?: string;
  /** Empty where records follow each other with nothing between. */
  readonly lineEnd: string;
  readonly headerLineEnd: string;
  readonly qualifier: string;
  readonly header: boolean;
  /** Lines above the header, and rows below it, that are not read. */
  readonly skipped: readonly [above: number, below: number];
  readonly padsShortRows: boolean;
  readonly codePage: number;
  readonly locale: Locale;
}

export function flatFileOf(component: Component): FlatFile {
  const { setting } = component;
  const manager = managerOf(setting, ...component.connection);
  const details = detailsOf(manager);
  const get = (property: string): string | undefined => {
    const expression = expressionFor(manager, property);
    return expression ? constantOf(setting, property, expression) : details.get(property);
  };
  const columns = details.all('FlatFileColumns/FlatFileColumn').map(columnOf);
  const last = columns.at(-1);
  if (!last) throw new Unconvertible('Flat file', `${manager.get('ObjectName')} has no columns. Describe the file.`);
  const delimiters = new Set(columns.slice(0, -1).map(({ delimiter }) => delimiter));
  const [between = last.delimiter && get('Format') !== 'RaggedRight' ? undefined : ''] = delimiters;
  if (delimiters.size > 1 || (between && !last.delimiter) || /[\r\n]/.test(between ?? ''))
    throw new Unconvertible(
      'Flat file',
      'its columns have different delimiters, or line breaks between them. Read each line as one column, and cut it with TOKEN or a script.',
    );
  const qualifier = unescaped(get('TextQualifier') ?? '');
  const own = Number(component.element.get('localeId'));
  return {
    place: placeOf(setting, manager),
    columns,
    separator: between === '' ? undefined : (between ?? NO_SEPARATOR),
    lineEnd: last.delimiter,
    headerLineEnd: unescaped(get('HeaderRowDelimiter') ?? '') || last.delimiter,
    qualifier: qualifier === '<none>' || !columns.some(({ qualified }) => qualified) ? '' : qualifier,
    header: isTrue(get('ColumnNamesInFirstDataRow')),
    skipped: [Number(get('HeaderRowsToSkip')) || 0, Number(get('DataRowsToSkip')) || 0],
    padsShortRows: isTrue(get('AlwaysCheckForRowDelimiters') ?? 'True'),
    codePage: isTrue(get('Unicode')) ? 1200 : Number(get('CodePage')) || 1252,
    locale: localeOf((own > 0 && own) || Number(get('LocaleID')) || setting.locale),
  };
}

function columnOf(column: Element): FileColumn {
  return {
    name: column.get('ObjectName') ?? '',
    delimiter:
      column.get('ColumnType') === 'Delimited' || !Number(column.get('ColumnWidth'))
        ? unescaped(column.get('ColumnDelimiter') ?? '')
        : '',
    width: Number(column.get('ColumnWidth')) || 0,
    qualified: column.is('TextQualified'),
  };
}

const WORDS = new Map([
  ['\r\n', 'crlf'],
  ['\n', 'lf'],
  ['\r', 'cr'],
  ['', 'none'],
]);

export function separatorFor(text: string): string {
  return text === '\t' ? 'tab' : literal(text);
}

export function lineEndFor(text: string): string {
  return WORDS.get(text) ?? literal(text);
}
