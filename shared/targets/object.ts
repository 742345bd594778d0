import type { Field } from '../buffer/column.ts';
import type { Reading } from '../buffer/text/reading.ts';
import { ConfigError, RunError, TransientError } from '../errors.ts';
import { uniqueId } from '../ids.ts';
import type { Mode } from '../pipeline/settings.ts';
import { statusOf } from '../sdk/clients.ts';
import { copyObject } from '../storage/s3/copy.ts';
import { describe, head } from '../storage/s3/source.ts';
import type { SourceFile, Store } from '../storage/storage.ts';
import { type FileFormat, fileWriter } from './file-format.ts';
import type { Recovery, TargetPlan } from './target.ts';
import { ALL_TAKEN, type Attempt, type Part, type Pending, type Target, type Writer } from './target.ts';

/** The metadata that names the run that wrote an object, by which a commit that is repeated knows its own work. */
const RUN_KEY = 'millrace-run';

/** One object in S3. Its one item writes it under `_millrace` beside it, and commit copies that into place. */
export class SingleObject implements Target {
  readonly name: string;
  readonly keepsJson: boolean;
  readonly recovery: Recovery;
  readonly hasOneWriter = true;
  readonly #format: FileFormat;
  readonly #mode: Mode;
  readonly #store: Store;

  constructor(format: FileFormat, mode: Mode, store: Store) {
    this.name = format.options.path;
    this.keepsJson = format.keepsJson;
    this.#format = format;
    this.#mode = mode;
    this.#store = store;
    this.recovery = {
      notePath: this.#staged({ runId: `${this.name.slice(this.name.lastIndexOf('/') + 1)}.json` }),
      finish: async (runId, receipt) => {
        const [present, staged] = await Promise.all([head(this.name), head(receipt)]);
        if (!present && staged) await this.#copy(staged, runId);
        await this.finish({ runId });
        return (present ?? staged) !== undefined;
      },
    };
  }

  async inspect(): Promise<undefined> {
    if (this.#mode !== 'replace' && (await head(this.name))) throw new ConfigError(this.#exists());
    return undefined;
  }

  hold(name: string, reading: Reading): Field {
    return this.#format.hold(name, reading);
  }

  async prepare(): Promise<void> {}

  async renew(): Promise<void> {}

  async open({ plan }: Attempt): Promise<Writer> {
    const path = `${this.#staged(plan)}/${uniqueId()}`;
    const sink = await this.#format.open(await this.#store.create(path), plan);
    return fileWriter(sink, path, this.#format.encoder(plan));
  }

  async publish({ runId }: TargetPlan, [part]: readonly Part[]): Promise<Pending | undefined> {
    const path = part?.receipt;
    if (path === undefined) return undefined;
    const pending = { verdict: ALL_TAKEN, publishes: true, close: async () => {} };
    const [present, staged] = await Promise.all([describe(this.name), head(path)]);
    if (present?.metadata[RUN_KEY] === runId) return { ...pending, commit: async () => {} };
    if (present && this.#mode !== 'replace') throw new RunError(this.#exists());
    if (!staged) throw new RunError(`${path} was lost, so nothing was published; run the load again`);
    return { ...pending, commit: () => this.#copy(staged, runId) };
  }

  finish(plan: Pick<TargetPlan, 'runId'>): Promise<void> {
    return this.#store.remove(this.#staged(plan));
  }

  async close(): Promise<void> {}

  async #copy(staged: SourceFile, runId: string): Promise<void> {
    const IfNoneMatch = this.#mode === 'replace' ? undefined : '*';
    try {
      await copyObject(staged, this.name, { Metadata: { [RUN_KEY]: runId }, IfNoneMatch });
    } catch (error) {
      const status = statusOf((error as Error).cause);
      if (status !== 412 && status !== 409) throw error;
      // The next try sees whose the object is.
      throw new TransientError(`${this.name} was written meanwhile`);
    }
  }

  #staged({ runId }: Pick<TargetPlan, 'runId'>): string {
    return `${this.name.slice(0, this.name.lastIndexOf('/'))}/_millrace/objects/${runId}`;
  }

  #exists(): string {
    return `${this.name} exists already; use --mode replace to overwrite it`;
  }
}
