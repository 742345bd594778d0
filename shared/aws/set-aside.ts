import { mapAtOnce } from '../at-once.ts';
import { sha256 } from '../storage/digest.ts';
import type { SourceFile, Store } from '../storage/storage.ts';
import type { Failure } from '../summary/summary.ts';
import { encode } from './run-files.ts';

const AT_ONCE = 32;

/** The bad files of a pipeline. Each version of one has a note, which keeps later runs and alerts off it. */
export class SetAside {
  readonly #store: Store;
  readonly #folder: string;

  constructor(store: Store, work: string, flow?: string) {
    this.#store = store;
    this.#folder = `${work}/set-aside${flow === undefined ? '' : `/${digest(flow)}`}`;
  }

  async test(): Promise<(file: SourceFile) => boolean> {
    const names = new Set(await this.#store.names(this.#folder));
    return (file) => names.size > 0 && names.has(nameOf(file));
  }

  /** Sets files aside, and has `tell` told of those that were not before. If that fails, they are not set aside. */
  async add(
    bad: readonly { file: SourceFile; failure: Failure }[],
    execution: string,
    tell: (failures: Failure[]) => Promise<void>,
  ): Promise<void> {
    const pathOf = (file: SourceFile): string => `${this.#folder}/${nameOf(file)}`;
    // The same execution writes the same note, and so finds it to be its own when it is tried again.
    const isNew = await mapAtOnce(bad, AT_ONCE, ({ file, failure: { message } }) =>
      this.#store.putNew(pathOf(file), encode({ path: file.path, stamp: file.stamp, execution, message })),
    );
    const fresh = bad.filter((_, index) => isNew[index]);
    try {
      if (fresh.length > 0) await tell(fresh.map(({ failure }) => failure));
    } catch (error) {
      await mapAtOnce(fresh, AT_ONCE, ({ file }) => this.#store.remove(pathOf(file)));
      throw error;
    }
  }

  /** Removes the notes of all versions of files that have now loaded. */
  async clear(loaded: readonly SourceFile[]): Promise<void> {
    const names = await this.#store.names(this.#folder);
    const paths = new Set(names.length > 0 ? loaded.flatMap(pathsOf).map(digest) : []);
    const stale = names.filter((name) => paths.has(name.split('-')[0]));
    await mapAtOnce(stale, AT_ONCE, (name) => this.#store.remove(`${this.#folder}/${name}`));
  }
}

/** An archive or a workbook that could not be opened has its note under its own path. */
function pathsOf({ path, within }: SourceFile): string[] {
  return [path, ...(within ? pathsOf(within) : [])];
}

function nameOf({ path, size, stamp }: SourceFile): string {
  return `${digest(path)}-${digest(`${size} ${stamp}`)}.json`;
}

function digest(text: string): string {
  return sha256().update(text).digest('hex').slice(0, 32);
}
