import { anyOf, DOUBLE_QUOTED, SINGLE_QUOTED, type Syntax } from '../lexer.ts';

/** Names may be in brackets. Variables start with `@`, and temporary tables with `#`. */
export const syntax: Syntax = {
  string: SINGLE_QUOTED,
  name: anyOf(DOUBLE_QUOTED, /\[[^\]]*(?:\]\][^\]]*)*\]/),
  wordSigns: '@#',
  nestedComments: true,
};
