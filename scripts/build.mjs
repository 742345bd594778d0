// Bundles the command, the library, the worker and the Lambda functions into dist/.
// With --types it also writes the declarations.
import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { apart, entryOf } from './apart.mjs';
import { layersOf } from './layers.mjs';

rmSync('dist', { recursive: true, force: true });

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const common = { bundle: true, platform: 'node', target: 'node20.19', logLevel: 'warning', outdir: 'dist' };
const worker = { 'globalThis.MILLRACE_WORKER': '"./worker.cjs"' };

// The AWS SDK is built in, as one file that loads on first use.
const sdk = {
  name: 'sdk',
  setup: (bundle) => bundle.onResolve({ filter: /[\\/]sdk\.ts$/ }, () => ({ path: './aws-sdk.cjs', external: true })),
};

// So is the SQL Server driver, which is some hundreds of files, and which few runs need.
const tedious = {
  name: 'tedious',
  setup: (bundle) => bundle.onResolve({ filter: /^tedious$/ }, () => ({ path: './tedious.cjs', external: true })),
};

// The functions have the Oracle driver's thin mode in the same way. Elsewhere its package is used, which has thick mode too.
const oracledb = {
  name: 'oracledb',
  setup: (bundle) => bundle.onResolve({ filter: /^oracledb$/ }, () => ({ path: './oracledb.cjs', external: true })),
};

await build({
  ...common,
  plugins: [sdk],
  entryPoints: ['shared/index.ts'],
  format: 'esm',
  splitting: true,
  packages: 'external',
  define: worker,
});

