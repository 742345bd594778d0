import { createRequire } from 'node:module';
import type Iconv from 'iconv-lite';

export const MISSING = -1;

/** The library is slow to load, so it waits for its first use. A bundler sees only a plain `require`. */
export function loadIconv(): typeof Iconv {
  return typeof __filename === 'string' ? require('iconv-lite') : createRequire(import.meta.url)('iconv-lite');
}

/** The bytes of each character in a Windows code page. All of them have ASCII as it is. */
export class CodePage {
  static readonly #known = new Map<number, CodePage>();
  readonly #name: string;
  /** Zero until the character has been looked up. */
  readonly #codes = new Int32Array(0x10000);

  private constructor(number: number) {
    this.#name = `cp${number}`;
  }

  static of(number: number): CodePage {
    const page = CodePage.#known.get(number) ?? new CodePage(number);
    CodePage.#known.set(number, page);
    return page;
  }

  /** The one or two bytes of a character beyond ASCII as a number, first byte highest, or `MISSING`. */
  code(point: number): number {
    if (point >= 0xfffd) return MISSING;
    this.#codes[point] ||= this.#lookUp(String.fromCharCode(point));
    return this.#codes[point];
  }

  #lookUp(character: string): number {
    const iconv = loadIconv();
    const bytes = iconv.encode(character, this.#name);
    const exact = bytes.length <= 2 && iconv.decode(bytes, this.#name) === character;
    return exact ? bytes.readUIntBE(0, bytes.length) : MISSING;
  }
}

/** How many bytes the UTF-8 character has that starts with this byte, which is not ASCII. */
export function utf8Length(lead: number): number {
  return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/** The code point of the valid UTF-8 character of that length at `at`. */
export function pointAt(data: Uint8Array, at: number, length: number): number {
  let point = data[at] & (0xff >> (length + 1));
  for (let i = 1; i < length; i++) point = (point << 6) | (data[at + i] & 0x3f);
  return point;
}

export function pointName(point: number): string {
  return `U+${point.toString(16).toUpperCase().padStart(4, '0')}`;
}
