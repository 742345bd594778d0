import { Mistake } from './mistake.ts';
import { type Token, tokensOf } from './tokens.ts';
import { namedType } from './type-names.ts';
import type { Type } from './types.ts';

export type Syntax = { readonly at: number } & (
  | { readonly kind: 'number' | 'string' | 'bool' | 'variable'; readonly text: string }
  | { readonly kind: 'column'; readonly path: readonly string[] }
  | { readonly kind: 'null'; readonly type: Type }
  | { readonly kind: 'cast'; readonly type: Type; readonly operand: Syntax }
  | { readonly kind: 'call' | 'operator'; readonly name: string; readonly operands: readonly Syntax[] }
);

/** Parsing, compiling and evaluating all recurse, and this many levels fit the stack. */
export const DEEPEST = 1000;
export const TOO_DEEP = `the expression is more than ${DEEPEST} levels deep; split it over several derived columns`;

const LEVELS = ['||', '&&', '|', '^', '&', '== !=', '< > <= >=', '+ -', '* / %'];
const PRECEDENCE = new Map(LEVELS.flatMap((level, index) => level.split(' ').map((name) => [name, index] as const)));
const SQL_WORDS = new Map(
  Object.entries({ AND: '&&', OR: '||', IS: 'ISNULL(…)', LIKE: 'FINDSTRING(…)', IN: '== and ||' }),
);

export function parse(source: string): Syntax {
  const tokens = tokensOf(source);
  let next = 0;
  let depth = 0;
  const whole = conditional();
  if (sees(')')) throw new Mistake(tokens[next].at, 'this ) closes nothing');
  if (tokens[next].kind !== 'end') throw missing('an operator');
  return whole;

  function sees(symbol: string): boolean {
    return tokens[next].kind === 'symbol' && tokens[next].text === symbol;
  }

  function takes(symbol: string): boolean {
    const seen = sees(symbol);
    if (seen) next++;
    return seen;
  }

  function expect(symbol: string): void {
    if (!takes(symbol)) throw missing(`a ${symbol}`);
  }

  function missing(what: string): Mistake {
    const { kind, text, at } = tokens[next];
    if (kind !== 'word') return new Mistake(at, `${what} is missing here`);
    const instead = SQL_WORDS.get(text.toUpperCase());
    if (instead) return new Mistake(at, `write ${instead} in place of ${text}`);
    const spaced = tokens[next - 1]?.kind === 'word';
    return new Mistake(at, `${what} is missing here${spaced ? '; a name with a space goes in [ ]' : ''}`);
  }

  function descend(): void {
    if (++depth > DEEPEST) throw new Mistake(tokens[next].at, TOO_DEEP);
  }

  function conditional(): Syntax {
    descend();
    let syntax = binary(0);
    const { at } = tokens[next];
    if (takes('?')) {
      const chosen = conditional();
      expect(':');
      syntax = { kind: 'operator', name: '?', operands: [syntax, chosen, conditional()], at };
    }
    depth--;
    return syntax;
  }

  function binary(least: number): Syntax {
    let left = unary();
    for (;;) {
      const { kind, text, at } = tokens[next];
      const level = kind === 'symbol' ? PRECEDENCE.get(text) : undefined;
      if (level === undefined || level < least) return left;
      next++;
      descend();
      left = { kind: 'operator', name: text, operands: [left, binary(level + 1)], at };
      depth--;
    }
  }

  function unary(): Syntax {
    const { at, text } = tokens[next];
    const after = tokens[next + 1];
    const casts = sees('(') && after.kind === 'word' && isType(after, tokens[next + 2]);
    if (!casts && !sees('-') && !sees('!') && !sees('~')) return primary();
    next++;
    descend();
    const syntax: Syntax = casts
      ? { kind: 'cast', type: readType(), operand: unary(), at }
      : { kind: 'operator', name: text, operands: [unary()], at };
    depth--;
    return syntax;
  }

  /** A column may be called `dt_start`, so a name is a type only where a value follows its parenthesis. */
  function isType(word: Token, after: Token): boolean {
    if (!/^DT_/i.test(word.text) || after.kind !== 'symbol') return false;
    if (after.text !== ')') return after.text === ',';
    const { kind, text } = tokens[next + 3];
    if (kind !== 'symbol') return kind !== 'end';
    return text === '-' ? /^DT_(U?I\d|R\d|CY|BOOL|DATE)$/i.test(word.text) : ['(', '!', '~'].includes(text);
  }

  /** Reads a type, its parameters and the closing parenthesis. */
  function readType(): Type {
    const name = tokens[next];
    if (name.kind !== 'word') throw missing('a type such as DT_I4');
    next++;
    const parameters: number[] = [];
    while (takes(',')) {
      if (tokens[next].kind !== 'number' || !/^\d+$/.test(tokens[next].text)) throw missing('a whole number');
      parameters.push(Number(tokens[next++].text));
    }
    expect(')');
    return namedType(name.text, parameters, name.at);
  }

  function primary(): Syntax {
    const { kind, text, at } = tokens[next];
    if (takes('(')) {
      const inner = conditional();
      expect(')');
      return inner;
    }
    if (kind === 'symbol' || kind === 'end') throw missing('a value');
    next++;
    if (kind === 'number' || kind === 'string' || kind === 'variable') return { kind, text, at };
    const word = kind === 'word' ? text.toUpperCase() : '';
    if (word === 'TRUE' || word === 'FALSE') return { kind: 'bool', text: word, at };
    if (word === 'NULL') {
      if (takes('(')) return { kind: 'null', type: readType(), at };
      throw new Mistake(at, 'NULL needs a type, as in NULL(DT_I4) or NULL(DT_WSTR,50); to test for it, use ISNULL(…)');
    }
    if (word && takes('(')) {
      const operands: Syntax[] = [];
      if (!sees(')')) {
        do operands.push(conditional());
        while (takes(','));
      }
      expect(')');
      return { kind: 'call', name: word, operands, at };
    }
    const path = [text];
    while (takes('.')) {
      if (tokens[next].kind !== 'word' && tokens[next].kind !== 'bracketed') throw missing("a column's name");
      path.push(tokens[next++].text);
    }
    return { kind: 'column', path, at };
  }
}
