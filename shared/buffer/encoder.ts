import type { Field, RowBuffer } from './column.ts';

/** Turns buffers into a target's wire format. It runs on worker threads, and keeps no state between buffers. */
export interface Encoder {
  /** No less than the bytes that `encode` will write. */
  bound(buffer: RowBuffer): number;
  /** Writes the buffer to the start of `out`, which holds old bytes and has `SLACK` to spare. Returns the length. */
  encode(buffer: RowBuffer, out: Uint8Array): number;
}

/** Names an encoder in a form that crosses threads. */
export interface EncoderSpec {
  /** A key in the table of formats or of databases. */
  readonly name: string;
  readonly fields: readonly Field[];
  readonly separator?: string;
  /** What ends a row of delimited text. Left out, a line feed. */
  readonly lineEnd?: string;
  readonly quoting?: Quoting;
}

/** Which values of delimited text are put in quotes. */
export type Quoting = 'needed' | 'always' | 'never';

export interface EncoderModule {
  createEncoder(spec: EncoderSpec): Encoder;
}
