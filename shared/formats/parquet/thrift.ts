import { readVarInt } from 'hyparquet/src/thrift.js';

export interface Place {
  readonly view: DataView;
  offset: number;
}

const MOST_DEPTH = 32;
const [BOOLEAN, BYTE, I64, DOUBLE, BINARY, LIST, STRUCT] = [2, 3, 6, 7, 8, 9, 12];

/** Throws unless a whole structure is there. The library allocates for a list before it has seen the list's values. */
export function checkThrift({ view, offset }: Place): void {
  skip({ view, offset }, STRUCT, 0);
}

function skip(place: Place, type: number, depth: number): void {
  if (depth > MOST_DEPTH) throw new Error('its metadata is nested too deeply');
  const byte = (): number => place.view.getUint8(place.offset++);
  if (type === STRUCT) {
    for (let field = byte(); (field & 15) !== 0; field = byte()) {
      if (field >> 4 === 0) readVarInt(place);
      if ((field & 15) > BOOLEAN) skip(place, field & 15, depth + 1);
    }
  } else if (type === LIST) {
    const head = byte();
    const size = head >> 4 === 15 ? readVarInt(place) >>> 0 : head >> 4;
    for (let index = 0; index < size; index++) skip(place, head & 15, depth + 1);
  } else if (type === BINARY || type === DOUBLE) {
    const length = type === DOUBLE ? 8 : readVarInt(place) >>> 0;
    place.offset += length;
    if (place.offset > place.view.byteLength) throw new Error('its metadata ends early');
  } else if (type <= BYTE) byte();
  else if (type <= I64) readVarInt(place);
  else throw new Error('its metadata has an unknown type');
}
