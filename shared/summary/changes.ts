/** What loads did to their tables, by the databases' own counts. */
export interface Changes {
  readonly inserted: number;
  readonly updated: number;
  /** Rows that changed nothing: the table had their values, or a later row had their key. */
  readonly unchanged: number;
  readonly deleted: number;
}

/** One table's part of that. */
export interface Tally extends Partial<Changes> {
  /** Rows that it dropped or routed elsewhere, as `mayDropRows` lets it. */
  readonly dropped: number;
}

/** The tallies of a flow's tables, by their places among its targets. */
export type Tallies = readonly (Tally & { readonly place: number })[];

/** Undefined if no part has counts. */
export function sumChanges(parts: readonly (Partial<Changes> | undefined)[]): Changes | undefined {
  if (parts.every((part) => part?.inserted === undefined)) return undefined;
  const sum = (name: keyof Changes): number => parts.reduce((total, part) => total + (part?.[name] ?? 0), 0);
  return { inserted: sum('inserted'), updated: sum('updated'), unchanged: sum('unchanged'), deleted: sum('deleted') };
}

export function sumTallies(parts: readonly Tally[]): Tally {
  return { ...sumChanges(parts), dropped: parts.reduce((total, { dropped }) => total + dropped, 0) };
}

/** One tally a table. */
export function mergeTallies(all: Tallies): Tallies {
  const places = new Set(all.map(({ place }) => place));
  return [...places].map((place) => ({ ...sumTallies(all.filter((each) => each.place === place)), place }));
}
