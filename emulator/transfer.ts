import { mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { glob } from 'tinyglobby';
import { ConfigError } from '../shared/errors.ts';
import { looksLikeData } from '../shared/formats/index.ts';
import { isS3, literalPrefix, splitS3 } from '../shared/storage/s3/path.ts';
import { matcherOf } from '../shared/storage/s3/pattern.ts';
import { isZip } from '../shared/storage/storage.ts';
import type { Buckets } from './buckets.ts';

/**
 * Uploads a folder's files, in the order of their names, each under the prefix of the source or the lookup that takes
 * it. Of several, the one that names it most closely wins. The files of lookups go first, as they start no load.
 */
export async function upload(
  buckets: Buckets,
  folder: string,
  sources: readonly string[],
  references: readonly string[],
): Promise<void> {
  if (!sources.some(isS3)) throw new ConfigError('Files can be dropped only for a pipeline whose source is s3://.');
  const places = [...sources, ...references]
    .filter(isS3)
    .map((pattern) => ({ pattern, prefix: prefixOf(pattern), takes: matcherOf(pattern) }));
  if (!(await stat(folder).catch(() => undefined))?.isDirectory()) throw new ConfigError(`${folder} is not a folder.`);
  const names = (await glob('**', { cwd: folder, dot: true })).sort();
  const found = names.map((name) => {
    // Where there are several prefixes, the name may start with the folders that tell them apart.
    const options = places.flatMap(({ pattern, prefix, takes }) => {
      const parts = prefix.split('/').slice(0, -1);
      const shared = parts.findIndex((_, at) => at > 2 && name.startsWith(`${parts.slice(at).join('/')}/`));
      const path = places.length > 1 && shared > 0 ? `${parts.slice(0, shared).join('/')}/${name}` : prefix + name;
      const closeness = literalPrefix(pattern).length - splitS3(path).Key.length;
      return takes(path) ? { pattern, path, closeness } : [];
    });
    return options.sort((a, b) => b.closeness - a.closeness).at(0);
  });
  if (!found.some(Boolean))
    throw new ConfigError(`No file in ${folder} would match the source, if it were put under ${places[0].prefix}.`);
  const isReference = (index: number): number => Number(references.includes(found[index]?.pattern ?? ''));
  for (const index of [...names.keys()].sort((a, b) => isReference(b) - isReference(a)))
    buckets.put(found[index]?.path ?? places[0].prefix + names[index], await readFile(join(folder, names[index])));
}

/** Saves what a target holds: one object under its own name, or all that is under a prefix. */
export async function download(buckets: Buckets, target: string, folder: string): Promise<void> {
  const prefix = target.replace(/\/?$/, '/');
  for (const path of buckets.list(target).filter((each) => each === target || each.startsWith(prefix))) {
    const file = join(folder, path.slice(path === target ? target.lastIndexOf('/') + 1 : prefix.length));
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, buckets.get(path) ?? '');
  }
}

/** The folder that a source names, or that holds the file or the glob that it names. */
function prefixOf(pattern: string): string {
  const { Bucket, Key } = splitS3(pattern);
  const literal = literalPrefix(pattern);
  const isFolder = literal === Key && !looksLikeData(Key) && !isZip(Key);
  return `s3://${Bucket}/${isFolder ? Key.replace(/[^/]$/, '$&/') : literal.replace(/[^/]*$/, '')}`;
}
