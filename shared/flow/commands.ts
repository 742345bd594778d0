import { takeRows } from '../buffer/select.ts';
import { printOne } from '../buffer/text/print.ts';
import type { Flow } from '../pipeline/model.ts';
import type { Command, CommandOptions } from '../transforms/command.ts';
import type { Step } from '../transforms/model.ts';
import { type FlowField, placeIn, type RowStep } from '../transforms/step.ts';

/**
 * The `sql` steps of a run. They commit before its targets do, so where the input is then read again, a statement that
 * has taken effect is not run a second time.
 */
export class Commands {
  readonly #options: CommandOptions;
  readonly #open: { readonly command: Command; readonly label: string; readonly ran: string[] }[] = [];
  /** By step: how often each statement has committed, by the digest of its values. */
  readonly #done = new Map<string, Map<string, number>>();

  constructor({ stallSeconds, leaseSeconds }: Flow, signal: AbortSignal | undefined) {
    this.#options = { stallSeconds, idleSeconds: leaseSeconds, signal };
  }

  async open(step: Step & { kind: 'sql' }, fields: readonly FlowField[]): Promise<RowStep> {
    const command = new (await import('../transforms/command.ts')).Command(step, fields, this.#options);
    const { hash } = await import('node:crypto');
    const places = step.columns.map((name) => placeIn(fields, name));
    const done = new Map(this.#done.get(step.label));
    const ran: string[] = [];
    this.#open.push({ command, label: step.label, ran });
    return {
      fields,
      async run(buffer) {
        const [fresh, digests]: [number[], string[]] = [[], []];
        for (let row = 0; row < buffer.rows; row++) {
          const values = places.map((place) => printOne(buffer.columns[place], fields[place].type, row));
          const digest = hash('md5', JSON.stringify(values), 'base64');
          const left = done.get(digest) ?? 0;
          if (left > 0) done.set(digest, left - 1);
          else digests[fresh.push(row) - 1] = digest;
        }
        const { faults = [] } = await command.run(takeRows(buffer, fields, Int32Array.from(fresh)));
        const refused = new Set(faults.map(({ row }) => row));
        for (const [row, digest] of digests.entries()) if (!refused.has(row)) ran.push(digest);
        return { ...buffer, faults: faults.map((fault) => ({ ...fault, row: fresh[fault.row] })) };
      },
    };
  }

  async commit(): Promise<void> {
    for (const { command, label, ran } of this.#open) {
      await command.commit();
      const done = this.#done.get(label) ?? new Map<string, number>();
      for (const digest of ran.splice(0)) done.set(digest, (done.get(digest) ?? 0) + 1);
      this.#done.set(label, done);
    }
  }

  /** Rolls back what is not committed. */
  async close(): Promise<void> {
    await Promise.all(this.#open.splice(0).map(({ command }) => command.close()));
  }

  /** The targets have committed, so any further rows are new ones. */
  forget(): void {
    this.#done.clear();
  }
}
