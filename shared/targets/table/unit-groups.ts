import type { Move } from '../../databases/database.ts';
import { EVERY_ROW } from '../../databases/dialect.ts';
import { oneOf } from '../../databases/sql.ts';
import type { UnitResult } from '../../ledger/unit.ts';

/** Staged files that have the same columns, so that one statement can write their rows. */
export interface UnitGroup {
  /** The condition for their rows in the staging table `s`. */
  readonly rows: string;
  readonly columns: Move['columns'];
}

/** With `inOrder`, only neighbours share a group, so that writing group after group keeps the input order. */
export function groupUnits(units: readonly UnitResult[], columns: Move['columns'], inOrder: boolean): UnitGroup[] {
  if (columns.every(({ lackedBy }) => lackedBy.length === 0)) return [{ rows: EVERY_ROW, columns }];
  const groups: { units: number[]; lacks: readonly number[] }[] = [];
  const latest = new Map<string, (typeof groups)[number]>();
  for (const { unit, lacks = [] } of units.filter(({ rows }) => rows > 0).sort((a, b) => a.unit - b.unit)) {
    let group = latest.get(lacks.join());
    if (!group || (inOrder && group !== groups.at(-1))) {
      group = { units: [], lacks };
      groups.push(group);
      latest.set(lacks.join(), group);
    }
    group.units.push(unit);
  }
  return groups.map(({ units, lacks }) => ({
    rows: oneOf('s.mr_file', units),
    // An INSERT needs a column.
    columns: lacks.length === columns.length ? columns : columns.filter((_, index) => !lacks.includes(index)),
  }));
}
