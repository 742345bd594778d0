import { anyOf, DOUBLE_QUOTED, SINGLE_QUOTED, type Syntax } from '../lexer.ts';

/** Strings may be `q'[it's]'`, with any pair of brackets or any one character as the delimiter. */
export const syntax: Syntax = {
  string: anyOf(
    /[nN]?[qQ]'(?:\[[\s\S]*?\]|\([\s\S]*?\)|\{[\s\S]*?\}|<[\s\S]*?>|(?<q>[^\s[({<])[\s\S]*?\k<q>)'/,
    SINGLE_QUOTED,
  ),
  name: DOUBLE_QUOTED,
  wordSigns: '#',
  nestedComments: false,
};
