// Node reads all of a bundle before it runs any, so what few runs need is built into files of its own.
import { relative, resolve } from 'node:path';

/** The file that a module goes to, if any. The light modules that the pipeline's reader needs stay with it. */
function groupOf(path) {
  if (/^shared\/(errors|databases\/database|pipeline\/mistake)\.ts$/.test(path)) return 'common';
  if (/^shared\/pipeline\/(file|validate|write|schema.*)\.ts$/.test(path)) return 'file';
  if (/\/(url|model|lineage|step)\.ts$/.test(path)) return undefined;
  // A format's `index` and `reader` are light. The rest of it is needed only for its files.
  const format = /^shared\/formats\/(xml|xlsx|parquet)\/(?!index\.|reader\.)/.exec(path)?.[1];
  if (format) return format;
  if (/^shared\/ssis\//.test(path)) return 'ssis';
  if (/^shared\/report\//.test(path)) return 'report';
  if (/^shared\/(transforms|expressions)\//.test(path)) return 'steps';
  return /^shared\/databases\/(\w+)\//.exec(path)?.[1];
}

/**
 * Each group has its own copy of the helpers that it uses. Only `common` is shared, as it has the classes by which errors
 * are told apart. `wanted` gathers the modules that each group must offer, and `own` is the group that is being built.
 */
export function apart(wanted, own) {
  return {
    name: 'apart',
    setup(bundle) {
      bundle.onResolve({ filter: /^\..*\.ts$/ }, ({ path, resolveDir }) => {
        const module = relative('.', resolve(resolveDir, path)).replaceAll('\\', '/');
        const group = groupOf(module);
        if (group === undefined || group === own) return undefined;
        wanted.set(group, (wanted.get(group) ?? new Set()).add(module));
        return { path: module, namespace: 'apart' };
      });
      bundle.onResolve({ filter: /\.cjs$/, namespace: 'apart' }, ({ path }) => ({ path, external: true }));
      bundle.onLoad({ filter: /./, namespace: 'apart' }, ({ path }) => ({
        contents: `module.exports = require('./part-${groupOf(path)}.cjs')['${path}']();`,
      }));
    },
  };
}

/** A group's entry, which loads each module when it is asked for. */
export function entryOf(modules) {
  const lines = [...modules].map((module) => `'${module}': () => require('./${module}')`);
  return { contents: `module.exports = { ${lines.join(', ')} };`, resolveDir: '.' };
}
