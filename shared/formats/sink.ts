import type { Readable, Writable } from 'node:stream';
import type { NewFile } from '../storage/storage.ts';

/** A file that takes an encoder's blocks, in order. */
export interface Sink extends Omit<NewFile, 'write'> {
  /** The bytes may be overwritten once the promise settles. */
  write(bytes: Uint8Array, rows: number): Promise<void>;
}

const CHUNK_BYTES = 1 << 20;

/**
 * Writes to a file by way of a compressor, which works on one chunk while the next fills. Chunks are all of one size,
 * since what zlib makes of its input depends on where that is cut.
 */
export function compressed(input: Writable, output: Readable, file: NewFile): NewFile {
  const drained = (async (): Promise<void> => {
    for await (const bytes of output) await file.write(bytes);
  })();
  const stopped = drained.catch(() => {});
  let chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  let filled = 0;
  let taken: Promise<unknown> = Promise.resolve();
  return {
    async write(bytes) {
      for (let at = 0; at < bytes.length; ) {
        const part = bytes.subarray(at, at + CHUNK_BYTES - filled);
        chunk.set(part, filled);
        at += part.length;
        filled += part.length;
        if (filled < CHUNK_BYTES) break;
        await Promise.race([drained, taken]);
        taken = new Promise((resolve) => input.write(chunk, resolve));
        [chunk, filled] = [Buffer.allocUnsafe(CHUNK_BYTES), 0];
      }
    },
    async finish() {
      // With nothing under way, the last chunk is always compressed in the same manner.
      await Promise.race([drained, taken]);
      input.end(chunk.subarray(0, filled));
      await drained;
      await file.finish();
    },
    async discard() {
      input.destroy();
      output.destroy();
      await stopped;
      await file.discard();
    },
  };
}
