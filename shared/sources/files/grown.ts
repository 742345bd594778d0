import { DataError } from '../../errors.ts';
import { formatFor } from '../../formats/index.ts';
import type { Entry } from '../../ledger/entry.ts';
import type { SourceOptions } from '../../pipeline/settings.ts';
import { isPlain } from '../../storage/decode.ts';
import { BlockDigests, fileDigest } from '../../storage/digest.ts';
import { storageOf } from '../../storage/index.ts';
import type { Loaded, SourceFile } from '../../storage/storage.ts';

const [LF, CR, QUOTE] = [10, 13, 34];

/**
 * The part of a file that an entry tells of, if the file has only been added to since. It is `cut` if what was added
 * continues the last row that was loaded.
 */
export async function loadedPart(
  file: SourceFile,
  entry: Entry,
  source: SourceOptions,
): Promise<Loaded | 'cut' | undefined> {
  const isLines = isPlain(file.path, source.encoding) && !formatFor(file.path, source).rewrite;
  if (!isLines || source.footerRows || file.size <= entry.size || (source.lineEnd && !/^\r?\n$/.test(source.lineEnd)))
    return undefined;
  const storage = await storageOf(file.path);
  const blocks = new BlockDigests();
  const next: number[] = [];
  let [lines, quotes, last] = [0, 0, 0];
  try {
    for await (const chunk of storage.read(file, 0, entry.size)) {
      blocks.add(chunk);
      lines += countOf(LF, chunk);
      if (entry.rejected > 0) quotes += countOf(source.quote?.charCodeAt(0) ?? QUOTE, chunk);
      last = chunk.at(-1) ?? last;
    }
    for await (const chunk of storage.read(file, entry.size, Math.min(file.size, entry.size + 2))) next.push(...chunk);
  } catch (error) {
    if (error instanceof DataError) return undefined;
    throw error;
  }
  // A rejected row with an open quote goes on in what was added.
  if (fileDigest([blocks.finish()]) !== entry.digest || quotes % 2 === 1) return undefined;
  if (last === LF) return { bytes: entry.size, lines };
  const lineBreak = next[0] === LF ? 1 : next[0] === CR && next[1] === LF ? 2 : 0;
  if (lineBreak > 0) return { bytes: entry.size + lineBreak, lines: lines + 1 };
  return last === CR || next[0] === CR ? undefined : 'cut';
}

function countOf(byte: number, bytes: Uint8Array): number {
  let count = 0;
  for (let at = bytes.indexOf(byte); at >= 0; at = bytes.indexOf(byte, at + 1)) count++;
  return count;
}
