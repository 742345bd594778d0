import { show } from '../errors.ts';
import { Mistake } from './mistake.ts';

export interface Token {
  readonly kind: 'number' | 'string' | 'word' | 'bracketed' | 'variable' | 'symbol' | 'end';
  /** Without quotes, brackets, `@` and escapes. */
  readonly text: string;
  readonly at: number;
}

const WORD = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_@$#]*`;
const PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['number', /((?:0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\w*)/iy],
  ['word', new RegExp(`(${WORD})`, 'uy')],
  ['bracketed', /\[([^\]]+)\]/y],
  // How a package stores a column in an expression.
  ['bracketed', /#\{[^}]*?\.Columns\[([^\]]+)\]\}/y],
  ['variable', /@\[([^\]]+)\]/y],
  ['variable', new RegExp(`@((?:\\$?${WORD}::)?${WORD})`, 'uy')],
  ['symbol', /(&&|\|\||[=!<>]=|<(?!>)|[-+*/%>!~&|^?:(),.])/y],
];
const ESCAPES = new Map(
  Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '"': '"', '\\': '\\' }),
);
const STRAYS = new Map(
  Object.entries({
    '=': 'write == to compare',
    '<': 'write != for "not equal"',
    "'": 'a string goes in double quotes',
    '[': 'this [ needs a name and a closing ]',
    '@': 'write a variable as @name or @[User::name]',
    '#': "write the column's name in place of its lineage identifier",
  }),
);

/** The last token is the `end`. */
export function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < text.length; ) {
    if (/\s/.test(text[at])) at++;
    else at = text[at] === '"' ? readString(text, at, tokens) : readOther(text, at, tokens);
  }
  return [...tokens, { kind: 'end', text: '', at: text.trimEnd().length }];
}

function readOther(text: string, at: number, tokens: Token[]): number {
  for (const [kind, pattern] of PATTERNS) {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (!match) continue;
    tokens.push({ kind, text: match[1], at });
    return pattern.lastIndex;
  }
  const [character] = text.slice(at, at + 2);
  throw new Mistake(at, STRAYS.get(character) ?? `${show(character)} has no meaning here; a name with it goes in [ ]`);
}

function readString(text: string, start: number, tokens: Token[]): number {
  let value = '';
  let at = start + 1;
  while (text[at] !== '"') {
    if (at >= text.length) throw new Mistake(start, 'this string has no closing quote');
    if (text[at] !== '\\') {
      value += text[at++];
      continue;
    }
    const hex = /^x([\da-fA-F]{4})/.exec(text.slice(at + 1, at + 6));
    const escaped = hex ? String.fromCharCode(Number.parseInt(hex[1], 16)) : ESCAPES.get(text[at + 1]);
    if (escaped === undefined)
      throw new Mistake(at, 'this is no escape; write \\\\ for a backslash, or \\x and four hex digits');
    value += escaped;
    at += hex ? 6 : 2;
  }
  if (!value.isWellFormed()) throw new Mistake(start, 'this string has half of a surrogate pair');
  tokens.push({ kind: 'string', text: value, at: start });
  return at + 1;
}
