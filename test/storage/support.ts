import { randomBytes } from 'node:crypto';
import { paginateListObjectsV2 } from '@aws-sdk/client-s3';
import { beforeAll, beforeEach, vi } from 'vitest';
import { mapAtOnce } from '../../shared/at-once.ts';
import { afterFile } from '../support/cleanup.ts';
import { type Answer, type Call, forward, serve } from '../support/loopback.ts';
import { awsEnvironment, type S3Server, startS3 } from '../support/s3-server.ts';

type Meddle = (call: Call, pass: () => Promise<Answer>) => Answer | Promise<Answer>;

/** fauxqs for one test file. The library and the command reach it through a proxy, where a test may meddle. */
export function useS3() {
  let server: S3Server;
  const s3 = {
    /** Millrace's requests in this test. */
    calls: [] as Call[],
    meddle: undefined as Meddle | undefined,
    async bucket(objects: Record<string, string | Uint8Array> = {}) {
      const Bucket = `bucket-${randomBytes(4).toString('hex')}`;
      const { client } = server;
      await client.createBucket({ Bucket });
      const bucket = {
        url: `s3://${Bucket}`,
        put: (key: string, content: string | Uint8Array) => server.put(Bucket, key, content),
        remove: (Key: string) => client.deleteObject({ Bucket, Key }),
        text: async (Key: string) => (await (await client.getObject({ Bucket, Key })).Body?.transformToString()) ?? '',
        async keys(Prefix = '') {
          const keys: string[] = [];
          for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix }))
            keys.push(...Contents.map(({ Key }) => Key ?? ''));
          return keys;
        },
        /** The ids in a folder's part files, sorted. */
        ids: async (folder: string) =>
          (await Promise.all((await bucket.keys(`${folder}/part-`)).map(bucket.text))).flatMap(idsIn).sort(byValue),
      };
      await mapAtOnce(Object.entries(objects), 8, ([key, content]) => bucket.put(key, content));
      return bucket;
    },
  };
  beforeAll(async () => {
    server = await startS3();
    afterFile(server.stop);
    const proxy = await serve((call) => {
      s3.calls.push(call);
      const pass = () => forward(server.url, call);
      return s3.meddle ? s3.meddle(call, pass) : pass();
    });
    afterFile(proxy.stop);
    for (const [name, value] of Object.entries(awsEnvironment(proxy.url))) vi.stubEnv(name, value);
  });
  beforeEach(() => {
    s3.calls = [];
    s3.meddle = undefined;
  });
  return s3;
}

export const isGet = ({ url }: Call) => url.includes('x-id=GetObject');
export const isList = ({ url }: Call) => url.includes('list-type=2');
export const isCopy = ({ headers }: Call) => 'x-amz-copy-source' in headers;

export function refusal(status: number, code: string, message = code): Answer {
  return { status, body: `<Error><Code>${code}</Code><Message>${message}</Message></Error>` };
}

export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);
const byValue = (a: number, b: number) => a - b;

/** A file of these ids, each with this many bytes of text beside it. */
export const csv = (ids: number[], width = 1) => `id,note\n${ids.map((id) => `${id},${'x'.repeat(width)}\n`).join('')}`;

export const idsIn = (text: string) =>
  text
    .split('\n')
    .slice(1, -1)
    .map((line) => Number.parseInt(line, 10));
