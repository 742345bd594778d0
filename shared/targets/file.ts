import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Field } from '../buffer/column.ts';
import type { Reading } from '../buffer/text/reading.ts';
import { ConfigError, codeOf, messageOf, RunError } from '../errors.ts';
import { uniqueId } from '../ids.ts';
import type { Mode } from '../pipeline/settings.ts';
import { LocalFile, onDisk, renameExclusive, syncFolderOf } from '../storage/local/file.ts';
import type { NewFile } from '../storage/storage.ts';
import { type FileFormat, fileWriter } from './file-format.ts';
import { replay, spool } from './spool.ts';
import type { Recovery, TargetItem, TargetPlan } from './target.ts';
import { ALL_TAKEN, type Attempt, type Part, type Pending, type Target, type Writer } from './target.ts';

/** One file. It is written under a hidden name beside its own, and renamed at commit. */
export class SingleFile implements Target {
  readonly name: string;
  readonly keepsJson: boolean;
  readonly recovery: Recovery;
  readonly #format: FileFormat;
  readonly #mode: Mode;
  readonly #leaseSeconds: number;

  constructor(format: FileFormat, mode: Mode, leaseSeconds: number) {
    this.#leaseSeconds = leaseSeconds;
    this.name = format.options.path;
    this.keepsJson = format.keepsJson;
    this.#format = format;
    this.#mode = mode;
    this.recovery = {
      notePath: join(dirname(this.name), `.${basename(this.name).slice(0, 40)}.millrace.json`),
      finish: async (runId, receipt) => {
        if (existsSync(receipt) && !this.#stat()) this.#putInPlace(receipt);
        await this.finish({ runId });
        return this.#stat() !== undefined;
      },
    };
  }

  async inspect(): Promise<undefined> {
    const stats = this.#stat();
    if (stats && !stats.isFile())
      throw new ConfigError(
        `${this.name} is not a regular file; end a folder's name in /, or use - for standard output`,
      );
    if (stats && this.#mode !== 'replace') throw new ConfigError(this.#exists());
    return undefined;
  }

  hold(name: string, reading: Reading): Field {
    return this.#format.hold(name, reading);
  }

  /** A temporary file's lease is the time since it was last touched. */
  async prepare(plan: TargetPlan): Promise<void> {
    if (plan.items.length === 0) return;
    onDisk(this.name, () => {
      mkdirSync(dirname(this.name), { recursive: true });
      for (const path of this.#temporaries('')) {
        const touched = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
        if (touched + this.#leaseSeconds * 1000 < Date.now() && !path.includes(plan.runId))
          rmSync(path, { force: true });
      }
    });
  }

  async renew(plan: TargetPlan): Promise<void> {
    onDisk(this.name, () => {
      for (const path of this.#temporaries(plan.runId)) utimesSync(path, new Date(), new Date());
    });
  }

  async open({ plan, item }: Attempt): Promise<Writer> {
    const { path, file } = this.#create(plan);
    const sink = isOnly(plan, item) ? await this.#format.open(file, plan) : spool(file);
    return fileWriter(sink, path, this.#format.encoder(plan));
  }

  async publish(plan: TargetPlan, parts: readonly Part[]): Promise<Pending | undefined> {
    if (parts.length === 0) return undefined;
    if (this.#stat() && this.#mode !== 'replace') throw new RunError(this.#exists());
    const path = isOnly(plan, parts[0].item) ? String(parts[0].receipt) : await this.#join(plan, parts);
    return { verdict: ALL_TAKEN, publishes: true, commit: async () => this.#putInPlace(path), close: async () => {} };
  }

  async finish({ runId }: Pick<TargetPlan, 'runId'>): Promise<void> {
    onDisk(this.name, () => {
      for (const path of this.#temporaries(runId)) rmSync(path, { force: true });
    });
  }

  async close(): Promise<void> {}

  #putInPlace(path: string): void {
    onDisk(this.name, () => {
      const [target, old] = [this.#realPath(), this.#stat()];
      if (old) chmodSync(path, old.mode);
      if (this.#mode === 'replace') renameSync(path, target);
      else if (!renameExclusive(path, target)) throw new RunError(this.#exists());
      syncFolderOf(target);
    });
  }

  #create(plan: TargetPlan): { path: string; file: NewFile } {
    const path = `${this.#prefix()}${plan.runId}-${uniqueId()}.tmp`;
    // A file that replaces a private one must not be readable in the meantime.
    const local = new LocalFile(path, this.name, { mode: this.#stat()?.mode, durable: true });
    const file: NewFile = {
      write: async (bytes) => local.write(bytes),
      finish: () => local.finish(),
      discard: () =>
        local
          .close()
          .then(() => rmSync(path, { force: true }))
          .catch(() => {}),
    };
    return { path, file };
  }

  /** Makes of the blocks of several items the file that one item would have written. */
  async #join(plan: TargetPlan, parts: readonly Part[]): Promise<string> {
    const { path, file } = this.#create(plan);
    const sink = await this.#format.open(file, plan);
    try {
      for (const { receipt } of parts) await replay(String(receipt), sink);
      await sink.finish();
    } catch (error) {
      await sink.discard();
      throw codeOf(error)
        ? new RunError(`a part of ${this.name} was lost (${messageOf(error)}); run the load again`)
        : error;
    }
    return path;
  }

  /** The temporary files of one run, or of all. */
  #temporaries(runId: string): string[] {
    const prefix = this.#prefix();
    const names = existsSync(dirname(prefix)) ? readdirSync(dirname(prefix)) : [];
    return names.filter((name) => name.startsWith(basename(prefix) + runId)).map((name) => join(dirname(prefix), name));
  }

  #stat(): { isFile(): boolean; mode: number } | undefined {
    return onDisk(this.name, () => statSync(this.name, { throwIfNoEntry: false }));
  }

  /** A link stays a link, and the file that it points to is replaced. */
  #realPath(): string {
    return this.#stat() ? realpathSync(this.name) : this.name;
  }

  #prefix(): string {
    const path = this.#realPath();
    return join(dirname(path), `.${basename(path).slice(0, 40)}.millrace-`);
  }

  #exists(): string {
    return `${this.name} exists already; use --mode replace to overwrite it`;
  }
}

/** The only item of a run writes the file itself, header and all. */
function isOnly({ items }: TargetPlan, item: TargetItem): boolean {
  return items.length === 1 && items[0].id === item.id;
}
