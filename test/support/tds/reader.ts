import { isVarying, type Type } from './types.ts';

/** Thrown where the bytes so far end too soon. */
export class Short {
  /** How many there must be before another try. */
  readonly needed: number;

  constructor(needed: number) {
    this.needed = needed;
  }
}

export class Reader {
  readonly bytes: Buffer;
  at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  take(count: number): Buffer {
    if (this.at + count > this.bytes.length) throw new Short(this.at + count);
    this.at += count;
    return this.bytes.subarray(this.at - count, this.at);
  }

  whole(count: number): number {
    if (this.at + count > this.bytes.length) throw new Short(this.at + count);
    this.at += count;
    return this.bytes.readUIntLE(this.at - count, count);
  }

  name(): string {
    return this.take(2 * this.whole(1)).toString('utf16le');
  }

  /** The bytes of a value, as in MS-TDS 2.2.5.2. */
  value(type: Type): Buffer | null {
    if (!isVarying(type)) {
      const length = this.whole(1);
      return length === 0 ? null : this.take(length);
    }
    if (type.length >= 0) {
      const length = this.whole(2);
      return length === 0xffff ? null : this.take(length);
    }
    const total = this.take(8).readBigInt64LE();
    if (total === -1n) return null;
    const chunks: Buffer[] = [];
    for (let length = this.whole(4); length > 0; length = this.whole(4)) chunks.push(this.take(length));
    const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
    if (total !== -2n && total !== BigInt(bytes.length)) throw new Error('the chunks of a value miss its length');
    return bytes;
  }
}
