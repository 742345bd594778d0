import { type Cells, NULL } from '../buffer/text/cells.ts';
import { emptyProfile, mergeProfiles, observe, type Profile } from '../buffer/text/profile.ts';
import type { Spellings } from '../buffer/text/spellings.ts';
import * as seen from '../buffer/text/traits.ts';
import { type ColumnType, commonType, nameKey, TEXT } from '../buffer/types.ts';
import { slotCounts, slotName } from './row-reader.ts';
import type { ColumnProfile } from './tree.ts';

const NUMERIC = /^(int|float|decimal|number)/;

/** The type that holds the values of two files. Any number of types join to the same one in any order. */
export function joinTypes(a: ColumnType, b: ColumnType): ColumnType {
  return commonType(a, b) ?? (NUMERIC.test(a.kind) && NUMERIC.test(b.kind) ? { kind: 'number' } : TEXT);
}

/** Some targets keep such values only within some years, so theirs are profiled though the type is known. */
export function hasNanos(type: ColumnType): boolean {
  return type.kind === 'timestamp' && type.precision === 9;
}

/** The profiles of columns, in the order in which they were first seen and under their first spelling. */
export class Profiles {
  readonly #columns = new Map<string, ColumnProfile>();

  get size(): number {
    return this.#columns.size;
  }

  list(): ColumnProfile[] {
    return [...this.#columns.values()];
  }

  merge(columns: readonly ColumnProfile[]): this {
    for (const { name, profile, type, mixed } of columns)
      Object.assign(this.#of(name, type, mixed), mergeProfiles(this.#of(name), profile));
    return this;
  }

  observe(cells: Cells, spellings: Spellings): void {
    const slots = [...cells.names.keys()].filter((slot) => slotCounts(cells, slot));
    // Slots with no name follow in the order of their first values, which does not depend on where batches end.
    const firstRow = (slot: number): number => {
      if (cells.names[slot] !== undefined) return -1;
      let row = 0;
      while (cells.kinds[row * cells.stride + slot] === NULL) row++;
      return row;
    };
    for (const slot of slots.sort((a, b) => firstRow(a) - firstRow(b))) {
      const type = cells.types?.[slot] ?? undefined;
      const profile = this.#of(slotName(cells, slot), type);
      if (type && hasNanos(type)) profile.traits |= seen.DATE | seen.WITH_TIME | seen.NO_OFFSET | seen.FINE;
      // Text may be wanted as another type, and then shows how it spells that.
      else if (type && type.kind !== 'text') continue;
      for (let index = slot; index < cells.rows * cells.stride; index += cells.stride)
        observe(profile, cells, index, spellings);
    }
  }

  #of(name: string, told?: ColumnType, wasMixed?: boolean): Profile {
    const key = nameKey(name);
    const column = this.#columns.get(key) ?? { name, profile: emptyProfile() };
    const type = told && joinTypes(column.type ?? told, told);
    const mixed = wasMixed || (type?.kind === 'text' && (column.type ?? told)?.kind !== told?.kind);
    this.#columns.set(key, type ? { ...column, type, inferred: true, ...(mixed && { mixed }) } : column);
    return column.profile;
  }
}
