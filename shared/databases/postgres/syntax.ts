import { anyOf, DOUBLE_QUOTED, SINGLE_QUOTED, type Syntax } from '../lexer.ts';

/** Strings may be `E'it\'s'` or `$tag$it's$tag$`. Brackets are subscripts, and quote nothing. */
export const syntax: Syntax = {
  string: anyOf(
    /[eE]'[^'\\]*(?:(?:\\[\s\S]|'')[^'\\]*)*'/,
    SINGLE_QUOTED,
    /(?<tag>\$(?!\d)[\w\x80-\uffff]*\$)[\s\S]*?\k<tag>/,
  ),
  name: DOUBLE_QUOTED,
  wordSigns: '',
  nestedComments: true,
};
