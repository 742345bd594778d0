import { isVarying, parseType, type Type, typeInfo } from './types.ts';

/** Text for nvarchar, a number, bigint or boolean for the numeric types, or for any type the value's own bytes. */
export type Cell = string | number | bigint | boolean | Buffer | null;

export class SqlError extends Error {
  readonly number: number;
  readonly severity: number;
  /** It takes the whole transaction with it. */
  readonly rollsBack: boolean;

  constructor(number: number, message: string, { severity = 16, rollsBack = false } = {}) {
    super(message);
    this.number = number;
    this.severity = severity;
    this.rollsBack = rollsBack;
  }
}

export const STATUS = { error: 0x02, count: 0x10, attention: 0x20 };

export function whole(value: number | bigint, bytes: number): Buffer {
  const buffer = Buffer.alloc(8);
  buffer.writeBigInt64LE(BigInt(value));
  return buffer.subarray(0, bytes);
}

const name = (text: string): Buffer => Buffer.concat([Buffer.of(text.length), Buffer.from(text, 'utf16le')]);

function sized(token: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.of(token), whole(body.length, 2), body]);
}

export function done(status = 0, count = 0): Buffer {
  return Buffer.concat([Buffer.of(0xfd), whole(status, 2), whole(0, 2), whole(count, 8)]);
}

export function error({ number, message, severity }: SqlError): Buffer {
  const text = [whole(message.length, 2), Buffer.from(message, 'utf16le')];
  return sized(0xaa, whole(number, 4), Buffer.of(1, severity), ...text, name('test'), name(''), whole(1, 4));
}

export function loggedIn(packetSize: number): Buffer {
  return Buffer.concat([
    sized(0xe3, Buffer.from('07050904d0003400', 'hex')),
    sized(0xad, Buffer.from('0174000004', 'hex'), name('Test server'), Buffer.of(16, 0, 0, 0)),
    sized(0xe3, Buffer.of(4), name(String(packetSize)), name('4096')),
    done(),
  ]);
}

export function transaction(change: 'begin' | 'commit' | 'rollback', id: number): Buffer {
  const descriptor = Buffer.concat([Buffer.of(8), whole(id, 8)]);
  if (change === 'begin') return sized(0xe3, Buffer.of(8), descriptor, Buffer.of(0));
  return sized(0xe3, Buffer.of(change === 'commit' ? 9 : 10, 0), descriptor);
}

export interface ResultColumn extends Type {
  readonly name: string;
  readonly nullable: boolean;
}

/** Columns from names and T-SQL types. */
export function resultColumns(types: Readonly<Record<string, string>>): ResultColumn[] {
  return Object.entries(types).map(([name, sql]) => ({ ...parseType(sql), name, nullable: !/NOT NULL/i.test(sql) }));
}

export function columnMetadata(columns: readonly ResultColumn[]): Buffer {
  const parts = columns.flatMap((column) => [
    whole(0, 4),
    whole(Number(column.nullable), 2),
    typeInfo(column),
    name(column.name),
  ]);
  return Buffer.concat([Buffer.of(0x81), whole(columns.length, 2), ...parts]);
}

export function row(columns: readonly Type[], cells: readonly Cell[]): Buffer {
  return Buffer.concat([Buffer.of(0xd1), ...columns.flatMap((column, index) => value(column, cells[index]))]);
}

function value(column: Type, cell: Cell): Buffer[] {
  const lengthBytes = !isVarying(column) ? 1 : column.length < 0 ? 8 : 2;
  if (cell === null) return [whole(lengthBytes === 1 ? 0 : -1, lengthBytes)];
  const bytes = bytesOf(column, cell);
  if (lengthBytes < 8) return [whole(bytes.length, lengthBytes), bytes];
  const chunks = [whole(bytes.length, 8)];
  for (let at = 0; at < bytes.length; at += 8000) {
    const chunk = bytes.subarray(at, at + 8000);
    chunks.push(whole(chunk.length, 4), chunk);
  }
  return [...chunks, whole(0, 4)];
}

function bytesOf({ type, length }: Type, cell: Exclude<Cell, null>): Buffer {
  if (Buffer.isBuffer(cell)) return cell;
  if (type.endsWith('char')) return Buffer.from(String(cell), type.startsWith('n') ? 'utf16le' : 'latin1');
  if (type === 'float' || type === 'real')
    return Buffer.from((type === 'real' ? Float32Array : Float64Array).of(Number(cell)).buffer);
  return whole(BigInt(cell), length);
}
