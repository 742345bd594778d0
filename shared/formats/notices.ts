import type { LineNotice } from './format.ts';

const LINES_NAMED = 3;
const MOST_KEPT = 80;

/** Keeps one more line of each text than is named, which tells that there were more. */
export function addNotice(kept: LineNotice[], line: number, text: string): void {
  let same = 0;
  for (const notice of kept) if (notice.text === text) same++;
  if (same <= LINES_NAMED && kept.length < MOST_KEPT) kept.push({ line, text });
}

/** Adds notices whose lines count from below `above` others. */
export function addNotices(kept: LineNotice[], more: readonly LineNotice[], above: number): LineNotice[] {
  for (const { line, text } of more) addNotice(kept, above + line, text);
  return kept;
}

export function describeNotices(notices: readonly LineNotice[]): string[] {
  const byText = new Map<string, number[]>();
  for (const { line, text } of notices.toSorted((a, b) => a.line - b.line))
    byText.set(text, [...(byText.get(text) ?? []), line]);
  return [...byText].map(([text, lines]) => {
    const more = lines.length > LINES_NAMED ? ' and more' : '';
    return `line${lines.length > 1 ? 's' : ''} ${lines.slice(0, LINES_NAMED).join(', ')}${more}: ${text}`;
  });
}
