import { Collation } from 'tedious/lib/collation.js';
import { RunError } from '../../errors.ts';
import type { ReceiveBuffer } from '../receive-buffer.ts';
import { BY_WIDTH, NAMES } from './wire.ts';

/** What comes before a value: nothing, a length of one, two or four bytes, chunks, or a text pointer. */
export const BARE = 0;
export const BYTE = 1;
export const SHORT = 2;
export const CHUNKS = 3;
export const POINTER = 4;
export const LONG = 5;

const UNBOUNDED = 0xffff;
const ROWVERSION = 0x50;

/** A type as the server announces it: the TYPE_INFO of MS-TDS 2.2.5.6. */
export interface ResultType {
  /** As sys.types has it. */
  readonly name: string;
  readonly framing: number;
  /** In bytes, or -1 for no limit. */
  readonly length: number;
  readonly precision: number;
  readonly scale: number;
  /** That of char, varchar and text, as iconv-lite names it. */
  readonly encoding?: string;
}

export interface ResultColumn extends ResultType {
  readonly column: string;
}

/** The types that cannot be NULL, with their widths. */
export const FIXED: Readonly<Record<number, readonly [string, number]>> = {
  48: ['tinyint', 1],
  50: ['bit', 1],
  52: ['smallint', 2],
  56: ['int', 4],
  58: ['smalldatetime', 4],
  59: ['real', 4],
  60: ['money', 8],
  61: ['datetime', 8],
  62: ['float', 8],
  122: ['smallmoney', 4],
  127: ['bigint', 8],
};

export function encodingOf(collation: Buffer): string {
  // Without a code page, only ASCII can be read.
  return Collation.fromBuffer(collation).codepage ?? 'ascii';
}

/** Reads a COLMETADATA token, from after its first byte. */
export async function readColumns(input: ReceiveBuffer): Promise<ResultColumn[]> {
  const take = async (count: number): Promise<Buffer> => {
    await input.need(count);
    input.at += count;
    return input.bytes.subarray(input.at - count, input.at);
  };
  const whole = async (bytes: number): Promise<number> => (await take(bytes)).readUIntLE(0, bytes);
  const text = async (lengthBytes: number): Promise<string> =>
    (await take(2 * (await whole(lengthBytes)))).toString('utf16le');

  const readType = async (): Promise<Partial<ResultType>> => {
    const id = await whole(1);
    if (FIXED[id]) return { name: FIXED[id][0], framing: BARE, length: FIXED[id][1] };
    if (BY_WIDTH[id]) return { name: BY_WIDTH[id][await whole(1)] };
    const name = NAMES[id];
    switch (name) {
      case undefined:
        throw new RunError(`a column has the TDS type ${id}, which Millrace cannot read; cast it, with a query`);
      case 'date':
        return { name };
      case 'time':
      case 'datetime2':
      case 'datetimeoffset':
        return { name, scale: await whole(1) };
      case 'decimal':
      case 'numeric': {
        const [, precision, scale] = await take(3);
        return { name, precision, scale };
      }
      case 'sql_variant':
        await take(4);
        return { name, framing: LONG };
      case 'xml':
        // The database, the owner and the name of its schema collection.
        if (await whole(1)) for (const lengthBytes of [1, 1, 2]) await text(lengthBytes);
        return { name, framing: CHUNKS };
      case 'udt':
        await take(2);
        for (const lengthBytes of [1, 1, 1, 2]) await text(lengthBytes);
        return { name, framing: CHUNKS };
    }
    const old = /text|image/.test(name);
    const length = await whole(old ? 4 : 2);
    const encoding = /char|text/.test(name) ? encodingOf(await take(5)) : undefined;
    for (let parts = old ? await whole(1) : 0; parts > 0; parts--) await text(2);
    return {
      name,
      ...(old ? { framing: POINTER } : length === UNBOUNDED ? { framing: CHUNKS } : { framing: SHORT, length }),
      ...(encoding && !name.startsWith('n') && { encoding }),
    };
  };

  const columns: ResultColumn[] = [];
  const count = await whole(2);
  while (count !== UNBOUNDED && columns.length < count) {
    const userType = (await take(6)).readUInt32LE();
    const type = { name: '', framing: BYTE, length: -1, precision: 0, scale: 0, ...(await readType()) };
    const stamp = userType === ROWVERSION && type.name.endsWith('binary');
    columns.push({ ...type, name: stamp ? 'rowversion' : type.name, column: await text(1) });
  }
  return columns;
}
