import type { Column } from '../buffer/column.ts';
import type { RowFault } from './expression.ts';
import { printValue } from './print.ts';
import type { Type } from './types.ts';
import { CHUNK, Vector } from './vector.ts';

/** The rows for which a node is evaluated. Row `i` of its vector is row `places[i]` of the buffer. */
export class Frame {
  columns: readonly Column[] = [];
  faults = new Map<number, RowFault>();
  readonly places = new Int32Array(CHUNK);
  /** In a frame made by `narrow`, each row's index in the wider frame. */
  readonly picked = new Int32Array(CHUNK);
  rows = 0;

  /** Becomes a run of the buffer's rows, with no faults yet. */
  cover(from: number, rows: number): void {
    const { places } = this;
    for (let row = 0; row < rows; row++) places[row] = from + row;
    this.rows = rows;
    this.faults.clear();
  }

  /** Becomes those rows of a wider frame whose mark is `wanted`. */
  narrow(wider: Frame, marks: Uint8Array, wanted: number): this {
    const { places, picked } = this;
    let rows = 0;
    for (let row = 0; row < wider.rows; row++) {
      // No branch, since marks are often random.
      places[rows] = wider.places[row];
      picked[rows] = row;
      rows += +(marks[row] === wanted);
    }
    this.rows = rows;
    this.columns = wider.columns;
    this.faults = wider.faults;
    return this;
  }

  /** Makes the row NULL. Its first error is the one reported. */
  fail(out: Vector, index: number, reason: string, value?: string): void {
    const row = this.places[index];
    out.nulls[index] = 1;
    if (this.faults.get(row)?.truncation ?? true) this.faults.set(row, { row, reason, value });
  }

  truncate(index: number, reason: string, value: string): void {
    const row = this.places[index];
    if (!this.faults.has(row)) this.faults.set(row, { row, reason, value, truncation: true });
  }
}

/** A compiled part of an expression. */
export interface Node {
  readonly type: Type;
  /** Its value, where that is the same in every row. */
  readonly constant?: Vector;
  /** Of a concatenation. */
  readonly parts?: readonly Node[];
  /** The vector is the node's own, and is good until it runs again. */
  readonly run: (frame: Frame) => Vector;
}

/** A node, and where it is in the expression's text. */
export interface Operand extends Node {
  readonly at: number;
  /** It may be a constant once the variables have values. */
  readonly pending?: boolean;
}

/** Fills `out` for the frame's rows. Those that are NULL in `out` already need no value. */
export type Kernel = (frame: Frame, out: Vector, ...operands: Vector[]) => void;

export function constant(type: Type, set: (out: Vector) => void): Node {
  const vector = new Vector(type);
  set(vector);
  return spread(type, vector);
}

export function nullOf(type: Type): Node {
  return constant(type, (out) => out.nulls.fill(1));
}

function spread(type: Type, vector: Vector): Node {
  return { type, constant: vector.spread(), run: () => vector };
}

/** The same values as another type that is held the same way. */
export function retyped({ constant, run }: Node, type: Type): Node {
  return { type, constant, run };
}

/** Evaluates a node for the first row of some columns. */
export function once(node: Node, columns: readonly Column[] = []): Node | RowFault {
  const frame = Object.assign(new Frame(), { columns, rows: 1 });
  const vector = node.run(frame);
  return frame.faults.get(0) ?? spread(node.type, vector);
}

/** A node that is NULL wherever an operand is. */
export function strict(type: Type, operands: readonly Node[], kernel: Kernel): Node {
  const out = new Vector(type);
  const vectors = operands.map(() => out);
  const run = (frame: Frame): Vector => {
    const words = (frame.rows + 3) >> 2;
    for (let index = 0; index < operands.length; index++) {
      vectors[index] = operands[index].run(frame);
      if (index === 0) out.nulls.set(vectors[0].nulls);
      else addNulls(out.nullWords, vectors[index].nullWords, words);
    }
    out.used = 0;
    kernel(frame, out, ...vectors);
    return out;
  };
  if (!operands.every((operand) => operand.constant)) return { type, run };
  // A fault waits for a row that evaluates the node.
  const folded = once({ type, run });
  return 'run' in folded ? folded : { type, run };
}

function addNulls(target: Int32Array, source: Int32Array, words: number): void {
  for (let word = 0; word < words; word++) target[word] |= source[word];
}

/** Fills one row of `out`, or returns the reason for a fault. */
export type RowKernel = (row: number, out: Vector, a: Vector, b: Vector, c: Vector) => string | undefined;

/** A node that is worked out one row at a time. A fault shows the first operand, if its type is given as `shown`. */
export function byRow(type: Type, operands: readonly Node[], each: RowKernel, shown?: Type): Node {
  return strict(type, operands, (frame, out, a, b, c) => {
    for (let row = 0; row < frame.rows; row++) {
      const reason = out.nulls[row] ? undefined : each(row, out, a, b, c);
      if (reason !== undefined) frame.fail(out, row, reason, shown && printValue(a, shown, row));
    }
  });
}

/** As `byRow`, where a fault lies in the value of the first operand. */
export function byValue(type: Type, operands: readonly Node[], each: RowKernel): Node {
  return byRow(type, operands, each, operands[0].type);
}
