import { storeOf } from '../storage/index.ts';
import type { Target } from './target.ts';

/** What is kept beside a flow's first single file while its targets commit. */
interface Note {
  readonly runId: string;
  /** Where each file that may not be overwritten waits, by its name. */
  readonly receipts: readonly (readonly [name: string, receipt: string])[];
  /** All targets with a ledger have committed. */
  readonly isDecided?: boolean;
}

/**
 * Single files have no ledger, and are put in place after all other targets have committed. This note lets the next run
 * finish that, if a run is cut short once any of its targets has committed.
 */
export class Journal {
  readonly #path: string;
  readonly #targets: readonly Target[];

  /** `path` is that of the note. */
  constructor(path: string, targets: readonly Target[]) {
    this.#path = path;
    this.#targets = targets;
  }

  async write(note: Note): Promise<void> {
    await (await storeOf(this.#path)).put(this.#path, Buffer.from(JSON.stringify({ version: 1, ...note })));
  }

  /** The note of a run that has committed to some target, and has not ended well. */
  async unfinished(): Promise<Note | undefined> {
    const note: Note | null = JSON.parse((await (await storeOf(this.#path)).get(this.#path))?.toString() ?? 'null');
    if (!note || note.isDecided) return note ?? undefined;
    for (const { ledger } of this.#targets)
      if ((await ledger?.history({ runs: 1, run: note.runId }))?.runs[0]?.files.length) return note;
    return undefined;
  }

  /** Puts the files of an unfinished run in place, if there is one. For each, by its target's place: whether it is there. */
  async recover(among: readonly number[]): Promise<Map<number, boolean> | undefined> {
    const note = await this.unfinished();
    if (!note) return undefined;
    const found = new Map<number, boolean>();
    for (const place of among) {
      const { name, recovery } = this.#targets[place];
      const receipt = note.receipts.find(([other]) => other === name)?.[1];
      if (recovery && receipt !== undefined) found.set(place, await recovery.finish(note.runId, receipt));
    }
    return found;
  }

  async remove(): Promise<void> {
    await (await storeOf(this.#path)).remove(this.#path);
  }
}
