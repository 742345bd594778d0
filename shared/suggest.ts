import { distance } from 'fastest-levenshtein';
import { show } from './errors.ts';

/** The candidate that `word` most likely stands for, if any is close. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const typed = word.toLowerCase();
  let best: string | undefined;
  let least = Math.min(Math.max(2, Math.floor(typed.length / 3)), typed.length - 1) + 1;
  for (const candidate of candidates) {
    const edits = distance(typed, candidate.toLowerCase());
    if (edits < least) [best, least] = [candidate, edits];
  }
  if (best !== undefined || typed.length < 3) return best;
  return candidates.find((candidate) => candidate.toLowerCase().includes(typed));
}

/** A sentence that names the nearest candidate, or else all of them. */
export function suggest(word: string, candidates: readonly string[]): string {
  const near = nearest(word, candidates);
  return near === undefined ? `Use one of ${candidates.map(show).join(', ')}.` : `Did you mean ${show(near)}?`;
}
