import { basename, resolve } from 'node:path';
import type { Input } from '../../engine/cutter.ts';
import { DataError, RunError } from '../../errors.ts';
import type { OpenOptions } from '../../formats/format.ts';
import { formatFor, looksLikeData } from '../../formats/index.ts';
import { READ_OPTIONS } from '../../formats/read-options.ts';
import { spellingOf } from '../../formats/spelling-options.ts';
import type { Pipeline } from '../../pipeline/model.ts';
import type { Source } from '../../pipeline/settings.ts';
import type { Range } from '../../run/model.ts';
import { inOneCase } from '../../storage/any-case.ts';
import { decode, isGzip } from '../../storage/decode.ts';
import { BlockDigests } from '../../storage/digest.ts';
import { Reads, randomAccess, storageKindOf, storageOf } from '../../storage/index.ts';
import { isZip, packingOf, rankOf, type SourceFile } from '../../storage/storage.ts';
import { partsOf } from './members.ts';

/** About how many times larger text is than its gzip file or its workbook. */
const GZIP_RATIO = 5;

/** Narrows a run that an event or a sweep started. */
export interface Narrowing {
  /** The paths that events named. `replace` reads all files whatever they say. */
  readonly only?: readonly string[];
  /** Finding nothing new is no error, and replaces nothing. */
  readonly ifNew?: boolean;
  /** Files that failed before, and that wait until they change. */
  readonly isSetAside?: (file: SourceFile) => boolean;
}

/** The source's files in input order: by modification time, then by path. */
export async function listFiles(
  pipeline: Pipeline,
  pick: Narrowing = {},
): Promise<{ files: SourceFile[]; notices: string[] }> {
  const { source } = pipeline;
  const isOwn = ownPaths(pipeline);
  const found = new Map<string, SourceFile>();
  const notices: string[] = [];
  const only = pipeline.mode === 'replace' ? undefined : pick.only;
  for (const pattern of source.paths) {
    const { kind, files } = await (await storageOf(pattern)).list(pattern, source.base, only);
    // What an earlier run wrote is not input to the next.
    const others = kind === 'file' ? files : files.filter(({ path }) => !isOwn(path));
    const taken = kind === 'folder' && !source.format ? others.filter(holdsData) : others;
    const data = await partsOf({ kind, files: taken }, source, notices);
    const hint = others.length > taken.length ? '; a glob, or `format`, takes files of any extension' : '';
    if (data.length === 0 && pick.ifNew && pipeline.mode === 'replace') return { files: [], notices };
    if (data.length === 0 && !pick.ifNew) {
      const shown = source.defaults ? inOneCase(pattern) : pattern;
      throw new RunError(
        `${storageKindOf(shown).onDisk ? resolve(source.base, shown) : shown} matches no ${kind === 'folder' ? 'data ' : ''}file${hint}`,
      );
    }
    if (others.length > taken.length) {
      const example = basename(others.find((file) => !holdsData(file))?.path ?? '');
      notices.push(
        `${others.length - taken.length} of the files in ${pattern} were left out for their extension, such as ${example}${hint}`,
      );
    }
    for (const file of data) found.set(file.path, file);
  }
  const files = [...found.values()].sort(inputOrder);
  const wanted = files.filter((file) => !pick.isSetAside?.(file));
  if (wanted.length === files.length) return { files, notices };
  notices.push(
    `${files.length - wanted.length} files failed before, and are set aside until they change or are replayed`,
  );
  // A replace that left a file out would lose its rows.
  return { files: pipeline.mode !== 'replace' ? wanted : pick.ifNew ? [] : files, notices };
}

function inputOrder(a: SourceFile, b: SourceFile): number {
  return a.modified - b.modified || (rankOf(a) < rankOf(b) ? -1 : 1);
}

function holdsData({ path }: SourceFile): boolean {
  return looksLikeData(path) || isZip(path);
}

