import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Column, type RowBuffer, SLACK, type Typed, valueBytes } from '../buffer/column.ts';
import { WIDTH } from '../buffer/types.ts';
import { codeOf, messageOf, RunError } from '../errors.ts';

/** Buffers in a temporary file. It is made by the first write and has no name, so it goes with the process. */
export class BufferFile {
  readonly #fields: readonly Typed[];
  #file: number | undefined;
  #size = 0;

  constructor(fields: readonly Typed[]) {
    this.#fields = fields;
  }

  /** Returns the position to read it from. */
  write({ rows, columns }: RowBuffer): number {
    const position = this.#size;
    const header = Int32Array.from([rows, ...this.#fields.map((_, index) => Number(columns[index].hasNulls))]);
    onTemporaryFile(() => {
      this.#put(header);
      for (const [index, { type }] of this.#fields.entries()) {
        const column = columns[index];
        if (column.hasNulls) this.#put(column.validity.subarray(0, (rows + 7) >> 3));
        if (WIDTH[type.kind] === 0) this.#put(column.offsets.subarray(0, rows + 1));
        const size = WIDTH[type.kind] > 0 ? valueBytes(column, type, 0, rows) : column.offsets[rows];
        this.#put(column.data.subarray(0, size));
      }
    });
    return position;
  }

  /** The buffer has memory of its own. */
  read(position: number): RowBuffer {
    const file = this.#file;
    if (file === undefined) throw new Error('the temporary file is closed');
    let at = position;
    const get = <T extends Uint8Array | Int32Array>(array: T, bytes = array.byteLength): T => {
      for (let done = 0; done < bytes; ) {
        const got = onTemporaryFile(() => readSync(file, array, done, bytes - done, at + done));
        if (got === 0) throw new RunError(`a temporary file in ${tmpdir()} was cut short; run again`);
        done += got;
      }
      at += bytes;
      return array;
    };
    const [rows, ...hasNulls] = get(new Int32Array(1 + this.#fields.length));
    const columns = this.#fields.map(({ type }, index): Column => {
      const width = WIDTH[type.kind];
      const bits = new Uint8Array((rows + 7) >> 3);
      const validity = hasNulls[index] ? get(bits) : bits.fill(0xff);
      const offsets = get(new Int32Array(width > 0 ? 0 : rows + 1));
      const size = width > 0 ? width * rows : offsets[rows];
      return { data: get(new Uint8Array(size + SLACK), size), offsets, validity, hasNulls: hasNulls[index] === 1 };
    });
    return { rows, columns };
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #put(array: Uint8Array | Int32Array): void {
    if (this.#file === undefined) {
      const path = join(tmpdir(), `millrace-${randomUUID()}.tmp`);
      this.#file = openSync(path, 'wx+', 0o600);
      unlinkSync(path);
    }
    for (let done = 0; done < array.byteLength; )
      done += writeSync(this.#file, array, done, array.byteLength - done, this.#size + done);
    this.#size += array.byteLength;
  }
}

function onTemporaryFile<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!codeOf(error)) throw error;
    throw new RunError(
      `cannot keep rows in a temporary file in ${tmpdir()} (${messageOf(error)}); set TMPDIR to a folder with more free space`,
      { cause: error },
    );
  }
}
