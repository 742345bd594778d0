import type { Quoting } from '../buffer/encoder.ts';

export const SOURCE_FORMATS = ['csv', 'fixed', 'json', 'jsonl', 'xml', 'xlsx', 'parquet'] as const;
export const TARGET_FORMATS = ['csv', 'jsonl', 'xlsx', 'parquet'] as const;

/** How bytes become cells. What is left out is worked out from each file. */
export interface ReadOptions {
  /** Left out, the file's extension decides, and an unknown one is delimited text. */
  readonly format?: (typeof SOURCE_FORMATS)[number];
  /** A name that iconv-lite knows. Left out, UTF-8. */
  readonly encoding?: string;
  /** Any text with no line break. */
  readonly separator?: string;
  /** The only text that ends a row. Empty where fixed-width records follow each other with nothing between. */
  readonly lineEnd?: string;
  /** One ASCII character, or empty where nothing is quoted. */
  readonly quote?: string;
  /** How a quote is written inside quotes. */
  readonly escape?: 'double' | 'backslash';
  readonly header?: boolean;
  /** Lines above the header, or above the first row. */
  readonly skipLines?: number;
  /** Rows between the header and the data, such as one of units. */
  readonly skipAfterHeader?: number;
  /** Rows at the end that are not data. Empty rows do not count. */
  readonly footerRows?: number;
  /** What a line starts with if it is not data. */
  readonly comment?: string;
  /** Values that stand for NULL. */
  readonly nulls?: readonly string[];
  /** What becomes of a row that seems to hold totals. */
  readonly totals?: 'skip' | 'load';
  readonly emptyRows?: 'skip' | 'load';
  /** `pad` gives NULL for the fields that a row lacks at its end. */
  readonly shortRows?: 'fail' | 'pad';
  /** `nulls` makes `""` NULL too, and `zero` gives each NULL the zero of its type. */
  readonly emptyCells?: 'nulls' | 'zero';
  /** `drop` reads a float as the nearest, and cuts a decimal's further places and a date's time. */
  readonly extraDigits?: 'fail' | 'drop';
  /** The fields of fixed-width text, in characters. The last has no width if it takes the rest of its line. */
  readonly widths?: readonly { readonly name: string; readonly width?: number }[];
  /** `false` keeps the spaces around unquoted values. */
  readonly trim?: boolean;
  /** The keys that lead to the array of records in a JSON document, or the elements that lead to a record in XML. */
  readonly recordsAt?: readonly string[];
  /** Whether what is nested in a record becomes columns of its own. */
  readonly flatten?: boolean;
  /** XML namespaces by the prefix that they have in `recordsAt` and in column names. */
  readonly namespaces?: Readonly<Record<string, string>>;
  /** Names or patterns of a workbook's sheets. */
  readonly sheet?: readonly string[];
  /** The cells of a sheet that hold the table, such as `B3:F` or `B3:F200`. */
  readonly range?: string;
  /** Names or patterns of the files in a zip archive. */
  readonly members?: readonly string[];
}

/** How rows become a file. */
export interface WriteOptions {
  readonly path: string;
  readonly format: (typeof TARGET_FORMATS)[number];
  /** A name that iconv-lite knows. Left out, UTF-8. */
  readonly encoding?: string;
  /** Whether text starts with a byte-order mark. */
  readonly bom?: boolean;
  readonly lineEnd?: 'lf' | 'crlf';
  /** Left out, values are quoted where they need it. */
  readonly quoting?: Quoting;
  readonly gzip?: boolean;
  /** The name of a workbook's sheet. */
  readonly sheet?: string;
  readonly separator: string;
  /** Left out, a header is written if the source's files name their columns. */
  readonly header?: boolean;
}
