import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { addPipelineFlags, FLAGS, readFlags } from '../../cli/flags.ts';
import { draftOfArguments, splitArguments } from '../../cli/load-arguments.ts';
import { redactArguments } from '../../cli/output.ts';
import { type ResolveOptions, resolvePipeline } from '../../shared/pipeline/resolve.ts';
import { printable, redact } from '../../shared/text.ts';
import { pipelineOf, refusal, SEEDED } from './support.ts';

const folder = mkdtempSync(join(tmpdir(), 'millrace-arguments-'));
const [a = '', b = '', c = ''] = ['a.csv', 'b.csv', 'c.csv'].map((name) => join(folder, name));
for (const file of [a, b, c]) writeFileSync(file, 'id\n1\n');
afterAll(() => rmSync(folder, { recursive: true }));

const flags = (...args: string[]): ResolveOptions =>
  readFlags(addPipelineFlags(new Command(), args).parse(args, { from: 'user' }));

test('flags win over the file, also where it uses the short forms', async () => {
  const options = flags('--no-header', '--table', 't', '--buffer-size', '1KB', '--columns', '2:text,1:decimal(9,2)');
  expect(
    await pipelineOf('source: a.csv\ntarget: x.duckdb\nbuffer: { maxRows: 5, maxBytes: 9 }', options),
  ).toMatchObject({
    branches: [
      {
        source: { header: false, columns: [{ name: '2' }, { name: '1', type: { scale: 2 } }] },
        load: { targets: [{ table: 't' }] },
      },
    ],
    buffer: { maxRows: 5, maxBytes: 1024 },
  });
});

test('a mistake in a flag is told by the flag', async () => {
  expect(await refusal('source: a\ntarget: b.csv', flags('--workers', 'x'))).toMatch(/^--workers: must be/);
  await expect(resolvePipeline(draftOfArguments(['a'], 'postgres://h/d'))).rejects.toThrow(/^--table: is missing/);
});

test.each([[['--help']], [['help', 'load']], [['--seperator', ';']]])('%j brings in every flag', (args) => {
  expect(addPipelineFlags(new Command(), args).options.length).toBeGreaterThan(FLAGS.length);
});

test('no two options have the same flag', () => {
  expect(new Set(FLAGS.map(({ name }) => name)).size).toBe(FLAGS.length);
});

test('a flag gives its value as a file would have it', () => {
  const { overrides } = flags('--skip-lines', '2', '--name', '2', '--nulls', 'a,1', '--widths', 'a:3,b:rest');
  expect(Object.fromEntries([...(overrides ?? [])].map(([key, { value }]) => [key, value]))).toEqual({
    'source.skipLines': 2,
    name: '2',
    'source.nulls': ['a', '1'],
    'source.widths': new Map(Object.entries({ a: 3, b: 'rest' })),
  });
});

test('an expanded glob loads into a target, and is not taken for one', () => {
  expect(splitArguments([a], {})).toEqual({ sources: [a], target: 'millrace.duckdb' });
  expect(splitArguments([a, b, c, 'x.duckdb'], {})).toEqual({ sources: [a, b, c], target: 'x.duckdb' });
  expect(splitArguments([a, b], { to: c })).toEqual({ sources: [a, b], target: c });
  expect(() => splitArguments([a, b, c], { mode: 'replace' })).toThrow('may be one of the sources');
  expect(() => splitArguments([a, b], {})).toThrow('--mode replace');
  expect(splitArguments([a, b], { mode: 'replace' }).notice).toContain('is taken as the target');
});

test.each(['postgres://me:hun/ter2@h/d', 'postgres:/me:hunter2@h', 'me:hunter2@h/d', 'x://h?password=hunter2&a=b'])(
  'the password of %s is hidden',
  (text) => expect(redact(`cannot open ${text}.`)).not.toContain('ter2'),
);

test.each(['--pw=hunter2', '-phunter2', 'postgres://me:a hunter2@h'])('the argument %s is cut short', (arg) => {
  expect(redactArguments(`unknown '${arg}'`, ['load', arg])).not.toContain('hunter2');
});

test('printable text has no control character, and JSON keeps its meaning', async () => {
  await fc.assert(
    fc.property(fc.string({ unit: fc.nat(0xff).map((code) => String.fromCharCode(code)) }), (text) => {
      expect(printable(text)).not.toMatch(/\p{Cc}/u);
      expect(JSON.parse(printable(JSON.stringify(text)))).toBe(text);
    }),
    SEEDED,
  );
});
