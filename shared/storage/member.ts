import { DataError } from '../errors.ts';
import { inflate } from './decode.ts';
import type { Member } from './storage.ts';

const STORED = 0;
const DEFLATED = 8;
const METHODS: Readonly<Record<number, string>> = {
  9: 'Deflate64',
  12: 'bzip2',
  14: 'LZMA',
  93: 'Zstandard',
  95: 'XZ',
};
const LOCAL_HEADER = { signature: 0x04034b50, bytes: 30 };
/** Up to here a member is inflated in one call, which costs far less than a stream. */
const SMALL_BYTES = 1 << 18;

/** The content of a zip archive's member, from the archive's bytes `start` to `end`. */
export async function* unpack(chunks: AsyncIterable<Uint8Array>, member: Member): AsyncIterable<Uint8Array> {
  const { method, size, packedSize } = member;
  if (member.encrypted) throw new DataError({ reason: 'is encrypted; zip it again with no password, or unpack it' });
  if (method !== STORED && method !== DEFLATED) {
    throw new DataError({
      reason: `is compressed with ${METHODS[method] ?? `method ${method}`}, which cannot be read; zip it again with Deflate, or unpack it`,
    });
  }
  const { crc32, createInflateRaw } = process.getBuiltinModule('node:zlib');
  const packed = afterHeader(chunks, packedSize);
  const content =
    method === STORED
      ? packed
      : Math.max(size, packedSize) <= SMALL_BYTES
        ? inflateSmall(packed, size)
        : inflate(packed, createInflateRaw, damaged);
  let [length, crc] = [0, 0];
  for await (const chunk of content) {
    if (chunk.length === 0) continue;
    length += chunk.length;
    crc = crc32(chunk, crc);
    // The limit on decompression went by the size that the archive states.
    if (length > size) throw damaged('it is longer than the archive says');
    if (length === size && crc !== member.crc) throw damaged('its checksum is wrong');
    yield chunk;
  }
  if (length < size || crc !== member.crc) throw damaged('it is shorter than the archive says');
}

function damaged(why: string): DataError {
  return new DataError({ reason: `is damaged (${why}); get a new copy` });
}

async function* afterHeader(chunks: AsyncIterable<Uint8Array>, length: number): AsyncIterable<Uint8Array> {
  const header = Buffer.alloc(LOCAL_HEADER.bytes);
  let at = 0;
  let start = Number.POSITIVE_INFINITY;
  for await (const chunk of chunks) {
    if (at < header.length) header.set(chunk.subarray(0, header.length - at), at);
    if (at + chunk.length >= header.length) {
      if (header.readUInt32LE(0) !== LOCAL_HEADER.signature) throw damaged('it is not where the archive says');
      // The name and the extra fields.
      start = header.length + header.readUInt16LE(26) + header.readUInt16LE(28);
      yield chunk.subarray(Math.max(0, start - at), Math.max(0, start + length - at));
    }
    at += chunk.length;
  }
  if (at < start + length) throw damaged('it is cut short, or overlaps another member');
}

async function* inflateSmall(chunks: AsyncIterable<Uint8Array>, size: number): AsyncIterable<Uint8Array> {
  const packed = await gather(chunks);
  if (packed.length === 0) return;
  let content: Buffer;
  try {
    content = process.getBuiltinModule('node:zlib').inflateRawSync(packed, { maxOutputLength: size + 1 });
  } catch {
    throw damaged('it cannot be inflated');
  }
  yield content;
}

/** All of some chunks, each of which is valid only until the next is asked for. */
export async function gather(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const copies: Buffer[] = [];
  for await (const chunk of chunks) copies.push(Buffer.from(chunk));
  return copies.length === 1 ? copies[0] : Buffer.concat(copies);
}
