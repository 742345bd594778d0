import type { Field } from '../../buffer/column.ts';
import type { BulkLoad, Connection, TableName } from '../../databases/database.ts';
import type { Output } from '../../engine/distributor.ts';
import { uniqueId } from '../../ids.ts';
import type { ItemResult, Plan } from '../../run/model.ts';
import { ALL_TAKEN, type Attempt, type Pending, type Verdict, type Writer } from '../target.ts';
import { type Destination, destinationsOf, type TableAccess } from './access.ts';
import { empty } from './modes.ts';
import { moveStaged } from './move.ts';
import { Publication } from './publication.ts';
import { rowsAt, Stage } from './staging.ts';

/** Files with no columns at all give nothing to make a table of. */
const NO_TABLE: Writer = {
  outputs: [],
  tracked: false,
  seal: async () => ({ verdict: ALL_TAKEN, publishes: false, commit: async () => {}, close: async () => {} }),
  close: async () => {},
};

/** The three ways in which an item's rows reach a table. */
export async function openWriter(access: TableAccess, attempt: Attempt): Promise<Writer | ItemResult> {
  // An attempt whose answer was lost stands, whatever has since become of its files or of the table.
  const { runs } = await access.ledger();
  const stored =
    !attempt.step && (await runs.stored<ItemResult>(await access.session(), attempt.plan, attempt.item.id));
  if (stored) return stored;
  const table = await access.known();
  const columns = destinationsOf(table, attempt.plan);
  if (!table.columns && columns.length === 0) return NO_TABLE;
  const { mode } = access.pipeline;
  // Altering a table locks its readers out, so that waits until the rows are at hand.
  // So does making one where that commits by itself, as the rows may turn out to need other types.
  const creates = !table.columns && access.database.dialect.transactionalDdl;
  const plain = columns.every((column) => column.bulk && (!column.change || creates));
  const direct =
    !attempt.careful && plain && (mode === 'append' || (mode === 'replace' && table.children.length === 0));
  const work = new Work(access, attempt);
  try {
    const opened = await (attempt.item.staged ? work.shared() : direct ? work.direct() : work.temporary(columns));
    if (!('outputs' in opened)) await work.close();
    return opened;
  } catch (error) {
    await work.close();
    throw error;
  }
}

/** The staging table that all items of a run write to. */
export async function sharedStage(access: TableAccess, plan: Plan): Promise<{ stage: Stage; suffix: string }> {
  const suffix = `${plan.runId}_${access.index}_${plan.shapedIn}`;
  const name = (await access.ledger()).tables.named(`stage_${suffix}`);
  return { suffix, stage: new Stage(name, destinationsOf(await access.known(), plan), access.pipeline) };
}

/** One attempt's transactions and bulk loads. */
class Work {
  readonly #access: TableAccess;
  readonly #attempt: Attempt;
  readonly #marker: number | undefined;
  /** The first holds the marker, and commits last. */
  #sessions: Connection[] = [];
  readonly #loads: BulkLoad[] = [];
  #rows = 0;

  constructor(access: TableAccess, attempt: Attempt) {
    this.#access = access;
    this.#attempt = attempt;
    this.#marker = attempt.step ? undefined : attempt.item.id;
  }

