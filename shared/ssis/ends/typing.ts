import type { Component } from '../component.ts';
import { Unconvertible } from '../findings.ts';
import type { Keys } from '../model.ts';
import { type Disposition, dispositionOf, type Mapped, refer, stepOf } from './columns.ts';
import { castOf, lengthOf, typeOf } from './types.ts';

/** How the text of a file becomes a component's columns. */
export interface Typing {
  /** The type to read a column as. */
  read(column: Mapped): string;
  /** They take the columns under the component's names. */
  readonly steps: Keys[];
  readonly rejects?: string;
}

const ROUNDS = /^(float|decimal|date$)/;
/** The zero of each type that is no number. */
const ZEROES: readonly (readonly [RegExp, string])[] = [
  [/^(date|timestamp)/, '1753-01-01'],
  [/^time$/, '00:00:00'],
  [/^uuid$/, '0'.repeat(32)],
];

/** Whether a column's type may hold fewer digits than a text has. */
export const rounds = ({ declared }: Mapped): boolean => ROUNDS.test(typeOf(declared));

/** With `zeroes`, an empty cell is its type's zero. */
export function typingOf(component: Component, columns: readonly Mapped[], zeroes = false): Typing {
  const typed = columns.filter(({ declared }) => typeOf(declared) !== 'text');
  const onError = (wanted: Disposition): Mapped[] =>
    typed.filter(({ declared }) => dispositionOf(declared, 'error') === wanted);
  if (onError('redirect').length > 0 && onError('fail').length > 0)
    throw new Unconvertible(
      'Error output',
      'some columns redirect a bad value and others fail. Read those that redirect as text, and give them a convert step with errors.',
    );
  const onTruncation = (wanted: Disposition): [string, string][] =>
    columns
      .filter(({ declared }) => lengthOf(declared) && dispositionOf(declared, 'truncation') === wanted)
      .map(({ name, declared }) => [name, `text(${lengthOf(declared)})`]);
  const redirects = onError('redirect').length > 0 || onTruncation('redirect').length > 0;
  if (redirects && onError('fail').length > 0)
    component.note('Error output', 'a value of the wrong type goes to the rejects too, where SSIS failed.');
  // A bad value can be passed over only by a step, so these are read as text.
  const lenient = onError('ignore');
  const wide = ({ name, declared }: Mapped): [string, string] => {
    const type = typeOf(declared);
    return [name, !ROUNDS.test(type) ? type : type === 'date' ? 'timestamp' : 'number'];
  };
  const filled = ({ name, declared }: Mapped): [string, string] => {
    const zero = ZEROES.find(([pattern]) => pattern.test(typeOf(declared)))?.[1] ?? '0';
    return [name, `${refer(name)} == "" ? "${zero}" : ${refer(name)}`];
  };
  const cast = ({ name, declared }: Mapped): [string, string] => [name, `${castOf(declared)}${refer(name)}`];
  const ignoring = { onError: 'ignore' };
  return {
    read: (column) => (lenient.includes(column) ? 'text' : typeOf(column.declared)),
    steps: [
      ...stepOf('convert', onTruncation('fail'), redirects ? { onTruncation: 'fail' } : {}),
      ...stepOf('convert', onTruncation('redirect'), { onTruncation: 'redirect' }),
      ...stepOf('convert', onTruncation('ignore'), { onTruncation: 'ignore' }),
      ...stepOf('derive', zeroes ? lenient.map(filled) : []),
      ...stepOf('convert', lenient.map(wide), ignoring),
      ...stepOf('derive', lenient.filter(rounds).map(cast), ignoring),
    ],
    rejects: redirects ? component.setting.scope.rejectsOf(component.name) : undefined,
  };
}
