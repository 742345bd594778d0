import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { DATABASES } from '../databases/index.ts';
import { quoteTable } from '../databases/sql.ts';
import { messageOf, RunError, TransientError } from '../errors.ts';
import { mapBranches, NO_LOAD, partsOf } from '../pipeline/flows.ts';
import type { Flow, Load } from '../pipeline/model.ts';
import type { DatabaseTarget, TargetOptions } from '../pipeline/settings.ts';
import { retrying } from '../retry.ts';
import { storageKindOf } from '../storage/index.ts';
import { TableAccess } from '../targets/table/access.ts';
import type { Step } from '../transforms/model.ts';
import { type Place, placeIn } from './place.ts';
import { twinDefinitions } from './twin.ts';

/** Where one run of a sweep writes: a place in each server, and a hidden folder beside each file. */
export class Scratch {
  readonly #name = `millrace_tune_${randomBytes(5).toString('hex')}`;
  readonly #flow: Flow;
  readonly #twins = new Map<TargetOptions, TargetOptions>();
  readonly #folders = new Set<string>();
  readonly #servers = new Map<string, { readonly twin: DatabaseTarget; readonly place: Place }>();
  readonly #rejectsTables = new Set<string>();

  constructor(flow: Flow) {
    this.#flow = flow;
  }

  /** Makes empty twins of the targets, and gives the flow that writes to those and to nothing else. */
  async open(): Promise<Flow> {
    for (const load of partsOf(this.#flow).loads)
      for (const target of load.targets) this.#twins.set(target, await this.#twinOf(target, load));
    const { rejects } = this.#flow;
    // A flow has one name for its table of rejects, which must be in the place in each of its databases.
    const [table, other] = this.#rejectsTables;
    const apart = rejects && {
      maxErrors: rejects.maxErrors,
      ...(rejects.table === undefined || other !== undefined
        ? { path: join(await this.#folderIn(tmpdir()), 'rejects.jsonl') }
        : { table }),
    };
    const twinOf = (target: TargetOptions): TargetOptions => this.#twins.get(target) as TargetOptions;
    const diverted = mapBranches(this.#flow, ({ steps, load }) => ({
      steps: steps.map(harmless),
      load: load && { ...load, targets: load.targets.map(twinOf) },
    }));
    return { ...diverted, rejects: apart, refills: false };
  }

  /** Removes all that was made, however far `open` and the run came. No signal stops it. */
  async remove(): Promise<void> {
    const left: string[] = [];
    for (const folder of this.#folders)
      await rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch((error) =>
        left.push(`the folder ${folder} (${messageOf(error)})`),
      );
    for (const { twin, place } of this.#servers.values())
      await retrying(() => this.#reaching(twin, false, async (access) => place.drop(await access.session())), {}).catch(
        (error) => left.push(`${place.shown} (${messageOf(error)})`),
      );
    if (left.length > 0) throw new RunError(`tune could not remove ${left.join(' and ')}. Remove it by hand.`);
  }

  async #twinOf(target: TargetOptions, load: Load): Promise<TargetOptions> {
    const place = this.#twins.size;
    if (target.kind === 'database') return this.#table(target, load, `target_${place}`);
    if (target.kind === 'stdout') {
      const path = join(await this.#folderIn(tmpdir()), `${place}.jsonl`);
      return { kind: 'file', path, format: 'jsonl', separator: ',' };
    }
    // A new object in a bucket may set off whatever watches that bucket.
    const folder = await this.#folderIn(storageKindOf(target.path).onDisk ? dirname(target.path) : tmpdir());
    return { ...target, path: join(folder, `${place}-${basename(target.path)}`) };
  }

  async #table(target: DatabaseTarget, load: Load, name: string): Promise<DatabaseTarget> {
    const { database: kind, connection } = target;
    const { database } = await DATABASES[kind].database();
    const place = placeIn(database, this.#name);
    const like = await this.#reaching(target, true, async (access) => {
      const table = await access.describe();
      return table.columns && twinDefinitions(database, await access.session(), table, load);
    });
    const { isFile } = DATABASES[kind];
    const table = place.table(name);
    const twin: DatabaseTarget = {
      ...target,
      ...place.ledger,
      connection: isFile ? join(await this.#folderIn(dirname(connection)), basename(connection)) : connection,
      table: quoteTable(table),
    };
    this.#rejectsTables.add(quoteTable(place.table('rejects')));
    await this.#reaching(twin, false, async (access) => {
      const session = await access.session();
      if (!isFile) this.#servers.set(connection, { twin, place });
      try {
        if (place.createSql) await session.run(place.createSql);
        if (like) {
          await session.run(database.dialect.createTable(table, like.definitions));
          await database.annotate?.(session, table, like.fields);
        }
        await (await access.ledger()).create(session);
      } catch (error) {
        if (error instanceof TransientError || !(error instanceof RunError)) throw error;
        const remedy = `give a login that may ${place.right}, or a test database, as the target`;
        throw new RunError(`tune cannot create ${place.shown} (${error.message}); ${remedy}`);
      }
    });
    return twin;
  }

  async #reaching<T>(target: DatabaseTarget, readOnly: boolean, work: (access: TableAccess) => Promise<T>): Promise<T> {
    const access = await TableAccess.open(target, this.#flow, NO_LOAD, readOnly);
    return work(access).finally(() => access.close());
  }

  /** It goes in the nearest folder that exists, so that no other has to be made. */
  async #folderIn(parent: string): Promise<string> {
    if (!existsSync(parent) && dirname(parent) !== parent) return this.#folderIn(dirname(parent));
    const folder = join(parent, `.${this.#name}`);
    if (!this.#folders.has(folder)) await mkdir(folder, { mode: 0o700 });
    this.#folders.add(folder);
    return folder;
  }
}

/** A count passes its rows on as a `sql` step does, and keeps the flow's shape. */
function harmless(step: Step): Step {
  const { label, onError, onTruncation, errors } = step;
  return step.kind === 'sql' ? { kind: 'count', name: label, label, onError, onTruncation, errors } : step;
}
