import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { load, parseLines } from './support.ts';

/** Other people's files are not in this repository. They are read from a folder beside it, if there is one. */
const SHARED = process.env.MILLRACE_SHARED || fileURLToPath(new URL('../../../shared', import.meta.url));
const SIZES = [{}, { pieceBytes: 1, holdBytes: 1 }];

function suite(
  folder: string,
  pattern: RegExp,
  check: (name: string, read: (name: string) => Buffer) => Promise<void>,
) {
  const path = join(SHARED, folder);
  const names = existsSync(path) ? readdirSync(path).filter((name) => pattern.test(name)) : [];
  describe(folder, () => {
    if (!existsSync(path)) test.skip('is not beside the checkout, nor under MILLRACE_SHARED');
    for (const name of names) test(name, () => check(name, (other) => readFileSync(join(path, other))));
  });
}

suite('cases/files', /(?<!\.expected|\.error)$/, async (name, read) => {
  const stem = name.split('.')[0];
  for (const sizes of SIZES) {
    const { text, error } = await load(read(name), { name, sizes });
    if (existsSync(join(SHARED, 'cases/files', `${stem}.error`))) {
      for (const part of `${read(`${stem}.error`)}`.trim().split('\n')) {
        expect(error?.message).toContain(/^\d+$/.test(part) ? `line ${part}` : part);
      }
    } else {
      expect(text).toBe(`${read(`${stem}.expected`)}`);
    }
  }
});

suite('public/csv-spectrum/csvs', /\.csv$/, async (name, read) => {
  const expected = JSON.parse(`${read(`../json/${name.replace('.csv', '.json')}`)}`);
  const columns = Object.fromEntries(Object.keys(expected[0]).map((key) => [key, 'text']));
  for (const sizes of SIZES) {
    expect(parseLines((await load(read(name), { source: { columns }, sizes })).text)).toEqual(expected);
  }
});

suite('public/JSONTestSuite', /^[yni]_.*\.json$/, async (name, read) => {
  const json = Buffer.concat([Buffer.from('[{"v":'), read(name), Buffer.from(',"end":1}]')]);
  for (const sizes of SIZES) {
    const { text, error, count } = await load(json, { name: 'in.json', sizes });
    if (name.startsWith('y_')) expect(parseLines(text)).toEqual(JSON.parse(`${json}`));
    else if (name.startsWith('n_')) expect(error?.line).toBeGreaterThan(0);
    else expect(count).toBe(error ? 0 : 1);
  }
});