/** Tells the files that the pipeline itself writes. */
function ownPaths({ targets, rejects }: Pipeline): (path: string) => boolean {
  const places = targets.flatMap((target) => {
    if (target.kind === 'stdout') return [];
    return target.kind === 'database' ? [target.connection, `${target.connection}.wal`] : [target.path];
  });
  const own = [...places, rejects?.path ?? ''].flatMap((path) => storageKindOf(path).listedPath(path) ?? []);
  return (path) => own.some((each) => path === each || path.startsWith(each + storageKindOf(each).separator));
}

/** About how many bytes of text the files hold. */
export function textBytes(files: readonly SourceFile[]): number {
  return files.reduce((sum, { path, size, sheet }) => sum + (sheet || isGzip(path) ? size * GZIP_RATIO : size), 0);
}

export interface Selection {
  readonly files: readonly number[];
  readonly range?: Range;
}

/** With `digests`, each file that is read to its end leaves the digests of its blocks there. */
export function* inputsOf(
  all: readonly SourceFile[],
  { files, range }: Selection,
  source: Source,
  digests?: Map<number, string>,
): Iterable<Input> {
  const widened = digests &&
    range && { start: Math.min(range.start, range.digestStart), end: Math.max(range.end, range.digestEnd) };
  const requests = files.map((index) => {
    const { start = 0, end = all[index].size } = widened ?? range ?? {};
    return { file: all[index], start, end };
  });
  const reads = new Reads(requests);
  try {
    for (const [place, index] of files.entries()) {
      const { path, size, sheet, fault } = all[index];
      const { start = 0, end = size, digestStart = 0, digestEnd = size } = range ?? {};
      async function* digested(): AsyncIterable<Uint8Array> {
        const blocks = new BlockDigests();
        let at = requests[place].start;
        for await (const chunk of reads.read(requests[place])) {
          const within = (from: number, to: number): Uint8Array =>
            chunk.subarray(Math.max(0, from - at), Math.max(0, to - at));
          blocks.add(within(digestStart, digestEnd));
          yield within(start, end);
          at += chunk.length;
        }
        digests?.set(index, blocks.finish());
      }
      const own = (): AsyncIterable<Uint8Array> => {
        const bytes = digests ? digested() : reads.read(requests[place]);
        // Only plain text is read in ranges.
        return range ? bytes : decode(bytes, path, source.encoding, packingOf(all[index]));
      };
      const notices: string[] = [];
      async function* rewritten(): AsyncIterable<Uint8Array> {
        if (fault) throw new DataError(fault);
        const { rewrite, seeks } = formatFor(path, source);
        const { read } = randomAccess(all[index]);
        const stored = { path, size, sheet, range, read, text: own, notice: (text: string) => void notices.push(text) };
        if (seeks && digests && !sheet) for await (const _ of digested());
        const chunks = rewrite?.(stored, openOptions(source, [])) ?? [];
        if (!sheet || !digests) return yield* chunks;
        // A sheet is known by its cells, as any edit to another sheet changes the workbook's bytes.
        const blocks = new BlockDigests();
        for await (const chunk of chunks) {
          blocks.add(chunk);
          yield chunk;
        }
        digests.set(index, blocks.finish());
      }
      const text = fault || formatFor(path, source).rewrite ? rewritten : own;
      yield {
        file: index,
        path,
        size: end - start,
        text,
        notices,
        range: range && { layout: range.layout, open: end < size },
      };
    }
  } finally {
    reads.close();
  }
}

/** The bytes that are stored of a selection. */
export function bytesOf(all: readonly SourceFile[], { files, range }: Selection): number {
  return range ? range.end - range.start : files.reduce((sum, file) => sum + all[file].size, 0);
}

export function openOptions(source: Source, knownNames: readonly string[]): OpenOptions {
  return {
    ...Object.fromEntries(Object.entries(source).filter(([key]) => key in READ_OPTIONS)),
    ...spellingOf(source),
    knownNames,
    declared: source.columns.length,
  };
}
