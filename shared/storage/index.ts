import { DataError } from '../errors.ts';
import { localStorage } from './local.ts';
import { localStore } from './local-store.ts';
import { gather, unpack } from './member.ts';
import { isS3 } from './s3-path.ts';
import type { Bytes, Request, SourceFile, Storage, Store } from './storage.ts';

/** The most of a member that is inflated into memory, for a format that is not read from start to end. */
const MOST_HELD_BYTES = 256 << 20;

/** The storage that a source's path belongs to. It reads members and sheets too. */
export async function storageOf(path: string): Promise<Storage> {
  const storage = await ownStorageOf(path);
  return { list: storage.list, read: (file, start, end) => readThrough(storage, { file, start, end }) };
}

async function ownStorageOf(path: string): Promise<Storage> {
  return isS3(path) ? (await import('./s3.ts')).s3Storage : localStorage;
}

/** The store that a target's path belongs to. */
export async function storeOf(path: string): Promise<Store> {
  return isS3(path) ? (await import('./s3-store.ts')).s3Store : localStore;
}

/** For reads in any order. A member can only be inflated from its start, so it is held for as long as the result is. */
export function randomAccess(file: SourceFile): Bytes {
  const { size, within, member } = file;
  if (within && !member) return randomAccess(within);
  let held: Promise<Buffer> | undefined;
  async function* read(start: number, end: number): AsyncIterable<Uint8Array> {
    const storage = await storageOf(file.path);
    if (!member) return yield* storage.read(file, start, end);
    if (size > MOST_HELD_BYTES) {
      throw new DataError({
        reason: `is over ${MOST_HELD_BYTES >> 20} MB, which is the most for this format inside an archive; unpack it`,
      });
    }
    held ??= gather(storage.read(file, 0, size));
    const bytes = (await held).subarray(start, end);
    for (let at = 0; at < bytes.length; at += 1 << 18) yield bytes.subarray(at, at + (1 << 18));
  }
  return { size, read };
}

/** Reads files in an order that is known beforehand, which lets a distant storage fetch ahead. */
export class Reads {
  readonly #remote: readonly Request[];
  #ahead: ReturnType<NonNullable<Storage['readAhead']>> | undefined;

  constructor(requests: readonly Request[]) {
    this.#remote = requests.filter(({ file }) => isS3(file.path) && !file.fault && !file.sheet).map(storedOf);
  }

  read(request: Request): AsyncIterable<Uint8Array> {
    return isS3(request.file.path) ? this.#readRemote(request) : readThrough(localStorage, request);
  }

  close(): void {
    this.#ahead?.close();
  }

  async *#readRemote(request: Request): AsyncIterable<Uint8Array> {
    const storage = await ownStorageOf(request.file.path);
    this.#ahead ??= storage.readAhead?.(this.#remote);
    yield* readThrough(this.#ahead ?? storage, request);
  }
}

/** The bytes that a storage must give for a request. */
function storedOf(request: Request): Request {
  const { within, member } = request.file;
  return within && member ? { file: within, start: member.start, end: member.end } : request;
}

function readThrough(storage: Pick<Storage, 'read'>, request: Request): AsyncIterable<Uint8Array> {
  const { within, member, size } = request.file;
  if (within && !member) return readThrough(storage, { ...request, file: within });
  const { file, start, end } = storedOf(request);
  const stored = storage.read(file, start, end);
  if (!member) return stored;
  const content = unpack(stored, member);
  return request.start === 0 && request.end === size ? content : cutOut(content, request);
}

async function* cutOut(chunks: AsyncIterable<Uint8Array>, { start, end }: Request): AsyncIterable<Uint8Array> {
  let at = 0;
  for await (const chunk of chunks) {
    if (at + chunk.length > start) yield chunk.subarray(Math.max(0, start - at), end - at);
    at += chunk.length;
    if (at >= end) return;
  }
}
