import { readFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { basename } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import { buildApp } from 'fauxqs';
import { mapAtOnce } from '../../shared/at-once.ts';

/** fauxqs takes no request of more than 11 MB. */
const PART_BYTES = 8 << 20;

/** fauxqs, which stands in for S3, SQS and SNS, on loopback. */
export interface S3Server {
  readonly url: string;
  readonly client: S3;
  put(Bucket: string, Key: string, content: string | Uint8Array): Promise<void>;
  /** Each file goes under the prefix by its own name. */
  putFiles(Bucket: string, prefix: string, files: readonly string[]): Promise<void>;
  stop(): Promise<void>;
}

/** The environment in which an AWS client reaches this endpoint and nothing else. `undefined` removes a variable. */
export function awsEnvironment(endpoint: string): NodeJS.ProcessEnv {
  const inherited = Object.keys(process.env).filter((name) => name.startsWith('AWS_'));
  return {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
  };
}

/** The same, for a client in this process. */
export function clientSettings(endpoint: string): {
  endpoint: string;
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string };
} {
  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  return { endpoint, region: 'us-east-1', credentials: { accessKeyId: 'test', secretAccessKey: 'test' } };
}

export async function startS3(): Promise<S3Server> {
  const app = buildApp({ logger: false });
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  const client = new S3({ ...clientSettings(url), forcePathStyle: true });
  const put: S3Server['put'] = async (Bucket, Key, content) => {
    const bytes = Buffer.from(content);
    if (bytes.length <= PART_BYTES) {
      await client.putObject({ Bucket, Key, Body: bytes });
      return;
    }
    const { UploadId } = await client.createMultipartUpload({ Bucket, Key });
    const Parts: { PartNumber: number; ETag?: string }[] = [];
    for (let at = 0; at < bytes.length; at += PART_BYTES) {
      const part = { Bucket, Key, UploadId, PartNumber: Parts.length + 1, Body: bytes.subarray(at, at + PART_BYTES) };
      Parts.push({ PartNumber: part.PartNumber, ETag: (await client.uploadPart(part)).ETag });
    }
    await client.completeMultipartUpload({ Bucket, Key, UploadId, MultipartUpload: { Parts } });
  };
  return {
    url,
    client,
    put,
    putFiles: async (Bucket, prefix, files) => {
      await mapAtOnce(files, 8, (file) => put(Bucket, prefix + basename(file), readFileSync(file)));
    },
    stop: async () => {
      client.destroy();
      await app.close();
    },
  };
}
