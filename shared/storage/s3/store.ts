import { mapAtOnce } from '../../at-once.ts';
import { bufferOf } from '../../buffer/column.ts';
import { TransientError } from '../../errors.ts';
import { awsError, clientOf, onAws, statusOf } from '../../sdk/clients.ts';
import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, S3Client } from '../../sdk/sdk.ts';
import type { Store } from '../storage.ts';
import { copyObject } from './copy.ts';
import { startUpload } from './file.ts';
import { splitS3 } from './path.ts';
import { head, pagesOf } from './source.ts';

const MOST_CONFLICTS = 20;

export const s3Store: Store = {
  create: async (path) => startUpload(path),

  get: async (path) => (await get(path))?.bytes,

  async put(path, Body): Promise<void> {
    await onAws(`write ${path}`, () => clientOf(S3Client).send(new PutObjectCommand({ ...splitS3(path), Body })));
  },

  async putNew(path, bytes): Promise<boolean> {
    for (let tries = 0; tries < MOST_CONFLICTS; tries++) {
      if (await putIf(path, bytes, undefined)) return true;
      // The SDK may have repeated a request whose answer was lost, and so have lost to itself.
      const found = await get(path);
      if (found) return found.bytes.equals(bytes);
    }
    throw busy(path);
  },

  async append(path, more): Promise<void> {
    for (let tries = 0; tries < MOST_CONFLICTS; tries++) {
      const found = await get(path);
      const before = found?.bytes ?? Buffer.alloc(0);
      const added = more(before);
      if (added.length === 0 || (await putIf(path, Buffer.concat([before, added]), found?.etag))) return;
    }
    throw busy(path);
  },

  async names(folder): Promise<string[]> {
    const { Bucket, Key } = splitS3(`${folder}/`);
    const names: string[] = [];
    for await (const { files, folders } of pagesOf(Bucket, Key, '/')) {
      names.push(
        ...files.map(({ path }) => splitS3(path).Key.slice(Key.length)),
        ...folders.map((name) => name.slice(Key.length, -1)),
      );
    }
    return names.filter((name) => name !== '').sort();
  },

  async move(from, to): Promise<void> {
    const source = await head(from);
    if (!source) return;
    try {
      await copyObject(source, to);
    } catch (error) {
      // Another run may have moved it meanwhile.
      if (await head(from)) throw error;
    }
    await remove(from);
  },

  async remove(path): Promise<void> {
    const { Bucket, Key } = splitS3(path);
    for await (const { files } of pagesOf(Bucket, Key)) {
      const inside = files.filter((file) => file.path === path || file.path.startsWith(`${path}/`));
      await mapAtOnce(inside, 32, (file) => remove(file.path));
    }
  },
};

async function get(path: string): Promise<{ bytes: Buffer; etag?: string } | undefined> {
  try {
    const { Body, ETag } = await clientOf(S3Client).send(new GetObjectCommand(splitS3(path)));
    return { bytes: bufferOf((await Body?.transformToByteArray()) ?? new Uint8Array(0)), etag: ETag };
  } catch (error) {
    if (isNoSuchKey(error)) return undefined;
    throw awsError(`read ${path}`, error);
  }
}

/** Writes if the object is at this ETag, or with none if there is no object. */
async function putIf(path: string, Body: Uint8Array, etag: string | undefined): Promise<boolean> {
  try {
    await clientOf(S3Client).send(
      new PutObjectCommand({ ...splitS3(path), Body, ...(etag ? { IfMatch: etag } : { IfNoneMatch: '*' }) }),
    );
    return true;
  } catch (error) {
    // 409 is the answer while another conditional write is under way, and NoSuchKey once the object is deleted.
    if (statusOf(error) === 412 || statusOf(error) === 409 || isNoSuchKey(error)) return false;
    throw awsError(`write ${path}`, error);
  }
}

function remove(path: string): Promise<unknown> {
  return onAws(`remove ${path}`, () => clientOf(S3Client).send(new DeleteObjectCommand(splitS3(path))));
}

function isNoSuchKey(error: unknown): boolean {
  return error instanceof Error && error.name === 'NoSuchKey';
}

function busy(path: string): Error {
  return new TransientError(`cannot write ${path}, as others keep writing it`);
}
