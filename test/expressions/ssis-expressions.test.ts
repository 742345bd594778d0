import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { expressionMistake } from '../../shared/expressions/index.ts';

/** Other people's packages are not in this repository. They are read from a folder beside it, if there is one. */
const SHARED = process.env.MILLRACE_SHARED || fileURLToPath(new URL('../../../shared', import.meta.url));
const PACKAGES = join(SHARED, 'public/ssis');
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };

function unescaped(xml: string) {
  return xml.replace(/&(#?)(\w+);/g, (_, code, name) =>
    code ? String.fromCodePoint(Number(`0${name}`)) : ENTITIES[name],
  );
}

test.runIf(existsSync(PACKAGES))('every expression of the public packages passes the check', () => {
  const expressions = globSync('**/*.dtsx', { cwd: PACKAGES, absolute: true }).flatMap((path) => {
    const found = readFileSync(path, 'utf8').matchAll(
      /(?:name="FriendlyExpression"|<DTS:PropertyExpression\b)[^>]*(?<!\/)>([^<]+)</g,
    );
    return [...found].map((match) => unescaped(match[1])).filter((text) => text.trim() !== '');
  });
  expect(expressions.length).toBeGreaterThan(10);
  expect(expressions.flatMap((text) => expressionMistake(text, { columns: [], complete: false }) ?? [])).toEqual([]);
});
