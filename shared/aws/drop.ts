import { sha256 } from '../storage/digest.ts';
import { decodeKey } from '../storage/s3/path.ts';
import { matcherOf } from '../storage/s3/pattern.ts';
import type { Store } from '../storage/storage.ts';
import { dropPath, encode } from './run-files.ts';

/** The part of an S3 notification's record that matters here. */
export interface Notification {
  readonly eventName: string;
  readonly s3: { readonly bucket: { readonly name: string }; readonly object: { readonly key: string } };
}

/**
 * The source's objects that notifications tell of. Their order, number, sizes and ETags do not matter: plan looks at
 * each object as it is by then, and the ledger decides.
 */
export function droppedPaths(notifications: readonly Notification[], patterns: readonly string[]): string[] {
  const matchers = patterns.map(matcherOf);
  const paths = notifications
    .filter(({ eventName }) => eventName.includes('ObjectCreated'))
    .map(({ s3 }) => `s3://${s3.bucket.name}/${decodeKey(s3.object.key)}`);
  return [...new Set(paths)].filter((path) => matchers.some((match) => match(path))).sort();
}

/** Stores the paths for an execution, and returns its name. The same messages give the same name, and so one execution. */
export async function saveDrop(
  store: Store,
  work: string,
  messageIds: readonly string[],
  paths: readonly string[],
): Promise<string> {
  const name = `drop-${sha256().update(JSON.stringify(messageIds.toSorted())).digest('hex').slice(0, 32)}`;
  await store.put(dropPath(work, name), encode({ paths }));
  return name;
}
