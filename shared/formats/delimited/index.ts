import type { Format, FormatEntry } from '../format.ts';
import { guessCut } from './cuts.ts';
import { type DelimitedLayout, DelimitedScanner } from './scanner.ts';
import { sniff } from './sniff.ts';

export const delimited: Format<DelimitedLayout> = {
  open: sniff,
  guessCut,
  scanner: (span, layout) => new DelimitedScanner(span, layout),
};

export const csv: FormatEntry = {
  extensions: /\.(csv|tsv|psv|tab|txt|dat)$/i,
  reader: delimited,
  writer: { title: 'delimited text', extensions: ['.csv', '.txt', '.tsv'], encoder: () => import('./encoder.ts') },
};
