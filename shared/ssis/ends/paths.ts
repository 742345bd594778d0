import { type Element, expressionFor, nameOf } from '../element.ts';
import type { Setting } from '../model.ts';
import { detailsOf, managerWord } from './managers.ts';

/** Where files are: as the package saved it, and the expression that works it out, if there is one. */
export interface Place {
  /** Names its parameter. */
  readonly word: string;
  readonly saved: string;
  readonly expression?: string;
}

/** The place of a FLATFILE, MULTIFLATFILE or FILE manager. */
export function placeOf(setting: Setting, manager: Element): Place {
  return {
    word: managerWord(setting, nameOf(manager), manager),
    saved: detailsOf(manager).get('ConnectionString') ?? '',
    expression: expressionFor(manager, 'ConnectionString'),
  };
}

/** A path that never varies is one on the old machine, so it becomes a parameter. A list has `|` between its paths. */
export function pathsOf({ scope }: Setting, { word, saved, expression }: Place): string[] {
  const fixed = expression ? scope.constant(expression) : saved;
  if (fixed === undefined)
    return scope
      .text(expression ?? '')
      .replaceAll('\\', '/')
      .split('|');
  const paths = fixed.split('|').filter((path, index) => index === 0 || path.trim());
  return paths.map((path, index) => scope.given(paths.length > 1 ? `${word}_${index + 1}` : word, path.trim()));
}

/** The `path` of a source. In a loop over files, that is all of them. */
export function pathToRead(setting: Setting, place: Place): string | string[] {
  const glob = place.expression && setting.scope.loop?.globOf(place.expression);
  const paths = glob ? [glob] : pathsOf(setting, place);
  return paths.length > 1 ? paths : paths[0];
}