// For a small file, starting is nearly all of the time. So the command is a CommonJS file that has commander in it,
// and the PostgreSQL driver is one more in place of forty. All other packages load from node_modules on first use.
const starting = {
  name: 'starting',
  setup(bundle) {
    bundle.onResolve({ filter: /^pg$/ }, ({ importer }) =>
      /[\\/]shared[\\/]/.test(importer) ? { path: './pg.cjs', external: true } : undefined,
    );
    bundle.onResolve({ filter: /^\.\/emulate\.ts$/ }, () => ({ path: './emulator.cjs', external: true }));
    // Commander loads child_process for subcommands that are programs of their own, and there are none.
    bundle.onResolve({ filter: /^node:child_process$/ }, () => ({ path: 'unused', namespace: 'unused' }));
    bundle.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: '' }));
  },
};
const commonJs = { ...common, format: 'cjs', outExtension: { '.js': '.cjs' }, metafile: true, minifyWhitespace: true };
const ownCode = {
  minifySyntax: true,
  // Node looks up the characters of each \p{…} in a literal as it reads the file, even in a function that never runs.
  supported: { 'dynamic-import': false, 'regexp-unicode-property-escapes': false },
  define: { ...worker, 'import.meta.url': 'here' },
  banner: { js: '"use strict";const here = require("node:url").pathToFileURL(__filename);' },
};
const BUILT_IN = ['commander', '@tediousjs/connection-string', 'yaml', 'zod', 'fastest-levenshtein'];
const wanted = new Map();
const command = (group, ...plugins) => ({
  ...commonJs,
  ...ownCode,
  external: Object.keys(dependencies).filter((name) => !BUILT_IN.includes(name)),
  plugins: [...plugins, starting, sdk, tedious, apart(wanted, group)],
});
const bundles = [await build({ ...command(), entryPoints: { thread: 'shared/engine/worker.ts' } })];
const whole = await build({ ...command(), entryPoints: ['cli/main.ts'], write: false });
for (const { name, plugin, stdin } of layersOf(whole.metafile.inputs)) {
  bundles.push(await build({ ...command(undefined, plugin), outdir: undefined, outfile: `dist/${name}.cjs`, stdin }));
}
// The importer asks for more of the steps, those for more of the databases, and all of them for more of `common`.
const others = [...wanted.keys()].filter((name) => !['ssis', 'steps', 'common'].includes(name));
for (const group of ['ssis', 'steps', ...others, 'common']) {
  const output = { outdir: undefined, outfile: `dist/part-${group}.cjs` };
  bundles.push(await build({ ...command(group), ...output, stdin: entryOf(wanted.get(group)) }));
}
// One character beyond ASCII doubles the memory of a whole file, and esbuild leaves those in regular expressions.
for (const file of bundles.flatMap(({ metafile }) => Object.keys(metafile.outputs))) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  writeFileSync(file, readFileSync(file, 'utf8').replace(/[\u0080-\uffff]/g, escaped));
}
bundles.push(
  // `emulate` is apart, so that no other command reads it. fauxqs can only be imported, not required.
  await build({
    ...commonJs,
    ...ownCode,
    supported: {},
    entryPoints: { emulator: 'cli/emulate.ts', 'emulator-runtime': 'emulator/runtime.ts' },
    alias: { '@tediousjs/connection-string': './node_modules/@tediousjs/connection-string' },
    packages: 'external',
    plugins: [sdk],
  }),
  await build({ ...commonJs, entryPoints: { 'aws-sdk': 'shared/sdk/sdk.ts' }, mainFields: ['module', 'main'] }),
  await build({ ...commonJs, entryPoints: { tedious: 'node_modules/tedious/lib/tedious.js' } }),
  // The functions' folder needs nothing beside it. DuckDB and esbuild have no place on Lambda, and are found only under
  // `emulate`.
  await build({
    ...commonJs,
    ...ownCode,
    entryPoints: { index: 'functions/index.ts', worker: 'shared/engine/worker.ts' },
    outdir: 'dist/functions',
    plugins: [tedious, oracledb],
    target: 'node24',
    mainFields: ['module', 'main'],
    external: ['@duckdb/node-bindings', 'esbuild', 'pg-native', 'pg-cloudflare'],
  }),
  await build({ ...commonJs, entryPoints: { oracledb: 'node_modules/oracledb/index.js' }, outdir: 'dist/functions' }),
  // The construct takes the CDK from the app that imports it, and has RDS's certificate authorities built in.
  await build({
    ...common,
    entryPoints: { cdk: 'cdk/index.ts' },
    format: 'esm',
    metafile: true,
    external: [...Object.keys(dependencies), 'aws-cdk-lib', 'constructs'],
  }),
  await build({
    ...commonJs,
    entryPoints: { pg: 'node_modules/pg/lib/index.js' },
    external: ['pg-native', 'pg-cloudflare'],
    // With no navigator, as on Node 20, the driver loads all of fetch to learn that it is not on Cloudflare.
    define: { navigator: '{"userAgent":"Node.js"}' },
  }),
);

copyFileSync('dist/tedious.cjs', 'dist/functions/tedious.cjs');
copyFileSync('functions/Dockerfile', 'dist/functions/Dockerfile');

// Each thread must turn the compile cache on for itself.
const launcher = (file) => `require("node:module").enableCompileCache?.();\nrequire("./${file}.cjs");\n`;
writeFileSync('dist/millrace.cjs', `#!/usr/bin/env node\n${launcher('cli')}`, { mode: 0o755 });
writeFileSync('dist/worker.cjs', launcher('thread'));

const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
const licences = [...packages].map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  const { name, license, author } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const text = file ? readFileSync(`${folder}/${file}`, 'utf8') : `${license}, by ${author?.name ?? author}\n`;
  return { name, text };
});
// Most of the SDK's packages have the same long text.
const byText = new Map(licences.map(({ text }) => [text, licences.filter((other) => other.text === text)]));
const notice = [...byText].map(([text, same]) => `== ${same.map(({ name }) => name).join(', ')} ==\n\n${text}`);
writeFileSync('dist/BUNDLED-LICENCES.txt', notice.join('\n'));

if (process.argv.includes('--types')) {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.types.json'], {
    stdio: 'inherit',
  });
}
