import yauzl from 'yauzl';
import { DataError, MillraceError, messageOf } from '../errors.ts';
import { checkExpansion } from './expansion.ts';
import { gather } from './member.ts';
import type { Bytes, Member } from './storage.ts';

export const MOST_MEMBERS = 250_000;
/** The directory is asked for in bits of a few bytes, and fetched in windows of this many. */
const WINDOW_BYTES = 1 << 20;
/** A member's header with the longest name and extra fields. */
const MOST_HEADER_BYTES = 30 + 2 * 0xffff;

export interface Named extends Member {
  readonly name: string;
}

/** The members of a zip archive, folders included. `notZip` says why a file that starts otherwise is refused. */
export async function membersOf(file: Bytes, notZip: (head: Uint8Array) => string): Promise<Named[]> {
  const entries: Omit<Named, 'end'>[] = [];
  try {
    // Names are never made into paths here, so one that leads out of the archive need not fail it.
    const options = { decodeStrings: false, validateEntrySizes: false };
    const zip = await yauzl.fromRandomAccessReaderPromise(new Windows(file), file.size, options);
    if (zip.entryCount > MOST_MEMBERS)
      throw new DataError({ reason: `has ${zip.entryCount} members, and the most is ${MOST_MEMBERS}; unpack it` });
    for await (const entry of zip.eachEntry()) {
      entries.push({
        name: yauzl.getFileNameLowLevel(entry.generalPurposeBitFlag, entry.fileNameRaw, entry.extraFields, false),
        start: Math.min(entry.relativeOffsetOfLocalHeader, file.size),
        size: entry.uncompressedSize,
        packedSize: entry.compressedSize,
        method: entry.compressionMethod,
        crc: entry.crc32,
        encrypted: entry.isEncrypted() || undefined,
      });
    }
  } catch (error) {
    if (error instanceof MillraceError) throw error;
    const head = await gather(file.read(0, Math.min(file.size, 256)));
    if (!head.toString('latin1').startsWith('PK')) throw new DataError({ reason: notZip(head) });
    const why = messageOf(error).replace(/\.( .*)?$/s, '');
    throw new DataError({
      reason: /encryption/.test(why)
        ? 'is encrypted; zip it again with no password, or unpack it'
        : `is cut short or damaged (${why}); get a whole copy`,
    });
  }
  // Each ends where the next starts, so that no bytes are inflated twice.
  entries.sort((a, b) => a.start - b.start);
  return entries.map((entry, index) => ({
    ...entry,
    end: Math.min(entries[index + 1]?.start ?? file.size, entry.start + MOST_HEADER_BYTES + entry.packedSize),
  }));
}

/** Refuses members that expand too far, alone or together. The archive may itself have been `packed` so many times. */
export function checkMembers(members: readonly Member[], packed = 1): void {
  const stored = ({ start, end, packedSize }: Member): number => Math.min(packedSize, end - start) / packed;
  const sum = (of: (member: Member) => number): number => members.reduce((total, member) => total + of(member), 0);
  for (const member of members) checkExpansion(member.size, stored(member));
  const unpacked = sum(({ size }) => size);
  checkExpansion(unpacked, sum(stored));
}

class Windows extends yauzl.RandomAccessReader {
  readonly #file: Bytes;
  #start = 0;
  #bytes: Buffer = Buffer.alloc(0);

  constructor(file: Bytes) {
    super();
    this.#file = file;
  }

  override read(into: Buffer, offset: number, length: number, at: number, done: (error: Error | null) => void): void {
    this.#fetch(at, at + length)
      .then(() => this.#bytes.copy(into, offset, at - this.#start, at - this.#start + length))
      .then(() => done(null), done);
  }

  async #fetch(start: number, end: number): Promise<void> {
    if (start >= this.#start && end <= this.#start + this.#bytes.length) return;
    if (end > this.#file.size) throw new Error('its directory lies beyond its end');
    this.#bytes = await gather(this.#file.read(start, Math.min(this.#file.size, start + WINDOW_BYTES)));
    this.#start = start;
  }
}
