import iconv from 'iconv-lite';

/** The five bytes of MS-TDS 2.2.5.1.2, and the code page. */
export const COLLATIONS: Readonly<Record<string, { bytes: string; codePage: number }>> = {
  SQL_Latin1_General_CP1_CI_AS: { bytes: '0904d00034', codePage: 1252 },
  Latin1_General_100_BIN2: { bytes: '0904002200', codePage: 1252 },
  Greek_CI_AS: { bytes: '0804d00000', codePage: 1253 },
  Japanese_CI_AS: { bytes: '1104d00000', codePage: 932 },
  Latin1_General_100_CI_AS_SC_UTF8: { bytes: '0904d02400', codePage: 65001 },
};
export const DEFAULT_COLLATION = 'SQL_Latin1_General_CP1_CI_AS';

/** A type as sys.columns has it. */
export interface Type {
  readonly type: string;
  readonly length: number;
  readonly precision: number;
  readonly scale: number;
  readonly collation: string | null;
}

/** The token of each type's form that can be NULL, and the bytes of a value where the type alone fixes them. */
// biome-ignore format: a table
const TYPES: Readonly<Record<string, readonly [token: number, length?: number]>> = {
  tinyint: [38, 1], smallint: [38, 2], int: [38, 4], bigint: [38, 8], bit: [104, 1], real: [109, 4], float: [109, 8],
  smallmoney: [110, 4], money: [110, 8], smalldatetime: [111, 4], datetime: [111, 8], uniqueidentifier: [36, 16],
  date: [40, 3], time: [41], datetime2: [42], datetimeoffset: [43], decimal: [106], numeric: [108],
  varbinary: [165], binary: [173], varchar: [167], char: [175], nvarchar: [231], nchar: [239],
};

export const isVarying = ({ type }: Type): boolean => /char$|binary$/.test(type);
const isTimed = (type: string): boolean => /^(time|datetime2|datetimeoffset)$/.test(type);

/** Reads a type as T-SQL writes it, with any COLLATE after it. */
export function parseType(sql: string): Type {
  const [, name, first, second] = /^(\w+)\s*(?:\(\s*(\w+)\s*(?:,\s*(\d+))?\))?/.exec(sql) ?? [];
  const type = name.toLowerCase().replace('rowversion', 'timestamp').replace('integer', 'int');
  const named = /COLLATE (\w+)/i.exec(sql)?.[1].replace('DATABASE_DEFAULT', DEFAULT_COLLATION);
  const collation = /char$|text$/.test(type) ? (named ?? DEFAULT_COLLATION) : null;
  const plain = { type, length: TYPES[type]?.[1] ?? -1, precision: 0, scale: 0, collation };
  if (type === 'decimal' || type === 'numeric')
    return { ...plain, length: 17, precision: Number(first ?? 18), scale: Number(second ?? 0) };
  if (isTimed(type)) {
    const scale = Number(first ?? 7);
    const after = type === 'time' ? 0 : type === 'datetime2' ? 3 : 5;
    return { ...plain, scale, length: [3, 3, 3, 4, 4, 5, 5, 5][scale] + after };
  }
  if (!isVarying(plain) || first?.toLowerCase() === 'max') return plain;
  return { ...plain, length: Number(first ?? 1) * (type.startsWith('n') ? 2 : 1) };
}

/** The TYPE_INFO of MS-TDS 2.2.5.6. */
export function typeInfo(column: Type): Buffer {
  const { type, length, precision, scale, collation } = column;
  if (!(type in TYPES)) throw new Error(`the test server has no wire form for ${type}`);
  const [token] = TYPES[type];
  if (type === 'date') return Buffer.of(token);
  if (isTimed(type)) return Buffer.of(token, scale);
  if (precision > 0) return Buffer.of(token, length, precision, scale);
  if (!isVarying(column)) return Buffer.of(token, length);
  const bytes = Buffer.from(collation ? COLLATIONS[collation].bytes : '', 'hex');
  return Buffer.of(token, length & 0xff, (length >> 8) & 0xff, ...bytes);
}

const pad = (value: number | bigint, digits: number): string => String(value).padStart(digits, '0');

