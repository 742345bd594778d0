import { isAscii } from 'node:buffer';
import { loadIconv } from '../../buffer/code-page.ts';
import { show } from '../../errors.ts';
import type { Stored } from '../format.ts';
import { firstBadLine, notUtf8 } from '../utf8.ts';

/** The parser is fed this many bytes at a time however the file is stored, so that limits fall at the same place. */
const SLICE_BYTES = 1 << 16;
const DECLARATION = /^\ufeff?<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)["']/;

/** A piece of the file. With `fault`, it is the last, and the line after it cannot be decoded. */
export interface Slice {
  readonly text: string;
  readonly fault?: string;
}

/** The file's text. The declaration never chooses the encoding, but one that disagrees is told of. */
export async function* slicesOf(file: Stored, encoding: string | undefined): AsyncIterable<Slice> {
  let other: string | undefined;
  let first = true;
  for await (const bytes of wholeCharacters(file.text())) {
    if (first) other = otherThan(encoding, DECLARATION.exec(bytes.toString('utf8', 0, 300))?.[1]);
    const bad = firstBadLine(bytes, 0, bytes.length);
    if (bad >= 0) {
      const declared =
        other && `is not valid UTF-8, and declares ${show(other)}; set \`encoding\` (--encoding) to that`;
      yield { text: bytes.toString('utf8', 0, bad), fault: declared ?? notUtf8().reason };
      return;
    }
    if (other && !isAscii(bytes.subarray(first ? 3 : 0))) {
      file.notice(`declares the encoding ${show(other)}, but was read as ${encoding ?? 'UTF-8'}; \`encoding\` decides`);
      other = undefined;
    }
    first = false;
    yield { text: bytes.toString() };
  }
}

/** The declared encoding, unless it is a name of the one in use. */
function otherThan(encoding: string | undefined, declared: string | undefined): string | undefined {
  if (declared === undefined) return undefined;
  const [used, named] = [encoding ?? 'utf8', declared].map((name) =>
    name.toLowerCase().replace(/[^a-z\d]|[lb]e$/g, ''),
  );
  if (used === named) return undefined;
  if (encoding === undefined) return declared;
  const iconv = loadIconv();
  return iconv.encodingExists(declared) && iconv.getCodec(declared) === iconv.getCodec(encoding) ? undefined : declared;
}

async function* wholeCharacters(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Buffer> {
  const slice = Buffer.allocUnsafe(SLICE_BYTES);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      const part = chunk.subarray(at, at + SLICE_BYTES - filled);
      slice.set(part, filled);
      filled += part.length;
      at += part.length;
      if (filled < SLICE_BYTES) break;
      let last = filled - 1;
      while (last > filled - 4 && (slice[last] & 0xc0) === 0x80) last--;
      yield slice.subarray(0, last);
      filled = slice.copy(slice, 0, last);
    }
  }
  yield slice.subarray(0, filled);
}
