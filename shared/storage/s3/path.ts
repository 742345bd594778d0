export function isS3(path: string): boolean {
  return path.startsWith('s3://');
}

/** The key is as it is written: an s3:// path is no URL, and nothing in it is escaped. */
export function splitS3(path: string): { Bucket: string; Key: string } {
  const [, Bucket = '', Key = ''] = /^s3:\/\/([^/]*)\/?(.*)$/s.exec(path) ?? [];
  return { Bucket, Key };
}

/** The part of a pattern's key that comes before any wildcard. */
export function literalPrefix(pattern: string): string {
  return splitS3(pattern).Key.replace(/[*?[{].*$/s, '');
}

export function hasWildcard(key: string): boolean {
  return /[*?[{]/.test(key);
}

/** A key as listings and notifications give it: encoded as a form's value is, with a plus for a space. */
export function decodeKey(encoded: string): string {
  return new URLSearchParams(`key=${encoded.replaceAll('&', '%26')}`).get('key') ?? '';
}
