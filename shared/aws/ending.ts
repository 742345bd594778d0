import type { Outcome } from '../job/schedule.ts';
import type { Summary } from '../summary/summary.ts';

/** What plan and commit tell the state machine when nothing is left to load. */
export type End =
  | { readonly next: 'succeed'; readonly summary: Summary }
  | { readonly next: 'fail'; readonly error: string; readonly cause: string };

type Counters = Pick<Summary, 'rows' | 'files' | 'buffers' | 'commits' | 'items' | 'seconds' | 'outcome'>;

/** A list in a payload is cut to this many bytes, and a text to as many characters: a cause may have 32,768. */
const MOST_BYTES = 24_000;
const LONGEST_LINE = 4000;
const LONGEST_ERROR_NAME = 256;
/** A failed execution has no output, so the last line of its cause tells what it did load. */
const COUNTERS = '\nLoaded: ';

/** The whole summary is in the work bucket. This fits a payload, however many items and columns there were. */
export function toEnd({ summary, error }: Outcome): End {
  if (summary && !error) {
    const { byItem, columns, notices, targets, tables, tasks } = summary;
    return {
      next: 'succeed',
      summary: {
        ...summary,
        statistics: summary.statistics && { ...summary.statistics, items: [] },
        flow: undefined,
        rejected: undefined,
        byItem: fitting(byItem),
        columns: fitting(columns),
        notices: fittingLines(notices),
        targets: fitting(targets),
        tables: tables && fitting(tables),
        tasks: tasks && fitting(tasks),
      },
    };
  }
  const { name = 'RunError', cause = '' } = error ?? {};
  const counters = summary ? COUNTERS + JSON.stringify(countersOf(summary)) : '';
  return { next: 'fail', error: name.slice(0, LONGEST_ERROR_NAME), cause: clip(cause, MOST_BYTES) + counters };
}

/** Takes the cause of a failed execution apart again. */
export function readCause(cause: string): { words: string; counters?: Counters } {
  const [, words, json] = new RegExp(`^(.*)${COUNTERS}(\\{"rows":[^\\n]*})$`, 's').exec(cause) ?? [];
  return json === undefined ? { words: cause } : { words, counters: JSON.parse(json) };
}

/** The first lines, and one that counts the others. */
export function fittingLines(lines: readonly string[]): string[] {
  const first = fitting(lines.map((line) => clip(line)));
  return first.length < lines.length ? [...first, `and ${lines.length - first.length} more`] : first;
}

export function clip(text: string, most: number = LONGEST_LINE): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

function countersOf({ rows, files, buffers, commits, items, seconds, outcome }: Summary): Counters {
  return { rows, files, buffers, commits, items, seconds, outcome };
}

function fitting<T>(list: readonly T[]): T[] {
  let bytes = 0;
  return list.filter((each) => {
    bytes += Buffer.byteLength(JSON.stringify(each));
    return bytes <= MOST_BYTES;
  });
}
