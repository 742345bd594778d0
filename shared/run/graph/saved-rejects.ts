import type { Reject } from '../../engine/flow.ts';
import { flowsOf } from '../../pipeline/flows.ts';
import type { Pipeline } from '../../pipeline/model.ts';
import { placesOf } from '../../targets/rejects.ts';

/** The rejects that targets have saved so far. Targets that lack different files each find some of the same. */
export class SavedRejects {
  readonly #flow: string;
  readonly #keys = new Set<string>();

  constructor(pipeline: Pipeline) {
    this.#flow = flowsOf(pipeline).loadings.flatMap(placesOf).join();
  }

  /** Those of a file's rejects that are still to be saved, marked as the flow's. */
  lacking(path: string, rejects: readonly Reject[]): Reject[] {
    return rejects.flatMap((reject) => (this.#keys.has(keyOf(path, reject)) ? [] : { ...reject, flow: this.#flow }));
  }

  add(path: string, rejects: readonly Reject[]): void {
    for (const reject of rejects) this.#keys.add(keyOf(path, reject));
  }
}

function keyOf(path: string, { line, column, reason, text }: Reject): string {
  return JSON.stringify([path, line, column, reason, text]);
}
