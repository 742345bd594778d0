import { indexOfName, type Kind, typeName } from '../buffer/types.ts';
import { ConfigError, show } from '../errors.ts';
import type { Matching } from './model.ts';
import { type FlowField, placeIn } from './step.ts';

/** The columns that a step needs of the other side. */
export interface OtherSide {
  /** Those of `keys`, then those of `fields`. */
  readonly places: readonly number[];
  readonly keys: readonly FlowField[];
  /** The columns that it returns, by the names that they have in the flow. */
  readonly fields: readonly FlowField[];
}

export function otherSide({ on, columns }: Matching, other: readonly FlowField[], where: string): OtherSide {
  const keys = on.map((pair) => placeIn(other, pair.other, where));
  const returned =
    columns?.map((pair) => ({ name: pair.name, place: placeIn(other, pair.other, where) })) ??
    other.map(({ name }, place) => ({ name, place })).filter(({ place }) => !keys.includes(place));
  return {
    places: [...keys, ...returned.map(({ place }) => place)],
    keys: keys.map((place) => other[place]),
    fields: returned.map(({ name, place }) => ({ ...other[place], name })),
  };
}

/** The places of the flow's key columns, each of which can be compared with the other side's. */
export function keyPlaces({ on }: Matching, input: readonly FlowField[], keys: readonly FlowField[]): number[] {
  return on.map(({ name }, index) => {
    const place = placeIn(input, name);
    const [ours, theirs] = [input[place], keys[index]];
    if (ours.empty || theirs.empty || familyOf(ours.type.kind) === familyOf(theirs.type.kind)) return place;
    throw new ConfigError(
      `${show(ours.name)} is ${typeName(ours.type)} and cannot match ${show(theirs.name)}, which is ${typeName(theirs.type)}; ` +
        "declare the type of one side under its source's `columns`, or `convert` it",
    );
  });
}

/** The step's columns, and the place among them of each that it returns. */
export function withReturned(
  { columns }: Matching,
  input: readonly FlowField[],
  returned: readonly FlowField[],
): { readonly fields: FlowField[]; readonly places: readonly number[] } {
  const fields = [...input];
  const places: number[] = [];
  for (const field of returned) {
    const found = indexOfName(fields, field.name);
    if (places.includes(found)) throw new ConfigError(`\`columns\` names ${show(field.name)} twice`);
    if (found >= 0 && !columns) {
      throw new ConfigError(
        `both sides have a column ${show(field.name)}; list the columns to return under \`columns\`, ` +
          "where you can leave it out, give it another name, or name it to replace the flow's",
      );
    }
    const place = found < 0 ? fields.length : found;
    fields[place] = field;
    places.push(place);
  }
  return { fields, places };
}

function familyOf(kind: Kind): Kind {
  if (/^(int|float|decimal)/.test(kind)) return 'number';
  return kind === 'date' ? 'timestamp' : kind === 'json' ? 'text' : kind;
}
