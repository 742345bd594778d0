import type { Span } from './format.ts';
import { CR } from './lines.ts';

/** What a `rewrite` worked out, as the start of its text. That is how it reaches `open`, on whichever thread. */
export function preamble(facts: object): string {
  return `${JSON.stringify(facts)}\r`;
}

/** The facts, and where the text after them starts. */
export function readPreamble<Facts>({ bytes, start }: Span): [Facts, number] {
  const end = bytes.indexOf(CR, start);
  return [JSON.parse(bytes.toString('utf8', start, end)), end + 1];
}
