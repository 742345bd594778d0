import { loadIconv } from '../buffer/code-page.ts';
import { byRow, byValue, type Node } from './node.ts';
import { UTF8 } from './type-names.ts';
import { BYTES, type Type, UUID } from './types.ts';

/** Whether the type is DT_TEXT or DT_NTEXT, whose casts to and from bytes keep the content, and use no hex digits. */
export function isTextStream({ name }: Type): boolean {
  return name === 'DT_TEXT' || name === 'DT_NTEXT';
}

function encodingOf({ codePage }: Type): string {
  return codePage === undefined ? 'utf-16le' : codePage === UTF8 ? 'utf-8' : `cp${codePage}`;
}

export function decodeBytes(a: Node, type: Type): Node {
  const encoding = encodingOf(type);
  return byValue(type, [a], (row, out, { data, starts, ends }) => {
    const bytes = data.subarray(starts[row], ends[row]);
    try {
      out.setText(row, loadIconv().decode(bytes, encoding, { fatal: true, stripBOM: false }));
      return undefined;
    } catch {
      return `is not text in ${encoding}; cast it with the code page that it has`;
    }
  });
}

/** The cast that made the text has checked that its code page holds every character. */
export function encodeText(a: Node): Node {
  const encoding = encodingOf(a.type);
  return byRow(BYTES, [a], (row, out, x) => {
    out.setText(row, Buffer.from(loadIconv().encode(x.text(row), encoding)).toString('hex'), 'hex');
  });
}

/** Windows and SQL Server store the first three groups of a GUID with the lowest byte first. */
function swapGroups(hex: string): string {
  const bytes = Buffer.from(hex, 'hex');
  bytes.subarray(0, 4).swap32();
  bytes.subarray(4, 8).swap16();
  return bytes.toString('hex');
}

export function uuidToBytes(a: Node): Node {
  return byRow(BYTES, [a], (row, out, x) => {
    out.setText(row, swapGroups(x.text(row).replaceAll('-', '')), 'hex');
  });
}

export function bytesToUuid(a: Node): Node {
  return byValue(UUID, [a], (row, out, x) => {
    if (x.ends[row] - x.starts[row] !== 16) return 'is not the 16 bytes of a GUID';
    out.setText(row, swapGroups(x.text(row, 'hex')).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'));
    return undefined;
  });
}
