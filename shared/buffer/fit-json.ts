import { show } from '../errors.ts';
import { bufferOf } from './column.ts';
import type { Checked } from './fit.ts';

const [QUOTE, BACKSLASH, COLON, OPEN, CLOSE] = Buffer.from('"\\:{}');

/** See `Field.uniqueKeys`. */
export function checkKeys({ column: { data, offsets }, from, to, refuse }: Checked): void {
  const bytes = bufferOf(data);
  for (let row = from; row < to; row++) {
    const key = repeatedKey(bytes, offsets[row], offsets[row + 1]);
    if (key !== undefined)
      refuse(row, `has the key ${show(key)} twice in one object, and the target column would keep only the last`);
  }
}

/** The bytes are valid JSON. `JSON.parse` cannot tell, as it drops such keys itself. */
function repeatedKey(bytes: Buffer, start: number, end: number): string | undefined {
  const objects: Set<string>[] = [];
  let [opened, closed] = [0, 0];
  for (let at = start; at < end; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (opened = at++; at < end && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
      closed = at;
    } else if (byte === OPEN) objects.push(new Set());
    else if (byte === CLOSE) objects.pop();
    else if (byte === COLON) {
      const written = bytes.toString('utf8', opened + 1, closed);
      const key: string = written.includes('\\') ? JSON.parse(`"${written}"`) : written;
      const keys = objects[objects.length - 1];
      if (keys.has(key)) return key;
      keys.add(key);
    }
  }
  return undefined;
}
