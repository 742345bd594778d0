import { BufferBuilder } from '../buffer/builder.ts';
import { type RowBuffer, sizeOfRows } from '../buffer/column.ts';
import { takeRows } from '../buffer/select.ts';
import type { Accumulator } from './accumulators.ts';
import { BUFFER_BYTES } from './holding.ts';
import { findKey, KeyIndexBuilder } from './key-index.ts';
import { type KeyPart, type Keys, keysOf, partsOf } from './keys.ts';
import type { FlowField } from './step.ts';

/** The first groups that arrive, as many as fit. Its rows have the columns of the key, then one for each aggregate. */
export class Groups {
  readonly #parts: readonly KeyPart[];
  readonly #accumulators: readonly Accumulator[];
  readonly #room: number;
  readonly #index = new KeyIndexBuilder();
  readonly #by: readonly FlowField[];
  readonly #firsts: BufferBuilder;
  readonly #bytesAGroup: number;
  #capacity = 0;
  /** Once it has turned a group away it takes no other, so that it has all of a group's rows or none. */
  #full = false;

  constructor(by: readonly FlowField[], measures: readonly { accumulator(): Accumulator }[], room: number) {
    this.#by = by;
    this.#parts = partsOf(by);
    this.#accumulators = measures.map((measure) => measure.accumulator());
    this.#room = room;
    this.#firsts = new BufferBuilder(by);
    this.#bytesAGroup = this.#accumulators.reduce((sum, { bytesAGroup }) => sum + bytesAGroup, 0);
  }

  /** Returns the rows that it has no room for. It always has room for one group. */
  add(buffer: RowBuffer): Int32Array {
    const groups = new Int32Array(buffer.rows);
    const refused = this.#assign(buffer, keysOf(buffer, this.#parts), groups);
    if (this.#index.count > this.#capacity) {
      this.#capacity = Math.max(this.#index.count, 2 * this.#capacity);
      for (const accumulator of this.#accumulators) accumulator.grow(this.#capacity);
    }
    for (const [index, accumulator] of this.#accumulators.entries())
      accumulator.add(buffer.columns[this.#by.length + index], groups);
    return refused;
  }

  /** A row for each group, in the order in which they came. */
  *results(): Generator<RowBuffer> {
    const { count } = this.#index;
    const step = Math.ceil((count * BUFFER_BYTES) / (this.#bytes() || 1));
    for (let from = 0; from < count; from += step) {
      const groups = new Int32Array(Math.min(step, count - from)).map((_, index) => from + index);
      const results = this.#accumulators.map((accumulator) => accumulator.result(groups));
      yield { rows: groups.length, columns: [...takeRows(this.#firsts, this.#by, groups).columns, ...results] };
    }
  }

  #bytes(): number {
    const values = this.#accumulators.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
    return this.#index.bytes + sizeOfRows(this.#firsts, this.#by) + this.#bytesAGroup * this.#index.count + values;
  }

  #assign(buffer: RowBuffer, keys: Keys, groups: Int32Array): Int32Array {
    const index = this.#index;
    const [firsts, refused] = [new Int32Array(buffer.rows), new Int32Array(buffer.rows)];
    let [added, turnedAway, free] = [0, 0, this.#room - this.#bytes()];
    for (let row = 0; row < buffer.rows; row++) {
      const { count } = index;
      this.#full ||= free <= 0 && count > 0;
      const group = this.#full ? findKey(index, keys, row) : index.add(keys, row);
      groups[row] = group;
      if (group < 0) refused[turnedAway++] = row;
      if (group !== count) continue;
      firsts[added++] = row;
      free -= this.#bytesAGroup + 2 * (keys.offsets[row + 1] - keys.offsets[row]) + 32;
    }
    if (added > 0) this.#firsts.append(takeRows(buffer, this.#by, firsts.subarray(0, added)), 0, added);
    return refused.subarray(0, turnedAway);
  }
}
