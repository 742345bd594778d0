import { isAbsolute, sep } from 'node:path';
import type { Entry } from '../../ledger/entry.ts';
import type { LedgerView } from '../../ledger/view.ts';
import type { SourceOptions } from '../../pipeline/settings.ts';
import { isGzip } from '../../storage/decode.ts';
import { storageKindOf, storageOf } from '../../storage/index.ts';
import type { SourceFile } from '../../storage/storage.ts';

/** The zip archive that a path leads into, and the member in it. */
const IN_ZIP = /^(.*?\.zip)(!\/.*)$/is;

/** Finds, for any of these files, the entries of other paths that have its name and may have its content. */
export async function namesakesIn(
  ledger: LedgerView,
  files: readonly SourceFile[],
): Promise<(file: SourceFile) => Entry[]> {
  const sizes = [...new Set(files.map(({ size }) => size))];
  const anyGzip = files.some(({ path }) => isGzip(path));
  const byName = new Map<string, Entry[]>();
  for (const entry of files.length > 0 ? await ledger.lookUpSizes(sizes, anyGzip) : []) {
    const name = nameOf(entry.path);
    byName.get(name)?.push(entry) ?? byName.set(name, [entry]);
  }
  return ({ path, size }) => [
    ...(byName.get(nameOf(path)) ?? []).filter((entry) => entry.size === size),
    ...((isGzip(path) && byName.get(nameOf(unzipped(path)))) || []),
  ];
}

/** Whether more than its name and content shows that a file is the one that an entry tells of. */
export async function hasMoved(file: SourceFile, entry: Entry, source: SourceOptions): Promise<boolean> {
  if (unzipped(file.path) === entry.path || isInOtherRelease(file, entry, source)) return true;
  // A move keeps the time of a file, though some tools cut it to seconds. A new delivery has its own.
  const isAsOld = file.modified === entry.modified || file.modified === Math.floor(entry.modified / 1000) * 1000;
  if (!isAsOld) return false;
  const stored = IN_ZIP.exec(entry.path)?.[1] ?? (file.sheet ? entry.path.replace(/\[[^[]*$/, '') : entry.path);
  // Where the file was in another storage, this run may have no access to it.
  if (storageKindOf(stored) !== storageKindOf(file.path)) return false;
  const { files } = await (await storageOf(stored)).list(stored, source.base);
  return !files.some(({ path }) => path === stored);
}

/** Whether the same relative source led to the entry's path from another folder, as from the last release. */
function isInOtherRelease({ path }: SourceFile, entry: Entry, { paths, base }: SourceOptions): boolean {
  if (paths.some((pattern) => isAbsolute(pattern) || !storageKindOf(pattern).onDisk)) return false;
  const home = `${storageKindOf(base).listedPath(base)}${sep}`;
  const relative = path.slice(home.length);
  // A bare name would match its namesake in any folder.
  if (!path.startsWith(home) || relative === nameOf(path) || !entry.path.endsWith(sep + relative)) return false;
  const earlier = entry.path.slice(0, -relative.length);
  return !earlier.startsWith(home) && !home.startsWith(earlier);
}

/** A path without its folder. That of a member starts with the name of its archive. */
function nameOf(path: string): string {
  const [, stored = path, member = ''] = IN_ZIP.exec(path) ?? [];
  return stored.slice(Math.max(stored.lastIndexOf('/'), stored.lastIndexOf(sep)) + 1) + member;
}

function unzipped(path: string): string {
  return isGzip(path) ? path.slice(0, -'.gz'.length) : path;
}