function scaled(value: bigint, scale: number): string {
  const digits = pad(value < 0n ? -value : value, scale + 1);
  return `${value < 0n ? '-' : ''}${scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits}`;
}

function day(days: number, from: string): string {
  const text = new Date(Date.parse(from) + days * 864e5).toISOString();
  if (!/^(?!0000)\d{4}-/.test(text) || (from === '1900-01-01' && text < '1753')) throw new RangeError(text);
  return text.slice(0, 10);
}

function clock(units: number, scale: number): string {
  const seconds = Math.floor(units / 10 ** scale);
  if (seconds >= 86_400) throw new RangeError('past midnight');
  return (
    new Date(seconds * 1000).toISOString().slice(11, 19) + (scale > 0 ? `.${pad(units % 10 ** scale, scale)}` : '')
  );
}

/** A value as SQL Server shows it, with binary in hex. It throws a RangeError for one that the type does not have. */
export function showValue({ type, precision, scale, collation }: Type, bytes: Buffer): string {
  const { length } = bytes;
  switch (type) {
    case 'bit':
    case 'tinyint':
      return String(bytes[0]);
    case 'smallint':
    case 'int':
      return String(bytes.readIntLE(0, length));
    case 'bigint':
      return String(bytes.readBigInt64LE());
    case 'real':
    case 'float': {
      const value = length === 4 ? bytes.readFloatLE() : bytes.readDoubleLE();
      if (!Number.isFinite(value)) throw new RangeError('not finite');
      return String(value);
    }
    case 'smallmoney':
      return scaled(BigInt(bytes.readInt32LE()), 4);
    case 'money':
      return scaled((BigInt(bytes.readInt32LE()) << 32n) + BigInt(bytes.readUInt32LE(4)), 4);
    case 'decimal':
    case 'numeric': {
      const size = BigInt(`0x${Buffer.from(bytes.subarray(1)).reverse().toString('hex')}`);
      if (size >= 10n ** BigInt(precision) || bytes[0] > 1) throw new RangeError('too many digits');
      return scaled(bytes[0] === 1 ? size : -size, scale);
    }
    case 'uniqueidentifier':
      return Buffer.from([3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15].map((at) => bytes[at]))
        .toString('hex')
        .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    case 'date':
      return day(bytes.readUIntLE(0, 3), '0001-01-01');
    case 'time':
      return clock(bytes.readUIntLE(0, length), scale);
    case 'datetime2':
      return `${day(bytes.readUIntLE(length - 3, 3), '0001-01-01')} ${clock(bytes.readUIntLE(0, length - 3), scale)}`;
    case 'datetimeoffset': {
      const [minutes, utcDay, aDay] = [
        bytes.readInt16LE(length - 2),
        bytes.readUIntLE(length - 5, 3),
        86_400 * 10 ** scale,
      ];
      if (Math.abs(minutes) > 840 || utcDay > 3_652_058) throw new RangeError('offset');
      const local = bytes.readUIntLE(0, length - 5) + minutes * 60 * 10 ** scale;
      const offset = `${minutes < 0 ? '-' : '+'}${clock(Math.abs(minutes) * 60, 0).slice(0, 5)}`;
      return `${day(utcDay + Math.floor(local / aDay), '0001-01-01')} ${clock((local + aDay) % aDay, scale)} ${offset}`;
    }
    case 'datetime':
      return `${day(bytes.readInt32LE(), '1900-01-01')} ${clock(Math.round(bytes.readUInt32LE(4) / 0.3), 3)}`;
    case 'smalldatetime':
      return `${day(bytes.readUInt16LE(), '1900-01-01')} ${clock(bytes.readUInt16LE(2) * 60, 0)}`;
    case 'nchar':
    case 'nvarchar':
      if (length % 2 === 1) throw new RangeError('half a unit');
      return bytes.toString('utf16le');
    case 'char':
    case 'varchar': {
      const { codePage } = COLLATIONS[collation ?? DEFAULT_COLLATION];
      return codePage === 65001 ? bytes.toString() : iconv.decode(bytes, `cp${codePage}`);
    }
    default:
      return bytes.toString('hex');
  }
}
