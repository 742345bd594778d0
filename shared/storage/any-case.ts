// A glob that ignores case is an ordinary one with a pair of letters for each letter. So listings, grants and
// notifications, which all go by what comes before the first wildcard, agree on it.

/** The last part of a path, if it has `*` or `?`. */
const WILD_NAME = /(?<=^|[/\\])(?=[^/\\]*[*?])[^/\\]*$/;
const LETTER_OR_SET = /\[(?:\[:\w+:\]|[^\]])+\]|\{\w+\.\.\w+\}|\p{L}/gu;

/** `a` gives `[aA]`, and `A` gives `[Aa]`. What is no letter with two cases stays. */
export function bothCases(letter: string): string {
  const cases = [...new Set([letter, letter.toLowerCase(), letter.toUpperCase()])].filter(({ length }) => length === 1);
  return cases.length > 1 ? `[${cases.join('')}]` : letter;
}

/** Makes a file name with wildcards match in any case. Its folders, and its own brackets, stay as they are. */
export function inAnyCase(path: string): string {
  return path.replace(WILD_NAME, (name) => name.replace(LETTER_OR_SET, bothCases));
}

/** Undoes `inAnyCase`. */
export function inOneCase(path: string): string {
  return path.replace(WILD_NAME, (name) =>
    name.replace(LETTER_OR_SET, (set) => (set.length > 1 && set === bothCases(set[1]) ? set[1] : set)),
  );
}
