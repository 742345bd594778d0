import type { Reject } from '../engine/tree.ts';

/** The rejects that share a column and a reason. */
export interface RejectKind {
  readonly column?: string;
  readonly reason: string;
  readonly rows: number;
  readonly examples: readonly { readonly file: string; readonly line: number; readonly value?: string }[];
}

const MOST_KINDS = 20;
const MOST_EXAMPLES = 3;
const LONGEST_VALUE = 120;
const LONGEST_REASON = 400;

export function sampleRejects(
  units: readonly { readonly path: string }[],
  rejects: readonly (Reject & { readonly unit: number })[],
): RejectKind[] | undefined {
  return mergeRejectKinds(
    rejects.map(({ unit, line, column, value, reason }) => ({
      column: column && clip(column, LONGEST_VALUE),
      reason: clip(reason, LONGEST_REASON),
      rows: 1,
      examples: [{ file: units[unit].path, line, value: value && clip(value, LONGEST_VALUE) }],
    })),
  );
}

/** The most common kinds, or undefined if there are none. */
export function mergeRejectKinds(...lists: (readonly RejectKind[] | undefined)[]): RejectKind[] | undefined {
  const kinds = new Map<string, RejectKind>();
  for (const kind of lists.flatMap((list) => list ?? [])) {
    const key = JSON.stringify([kind.column, kind.reason]);
    const { rows = 0, examples = [] } = kinds.get(key) ?? {};
    kinds.set(key, {
      ...kind,
      rows: rows + kind.rows,
      examples: [...examples, ...kind.examples].slice(0, MOST_EXAMPLES),
    });
  }
  return kinds.size > 0 ? [...kinds.values()].sort((a, b) => b.rows - a.rows).slice(0, MOST_KINDS) : undefined;
}

function clip(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}
