import { Mistake } from '../../expressions/mistake.ts';
import { type Token, tokensOf } from '../../expressions/tokens.ts';
import { unless } from '../findings.ts';

const LOOSER_THAN_PLUS = /^([?|^&<>]|\|\||&&|[=!<>]=)$/;

/** The expressions that one of text joins with `+`, each without parentheses around it. */
export function partsOf(expression: string): string[] {
  const text = bare(expression);
  const signs = outermost(text);
  const pluses = signs.filter((sign) => sign.text === '+').map(({ at }) => at);
  if (pluses.length === 0 || signs.some((sign) => LOOSER_THAN_PLUS.test(sign.text))) return [text];
  return [-1, ...pluses].flatMap((at, index) => partsOf(text.slice(at + 1, pluses[index])));
}

/** An expression without parentheses around all of it. */
export function bare(expression: string): string {
  const text = expression.trim();
  const signs = outermost(text);
  const isWrapped = signs.length === 2 && signs[0].at === 0 && signs[0].text === '(' && signs[1].at === text.length - 1;
  return isWrapped ? bare(text.slice(1, -1)) : text;
}

/** An expression that can be the operand of any operator. */
export function operand(expression: string): string {
  const text = bare(expression);
  return /^(@\[[^\]]+\]|"([^"\\]|\\.)*"|\w+)$/s.test(text) ? text : `(${text})`;
}

/** The signs that are in no parentheses. An expression that cannot be read has none. */
function outermost(text: string): Token[] {
  let depth = 0;
  return (unless(Mistake, () => tokensOf(text)) ?? []).filter(
    ({ kind, text: sign }) => kind === 'symbol' && (sign === '(' ? depth++ : sign === ')' ? --depth : depth) === 0,
  );
}
