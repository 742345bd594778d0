import { type Field, type RowBuffer, viewOf } from '../buffer/column.ts';
import type { EncoderSpec } from '../buffer/encoder.ts';
import { storeInt64 } from '../buffer/text/plain-loops.ts';
import { Distributor, type Output } from '../engine/distributor.ts';
import { limitsOf, recut } from '../engine/recut.ts';
import type { Resources } from '../engine/runtime.ts';
import type { Batch, OriginColumn } from '../engine/tree.ts';
import type { UnitResult } from '../ledger/unit.ts';
import type { BufferLimits, Policy } from '../pipeline/settings.ts';

/** Where the rows of one load go. */
export interface Destination {
  /** The load's columns, and then those of `tracking`. */
  readonly fields: readonly Field[];
  readonly tracking: readonly OriginColumn[];
  readonly outputs: readonly Output[];
  readonly buffer: BufferLimits;
  readonly policy: Policy;
  /** Gives the next row of a unit its `order`. */
  order(unit: number): number;
  /** Given where the policy alone does not say which output a row goes to, or where that must be noted. */
  readonly dealer?: Dealer;
}

/** Some rows of a buffer, and the output that must have them, if one must. */
export type Share = { readonly rows: RowBuffer; readonly output?: number };

export interface Dealer {
  /** Cuts a buffer into one for each output that must have certain rows, and one of the rest. */
  split(buffer: RowBuffer): Share[];
  /** Is shown a buffer before it is dealt. Returns what is then told the output. */
  note?(buffer: RowBuffer): (output: number) => void;
  /** What it has noted of a unit that gave this many rows. Undefined if those are not the rows of its earlier deal. */
  resultOf?(unit: number, rows: number): Pick<UnitResult, 'deal' | 'held' | 'rows'> | undefined;
}

/** The encoder of a destination that takes buffers as the threads make them: one output, and no limit on their size. */
export function encoderOf({ outputs, buffer, dealer }: Destination): EncoderSpec | undefined {
  const isFree = [buffer.maxRows, buffer.maxBytes, buffer.maxWait].every((limit) => limit === undefined);
  return outputs.length === 1 && isFree && !dealer ? outputs[0].encoder : undefined;
}

/** Cuts batches into buffers, unless they are encoded already, and deals those to the outputs. */
export async function deliver(
  destination: Destination,
  batches: AsyncIterable<Batch>,
  isEncoded: boolean,
  resources: Resources,
): Promise<Pick<Distributor, 'buffers' | 'rows'>> {
  const { fields, outputs, buffer: limits, policy, dealer } = destination;
  const distributor = new Distributor(outputs, policy, resources);
  try {
    if (isEncoded) for await (const block of batches) await distributor.deal(block);
    const buffers = isEncoded
      ? []
      : recut(batches as AsyncIterable<RowBuffer>, fields, limitsOf(limits, outputs.length > 1), resources.meter);
    for await (const buffer of buffers) {
      numberRows(destination, buffer);
      for (const { rows, output } of dealer?.split(buffer) ?? [{ rows: buffer }]) {
        const note = output === undefined ? dealer?.note?.(rows) : undefined;
        const chosen = await distributor.deal(rows, output);
        note?.(chosen);
      }
    }
  } catch (error) {
    distributor.abandon();
    await distributor.drain().catch(() => {});
    throw error;
  }
  await distributor.drain();
  return distributor;
}

function numberRows({ tracking, order }: Destination, { columns, rows }: RowBuffer): void {
  if (tracking[0]?.origin !== 'order') return;
  const [orders, units] = columns.slice(-tracking.length).map(({ data }) => viewOf(data));
  for (let row = 0; row < rows; row++) storeInt64(orders, row * 8, order(units.getInt32(row * 4, true)));
}
