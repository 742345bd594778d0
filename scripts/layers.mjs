// The command is cut into layers. Unlike the groups of apart.mjs they share their modules, so any module may go to one.
import { relative } from 'node:path';
import { entryOf } from './apart.mjs';

/** Each layer has what its roots import, but for what a layer above it has. The last has all that is left. */
const ROOTS = {
  cli: /^cli\/main|\/(targets\/(stdout|file|file-format)|(delimited|json)\/encoder|engine\/converter|at-once)\.ts$/,
  'part-to-table': /^shared\/(targets\/table\/(index|access)|formats\/parquet-pages)\.ts$/,
  'part-flows': /^shared\/(flow\/step-shapes|run\/(load-in-steps|graph\/.*)|sources\/table\/.*|targets\/folder)\.ts$/,
  'part-rest': /./,
};

/** The layer of each module, from the `inputs` of a build that has them all. */
function assign(inputs) {
  const layers = new Map();
  const add = (module, layer) => {
    if (layers.has(module) || !/^(cli|shared)\/.*\.ts$/.test(module)) return;
    layers.set(module, layer);
    for (const { path, kind } of inputs[module].imports) if (kind !== 'dynamic-import') add(path, layer);
  };
  for (const [layer, roots] of Object.entries(ROOTS))
    for (const module of Object.keys(inputs)) if (roots.test(module)) add(module, layer);
  return layers;
}

/**
 * Every run needs the first layer, so it has no module that waits to be asked for. Node reads the classes in such a
 * module once more.
 */
function firstEntry(modules) {
  const imports = ['cli/main.ts', ...modules].map((module, index) => `import * as m${index} from './${module}';`);
  const lines = modules.map((module, index) => `'${module}': () => m${index + 1}`);
  return { contents: `${imports.join('')} export const offers = { ${lines.join(', ')} };`, resolveDir: '.' };
}

/** For each layer: its name, its entry, and the plugin by which it asks the others for their modules. */
export function layersOf(inputs) {
  const layers = assign(inputs);
  const crossings = [...layers].flatMap(([importer, from]) =>
    inputs[importer].imports
      .filter(
        ({ path, kind }) =>
          layers.has(path) && (layers.get(path) !== from || (from === 'cli' && kind === 'dynamic-import')),
      )
      .map(({ path, original }) => [`${importer} ${original}`, path]),
  );
  const targets = new Map(crossings);
  const plugin = {
    name: 'layers',
    setup(bundle) {
      bundle.onResolve({ filter: /\.ts$/ }, ({ path, importer }) => {
        const module = targets.get(`${relative('.', importer).replaceAll('\\', '/')} ${path}`);
        return module && { path: module, namespace: 'layer' };
      });
      bundle.onResolve({ filter: /\.cjs$/, namespace: 'layer' }, ({ path }) => ({ path, external: true }));
      bundle.onLoad({ filter: /./, namespace: 'layer' }, ({ path }) => {
        const offers = `require('./${layers.get(path)}.cjs')${layers.get(path) === 'cli' ? '.offers' : ''}`;
        return { contents: `module.exports = ${offers}['${path}']();` };
      });
    },
  };
  const asked = [...new Set(targets.values())];
  return Object.keys(ROOTS).map((name) => {
    const offered = asked.filter((path) => layers.get(path) === name);
    return { name, plugin, stdin: name === 'cli' ? firstEntry(offered) : entryOf(offered) };
  });
}
