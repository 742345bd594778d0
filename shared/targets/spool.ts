import { open } from 'node:fs/promises';
import { RunError } from '../errors.ts';
import type { Sink } from '../formats/sink.ts';
import type { NewFile } from '../storage/storage.ts';

const HEAD_BYTES = 8;

/** Keeps an item's blocks for commit, each after its length and its rows. */
export function spool(file: NewFile): Sink {
  const head = Buffer.alloc(HEAD_BYTES);
  return {
    ...file,
    async write(bytes, rows) {
      head.writeUInt32LE(bytes.length, 0);
      head.writeUInt32LE(rows, 4);
      await file.write(head);
      await file.write(bytes);
    },
  };
}

export async function replay(path: string, sink: Sink): Promise<void> {
  const file = await open(path);
  let memory = Buffer.alloc(0);
  let at = 0;
  const read = async (length: number): Promise<Buffer> => {
    if (memory.length < length) memory = Buffer.allocUnsafeSlow(length);
    const { bytesRead } = await file.read(memory, 0, length, at);
    if (bytesRead < length) throw new RunError(`${path} was cut short, so nothing was published; run the load again`);
    at += length;
    return memory.subarray(0, length);
  };
  try {
    for (const { size } = await file.stat(); at < size; ) {
      const head = await read(HEAD_BYTES);
      const rows = head.readUInt32LE(4);
      await sink.write(await read(head.readUInt32LE(0)), rows);
    }
  } finally {
    await file.close();
  }
}
