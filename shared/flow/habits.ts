import type { Profile } from '../buffer/text/profile.ts';
import { type Reading, type ReadingRules, settle } from '../buffer/text/reading.ts';
import * as seen from '../buffer/text/traits.ts';
import type { ColumnType } from '../buffer/types.ts';
import type { Habit } from '../engine/tree.ts';

// A target remembers the date order and decimal mark of each column, so that all its deliveries are read alike.

/** By the `nameKey` of a source's column, each order and mark with which it has been read. It is stored as JSON. */
export type Habits = readonly (readonly [column: string, spelling: 'dmy' | 'mdy' | '.' | ','])[];

const ORDERS = seen.DAY_FIRST | seen.MONTH_FIRST;
const MARKS = seen.DOT_MARK | seen.COMMA_MARK;
const NEEDS_MARK = MARKS | seen.EITHER_MARK | seen.LIKELY_DOT | seen.DOTTED_GROUPS;

export function mergeHabits(all: readonly (Habits | undefined)[]): Habits {
  return [...new Map(all.flatMap((habits) => habits ?? []).map((each) => [each.join(), each])).values()];
}

/**
 * What earlier deliveries settled for a column, and the user has not. One that has been read both ways has no habit.
 * Where the earlier rows are replaced, a habit only settles values that have two readings and nothing else to go by.
 */
export function habitOf(
  habits: Habits,
  column: string,
  rules: ReadingRules,
  { traits }: Profile,
  replaces: boolean,
): Habit | undefined {
  const only = <T extends string>(...choices: T[]): T | undefined => {
    const used = choices.filter((choice) => habits.some((each) => each[0] === column && each[1] === choice));
    return used.length === 1 ? used[0] : undefined;
  };
  const dateOrder =
    rules.dateOrder || (replaces && (traits & ORDERS || !(traits & seen.EITHER_ORDER)))
      ? undefined
      : only('dmy', 'mdy');
  const decimalMark =
    rules.decimalMark || (replaces && (traits & MARKS || !(traits & NEEDS_MARK))) ? undefined : only('.', ',');
  return dateOrder || decimalMark
    ? { ...(dateOrder && { dateOrder }), ...(decimalMark && { decimalMark }) }
    : undefined;
}

/** What a reading adds to the habits: its order or mark, if any value depends on that. */
export function habitsShown(column: string, { traits }: Profile, { order, mark }: Reading): Habits {
  if (order && traits & (ORDERS | seen.EITHER_ORDER)) return [[column, order]];
  return mark && traits & NEEDS_MARK ? [[column, mark]] : [];
}

/** The type of a column that only values against its habit would make text. Those are then refused. */
export function typeDespite(habit: Habit, profile: Profile, rules: ReadingRules): ColumnType | undefined {
  const { open } = settle(profile, rules);
  if ((open !== 'dateOrder' && open !== 'decimalMark') || !habit[open]) return undefined;
  return settle({ ...profile, traits: profile.traits & ~(ORDERS | MARKS | seen.DOTTED_GROUPS) }, rules).type;
}
