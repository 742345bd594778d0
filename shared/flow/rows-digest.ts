import type { Column } from '../buffer/column.ts';
import { sha256 } from '../storage/digest.ts';

/** Digests the text of rows and where each ends, in a way that does not depend on how they were batched. */
export class RowsDigest {
  readonly #texts = sha256();
  readonly #lengths = sha256();

  add({ data, offsets }: Column, from: number, to: number): void {
    const lengths = Buffer.allocUnsafe(4 * (to - from));
    for (let row = from; row < to; row++) lengths.writeUInt32LE(offsets[row + 1] - offsets[row], 4 * (row - from));
    this.#texts.update(data.subarray(offsets[from], offsets[to]));
    this.#lengths.update(lengths);
  }

  /** Of the rows so far. */
  get hex(): string {
    return sha256().update(this.#texts.copy().digest()).update(this.#lengths.copy().digest()).digest('hex');
  }
}
