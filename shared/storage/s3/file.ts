import { mapAtOnce } from '../../at-once.ts';
import { clientOf, onAws } from '../../sdk/clients.ts';
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
  UploadPartCopyCommand,
} from '../../sdk/sdk.ts';
import type { NewFile } from '../storage.ts';
import { splitS3 } from './path.ts';
import { head } from './source.ts';

/** Parts grow by this much with each thousand, so that the 10,000 that S3 allows hold over 400 GB. */
const PART_BYTES = 8 << 20;
const PARTS_AT_ONCE = 3;
const COPY_PART_BYTES = 1 << 30;

export interface CopyTerms {
  readonly Metadata?: Record<string, string>;
  /** Refuses the copy, with status 412, if there is an object in its place. */
  readonly IfNoneMatch?: '*';
}

interface UploadedPart {
  readonly PartNumber: number;
  readonly ETag?: string;
  readonly ChecksumCRC32?: string;
}

/** An object that is being written: in one request if it stays small, and else in parts. */
export class Upload implements NewFile {
  readonly #path: string;
  readonly #object: { Bucket: string; Key: string };
  readonly #parts: Promise<UploadedPart>[] = [];
  #held: Buffer[] = [];
  #heldBytes = 0;
  #id: string | undefined;
  #finishing = false;

  constructor(path: string) {
    this.#path = path;
    this.#object = splitS3(path);
  }

  async write(bytes: Uint8Array): Promise<void> {
    this.#held.push(Buffer.from(bytes));
    this.#heldBytes += bytes.length;
    if (this.#heldBytes < PART_BYTES * (1 + Math.floor(this.#parts.length / 1000))) return;
    await this.#sendHeld();
    await this.#parts.at(-PARTS_AT_ONCE);
  }

  async finish(): Promise<void> {
    this.#finishing = true;
    if (this.#id === undefined) {
      await this.#call((client) => client.send(new PutObjectCommand({ ...this.#object, Body: this.#take() })));
      return;
    }
    if (this.#heldBytes > 0) await this.#sendHeld();
    const parts = await Promise.all(this.#parts);
    try {
      await this.#complete(parts);
    } catch (error) {
      // The SDK may have repeated a request whose answer was lost. No one else writes to this name.
      if (!(await head(this.#path))) throw error;
    }
  }

  /** Makes the object a copy of one that is too large for a single request. */
  async copy(CopySource: string, size: number, { Metadata, IfNoneMatch }: CopyTerms): Promise<void> {
    const UploadId = await this.#start(Metadata);
    const starts = Array.from({ length: Math.ceil(size / COPY_PART_BYTES) }, (_, index) => index * COPY_PART_BYTES);
    const parts = await mapAtOnce(starts, 16, async (start) => {
      const PartNumber = start / COPY_PART_BYTES + 1;
      const CopySourceRange = `bytes=${start}-${Math.min(size, start + COPY_PART_BYTES) - 1}`;
      const command = new UploadPartCopyCommand({ ...this.#object, UploadId, PartNumber, CopySource, CopySourceRange });
      const { ETag, ChecksumCRC32 } = (await this.#call((client) => client.send(command))).CopyPartResult ?? {};
      return { PartNumber, ETag, ChecksumCRC32 };
    });
    await this.#complete(parts, IfNoneMatch);
  }

  async discard(): Promise<void> {
    const client = clientOf(S3Client);
    // A part that is still under way would outlast the abort.
    await Promise.allSettled(this.#parts);
    if (this.#id !== undefined)
      await client.send(new AbortMultipartUploadCommand({ ...this.#object, UploadId: this.#id })).catch(() => {});
    if (this.#finishing) await client.send(new DeleteObjectCommand(this.#object)).catch(() => {});
    this.#id = undefined;
    this.#finishing = false;
  }

  async #start(Metadata?: CopyTerms['Metadata']): Promise<string | undefined> {
    const command = new CreateMultipartUploadCommand({ ...this.#object, Metadata, ChecksumAlgorithm: 'CRC32' });
    this.#id ??= (await this.#call((client) => client.send(command))).UploadId;
    return this.#id;
  }

  async #sendHeld(): Promise<void> {
    const UploadId = await this.#start();
    const PartNumber = this.#parts.length + 1;
    const command = new UploadPartCommand({
      ...this.#object,
      UploadId,
      PartNumber,
      Body: this.#take(),
      ChecksumAlgorithm: 'CRC32',
    });
    const part = this.#call((client) => client.send(command)).then(({ ETag, ChecksumCRC32 }) => ({
      PartNumber,
      ETag,
      ChecksumCRC32,
    }));
    // It is thrown by the call that next waits for it.
    part.catch(() => {});
    this.#parts.push(part);
  }

  async #complete(Parts: UploadedPart[], IfNoneMatch?: '*'): Promise<void> {
    const command = new CompleteMultipartUploadCommand({
      ...this.#object,
      UploadId: this.#id,
      MultipartUpload: { Parts },
      IfNoneMatch,
    });
    await this.#call((client) => client.send(command));
    this.#id = undefined;
  }

  #take(): Buffer {
    this.#heldBytes = 0;
    return Buffer.concat(this.#held.splice(0));
  }

  #call<T>(call: (client: S3Client) => Promise<T>): Promise<T> {
    return onAws(`write ${this.#path}`, () => call(clientOf(S3Client)));
  }
}