  /** Straight into the table, in the transaction that claims the files. */
  async direct(): Promise<Writer | ItemResult> {
    const session = await this.#session(0);
    const publication = await Publication.begin<ItemResult>(this.#access, this.#attempt.plan, this.#marker);
    if (!(publication instanceof Publication)) return publication.stored;
    const declined = await publication.claim(this.#attempt.files);
    if (this.#access.pipeline.mode === 'replace') await empty(publication);
    const fields = publication.columns.map(({ field }) => field);
    return {
      outputs: fields.length > 0 ? [await this.#output(session, publication.table, fields)] : [],
      tracked: false,
      declined,
      seal: async (read) => {
        await this.#endLoads();
        await publication.settle(read, []);
        return this.#pending(ALL_TAKEN, true);
      },
      close: () => this.close(),
    };
  }

  /** Into a table of this session's own, from which SQL moves the rows. */
  async temporary(columns: readonly Destination[]): Promise<Writer> {
    const { database, pipeline } = this.#access;
    const session = await this.#session(0);
    const stage = new Stage(this.#access.temporary(`stage_${uniqueId()}`), columns, pipeline);
    this.#access.dropLater([database.dialect.dropTable(stage.table)]);
    await session.run(stage.createSql(database));
    return {
      outputs: [await this.#output(session, stage.table, stage.fields, true)],
      tracked: true,
      seal: async (read) => {
        await this.#endLoads();
        const moved = await moveStaged<ItemResult>(this.#access, {
          plan: this.#attempt.plan,
          stage,
          read,
          rows: this.#rows,
          marker: this.#marker,
        });
        return 'stored' in moved ? moved.stored : this.#pending(moved.verdict, true);
      },
      close: () => this.close(),
    };
  }

  /** Into the run's staging table, on as many connections as the target asks for. */
  async shared(): Promise<Writer | ItemResult> {
    const { plan, item } = this.#attempt;
    const { connections } = this.#access.options;
    const { stage } = await sharedStage(this.#access, plan);
    const first = await this.#session(0);
    await first.begin({ key: `item ${stage.sql} ${item.id}`, shared: false, schema: stage.table.schema });
    const stored = await (await this.#access.ledger()).runs.mark<ItemResult>(first, plan, item.id);
    if (stored) return stored;
    const { skipLocked } = this.#access.database.dialect.hints;
    // An attempt that died between the commits of its connections has left rows, and no marker.
    if (item.again || connections > 1)
      await first.run(`DELETE FROM ${stage.sql} ${skipLocked} WHERE ${rowsAt(item.position)}`);
    const outputs: Output[] = [];
    for (let index = 0; index < connections; index++) {
      const session = index === 0 ? first : await this.#session(index);
      if (index > 0) await session.begin();
      outputs.push(await this.#output(session, stage.table, stage.fields, true));
    }
    const seal = async (): Promise<Pending> => {
      await this.#endLoads();
      return this.#pending(ALL_TAKEN, false);
    };
    return { outputs, tracked: true, seal, close: () => this.close() };
  }

  async close(): Promise<void> {
    await Promise.all(this.#loads.splice(0).map((load) => load.abort()));
    await Promise.all(this.#sessions.splice(0).map((session) => session.rollback()));
    await this.#access.dropTemporary();
  }

  async #session(index: number): Promise<Connection> {
    const session = await this.#access.session(index);
    this.#sessions.push(session);
    return session;
  }

  async #output(session: Connection, table: TableName, fields: readonly Field[], staging = false): Promise<Output> {
    // SQL names a staging table's columns without quotes.
    const names = fields.map(({ name }) => (staging ? this.#access.database.dialect.fold(name) : name));
    const load = await session.bulk(table, names, fields, { staging, fastLoad: this.#access.options.fastLoad });
    this.#loads.push(load);
    const write = (bytes: Uint8Array, rows: number): Promise<void> => {
      this.#rows += rows;
      return load.write(bytes, rows);
    };
    return { encoder: { name: this.#access.options.database, fields }, write };
  }

  async #endLoads(): Promise<void> {
    await Promise.all(this.#loads.map((load) => load.end()));
    this.#loads.length = 0;
  }

  #pending(verdict: Verdict, publishes: boolean): Pending {
    const commit = async (result?: ItemResult): Promise<void> => {
      const { runs } = await this.#access.ledger();
      if (result && this.#marker !== undefined)
        await runs.store(this.#sessions[0], this.#attempt.plan, this.#marker, result);
      for (const session of this.#sessions.toReversed()) await session.commit();
      this.#sessions = [];
    };
    return { verdict, publishes, commit, close: () => this.close() };
  }
}
