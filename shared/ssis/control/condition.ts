import { operand } from './parts.ts';
import type { Variable } from './variables.ts';

/** Something that is true or false in a run. Its text may change until the pipeline is written. */
export interface Fact {
  text: string;
  readonly reads?: ReadonlySet<Variable>;
}

type Term = ReadonlyMap<Fact, boolean>;

/** It holds if, in any of its terms, each fact is as the term says. */
export type Condition = readonly Term[];

export const ALWAYS: Condition = [new Map()];
export const NEVER: Condition = [];

export const is = (fact: Fact, value = true): Condition => [new Map([[fact, value]])];
export const isAlways = (condition: Condition): boolean => condition.some(({ size }) => size === 0);

const within = (a: Term, b: Term): boolean => [...a].every(([fact, value]) => b.get(fact) === value);

export function all(...conditions: Condition[]): Condition {
  const both = (a: Term, b: Term): Term[] =>
    [...a].some(([fact, value]) => b.get(fact) === !value) ? [] : [new Map([...a, ...b])];
  return conditions.reduce((left, right) => any(left.flatMap((a) => right.flatMap((b) => both(a, b)))), ALWAYS);
}

export function isSame(a: Condition, b: Condition): boolean {
  const implies = (left: Condition, right: Condition): boolean =>
    left.every((term) => right.some((each) => within(each, term)));
  return implies(a, b) && implies(b, a);
}

export function any(...conditions: Condition[]): Condition {
  let terms: Term[] = [];
  const given = conditions.flat();
  for (const [index, term] of given.entries()) {
    if (terms.some((each) => within(each, term))) continue;
    // Where two terms differ in one fact alone, that fact does not matter.
    for (const [fact, value] of term)
      if (terms.some((each) => within(each, new Map([...term, [fact, !value]]))))
        return any([...terms, new Map([...term].filter(([each]) => each !== fact))], given.slice(index + 1));
    terms = [...terms.filter((each) => !within(term, each)), term];
  }
  return terms;
}

/** As an expression. Undefined if it always holds. */
export function textOf(condition: Condition): string | undefined {
  if (isAlways(condition)) return undefined;
  const isAlone = condition.length === 1 && condition[0].size === 1;
  const fact = ([{ text }, value]: [Fact, boolean]): string =>
    isAlone && value ? text : (value ? '' : '!') + operand(text);
  return condition.map((term) => [...term].map(fact).join(' && ')).join(' || ') || 'FALSE';
}
