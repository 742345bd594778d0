import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Signs of code that uses the build, or starts a server, a process, a browser or DuckDB. */
const HEAVY = /[/'`]dist[/']|\.listen\(|'(node:child_process|playwright-core|@duckdb\/node-api)'/;
const RELATIVE_IMPORT = /(?<!import type [^;]*)(?:from |import\(?\s*)'(\.[^']+\.ts)'/g;

/**
 * The test files that the quick tier leaves out: those with a heavy sign in themselves or in a helper that they import.
 * What is under test is not searched, as the library can reach everything and the command can start the emulator.
 */
export function heavyTests(root = ROOT): string[] {
  const isHeavy = (file: string, seen: Set<string>): boolean => {
    if (seen.has(file) || /^(shared|cli)[\\/]/.test(relative(root, file)) || !existsSync(file)) return false;
    seen.add(file);
    const text = readFileSync(file, 'utf8');
    const imports = [...text.matchAll(RELATIVE_IMPORT)].map(([, path]) => join(dirname(file), path));
    return HEAVY.test(text) || imports.some((each) => isHeavy(each, seen));
  };
  return globSync('test/**/*.test.ts', { cwd: root })
    .filter((file) => isHeavy(join(root, file), new Set()))
    .map((file) => file.replaceAll('\\', '/'));
}
