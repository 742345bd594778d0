import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { createGzip, gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compressed } from '../../shared/formats/sink.ts';
import { tempFolder } from '../support/files.ts';
import { load, runs } from './support.ts';
import { lines, runIn, write } from './written.ts';

const CSV = 'id,né\n1,"a\nb"\n2,€\n';

test.each([
  [{ path: 'o.csv.gz' }, CSV],
  [{ path: 'o.TSV.GZ' }, CSV.replaceAll(',', '\t')],
  [{ path: 'o.txt', gzip: true }, CSV],
  [{ path: 'o.jsonl.gz' }, '{"id":1,"né":"a\\nb"}\n{"id":2,"né":"€"}\n'],
])('%j is compressed, with no time in it', async (target, expected) => {
  const bytes = (await write(CSV, target)).bytes();
  expect(gunzipSync(bytes).toString()).toBe(expected);
  expect(bytes.readUInt32LE(4)).toBe(0);
});

test.each([createGzip, () => new PassThrough()])(
  'a file that fails behind a compressor fails the write',
  async (make) => {
    const stream = make();
    const full = { write: () => Promise.reject(new Error('full')), finish: async () => {}, discard: async () => {} };
    const file = compressed(stream, stream, full);
    await expect(file.write(new Uint8Array(3 << 20)).then(file.finish)).rejects.toThrow('full');
    await file.discard();
  },
);

test('a folder has compressed parts, which later runs find in its manifest', async () => {
  const folder = tempFolder({ 'in.csv': CSV });
  const target = { path: 'out/', gzip: true };
  await runIn(folder, { target });
  expect((await runIn(folder, { target })).files.skipped).toBe(1);
  await runIn(folder, { target: { ...target, mode: 'replace' }, reload: true });
  const names = readdirSync(join(folder, 'out'));
  expect(names).toEqual(['_millrace', expect.stringMatching(/^part-.*\.csv\.gz$/)]);
  expect(gunzipSync(readFileSync(join(folder, 'out', names[1]))).toString()).toBe(CSV);
});

describe('encodings', () => {
  test.each([
    [{ encoding: 'windows-1252' }, Buffer.from(CSV.replace('€', '\x80'), 'latin1')],
    [{ encoding: 'utf-16' }, Buffer.from(`\ufeff${CSV}`, 'utf16le')],
    [{ encoding: 'utf-16be' }, Buffer.from(`\ufeff${CSV}`, 'utf16le').swap16()],
    [{ encoding: 'utf-16', bom: false }, Buffer.from(CSV, 'utf16le')],
    [{ bom: true, lineEnd: 'crlf' }, Buffer.from('\ufeffid,né\r\n1,"a\nb"\r\n2,€\r\n')],
  ])('%j', async (options, expected) => {
    expect((await write(CSV, { path: 'o.csv', ...options })).bytes()).toEqual(expected);
  });

  test('a long text is not cut inside a character', async () => {
    const csv = `a\n${'日😀'.repeat(30_000)}\n`;
    const { bytes } = await write(csv, { path: 'o.csv', encoding: 'utf-16le', bom: false });
    expect(bytes().toString('utf16le')).toBe(csv);
  });

  test.each([
    ['latin1', '€', '20AC'],
    ['ISO-8859-9', '€', '20AC'],
    ['US-ASCII', 'é', '00E9'],
    ['windows-1252', '\ufffd', 'FFFD'],
    ['shift_jis', '😀', '1F600'],
    ['shift_jis', '¥', '00A5'],
  ])('%s refuses %s', async (encoding, character, point) => {
    const { error, folder } = await write(`id,t\n1,?\n2,a${character}\n`, { path: 'o.csv', encoding });
    expect(error).toContain(`in.csv, line 3, column "t", value "a${character}": holds the character U+${point}`);
    expect(readdirSync(folder)).toEqual(['in.csv']);
  });

  test('such a row can go to the rejects, also if a step made it', async () => {
    const steps = [{ derive: { u: 'id == 1 ? "Ω" : "o"' } }];
    const target = { path: 'o.csv', encoding: 'latin1' };
    const { bytes, summary } = await write('id,t\n1,a\n2,€\n3,é\n', target, { steps, rejects: 'bad.jsonl' });
    expect(bytes().toString('latin1')).toBe('id,t,u\n3,é,o\n');
    expect(summary.rows.rejected).toBe(2);
  });

  test('a name is held to the encoding only if it is written', async () => {
    const target = { path: 'o.csv', encoding: 'latin1' };
    await expect(write('id,€\n1,2\n', target)).rejects.toThrow('the name "€" holds the character U+20AC');
    expect((await write('id,€\n1,2\n', { ...target, header: false })).bytes().toString()).toBe('1,2\n');
  });

  test('a row that is dealt must suit each target', async () => {
    const folder = tempFolder({ 'in.csv': 'id,t\n1,é\n' });
    const distribute = ['koi8-r', 'latin1'].map((encoding) => ({ path: `${encoding}.csv`, encoding }));
    expect((await runIn(folder, { target: { distribute } })).failures[0].message).toContain('which koi8-r lacks');
    expect(existsSync(join(folder, 'koi8-r.csv'))).toBe(false);
  });
});

test('csv-parse reads back a separator of any length', async () => {
  const text = fc.option(fc.string({ unit: fc.constantFrom(...'a|~¦¢", \r\n-'), maxLength: 4 }));
  const property = fc.property(
    fc.array(fc.record({ 'a|': text, n: fc.integer(), '~b': text }), { minLength: 1 }),
    fc.constantFrom('||', '~|~', '¦', ', ', '-1', '|a', ','),
    fc.constantFrom('lf', 'crlf'),
    async (rows, separator, lineEnd) => {
      const source = { columns: { 'a|': 'text', '~b': 'text' } };
      const options = { name: 'in.json', to: 'out.csv', source, target: { separator, lineEnd } };
      const written = (await load(JSON.stringify(rows), options)).text;
      const cast = (value, { quoting, column }) => (column === 'n' ? +value : value === '' && !quoting ? null : value);
      const record_delimiter = lineEnd === 'lf' ? '\n' : '\r\n';
      expect(parse(written, { columns: true, delimiter: separator, record_delimiter, cast })).toEqual(rows);
    },
  );
  await fc.assert(property, runs(25));
});

describe.each([{ path: 'o.csv.gz', encoding: 'utf-16', lineEnd: 'crlf' }, { path: 'o.xlsx' }, { path: 'o.parquet' }])(
  '$path',
  (target) => {
    test('has the same bytes however the work is cut', async () => {
      const csv = `id,t\n${lines(17_000, (id) => `${id},${id % 7 ? `é${id % 1000}` : ''}`)}`;
      const whole = (await write(csv, target)).bytes();
      const items = await write(csv, target, { itemSize: '40KB', buffer: { maxRows: 999 } });
      expect(items.summary.items).toBeGreaterThan(2);
      expect(items.bytes().equals(whole)).toBe(true);
      expect(readdirSync(items.folder)).toEqual(['in.csv', target.path]);
    });

    test('stays as it was if a replace fails', async () => {
      const folder = tempFolder({ 'in.csv': `id\n${lines(999, String)}x\n`, [target.path]: 'old' });
      const source = { path: 'in.csv', columns: { id: 'int32' } };
      const { failures } = await runIn(folder, { source, target: { ...target, mode: 'replace' } }, { pieceBytes: 500 });
      expect(failures).toHaveLength(1);
      expect(readdirSync(folder)).toEqual(['in.csv', target.path]);
      expect(readFileSync(join(folder, target.path), 'utf8')).toBe('old');
    });
  },
);
