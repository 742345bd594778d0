import picomatch from 'picomatch';
import { type Listing, NOT_DATA, OWN_FOLDER } from '../storage.ts';
import { hasWildcard, literalPrefix, splitS3 } from './path.ts';

const isBeside = picomatch(NOT_DATA, { dot: true, windows: false, flags: 's' });

/** Tells by what reading an object belongs to a pattern, if it does: as that file, in that folder, or by that glob. */
export function matcherOf(pattern: string): (path: string) => Listing['kind'] | undefined {
  const { Bucket, Key } = splitS3(pattern);
  const folder = Key === '' || Key.endsWith('/') ? Key : `${Key}/`;
  const glob = hasWildcard(Key) ? globOf(Key, literalPrefix(pattern)) : undefined;
  return (path) => {
    const object = splitS3(path);
    // A key that ends in a slash is the console's way to show an empty folder.
    if (object.Bucket !== Bucket || object.Key.endsWith('/')) return undefined;
    if (object.Key === Key) return 'file';
    const inside = object.Key.slice(folder.length);
    if (object.Key.startsWith(folder)) return isBeside(inside) || /(^|\/)\./.test(inside) ? undefined : 'folder';
    return glob?.(object.Key) ? 'glob' : undefined;
  };
}

/** Only `*`, `?`, brackets and braces are wildcards. */
function globOf(pattern: string, prefix: string): (key: string) => boolean {
  const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
  const options = { windows: false, flags: 's', ignore: OWN_FOLDER };
  const matches = picomatch(disguise(pattern.slice(folder.length)), options);
  return (key) => key.startsWith(folder) && matches(disguise(key.slice(folder.length)));
}

/** Swaps the other signs that picomatch gives a meaning to for private characters. Escaping does not work for all. */
function disguise(text: string): string {
  return text.replace(/[()|"+$\\]|(?<!\[)[!^]/g, (sign) => String.fromCharCode(0xf700 + sign.charCodeAt(0)));
}
