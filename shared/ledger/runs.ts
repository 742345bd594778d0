import type { Connection, Database, Fence } from '../databases/database.ts';
import { type Dialect, EVERY_ROW } from '../databases/dialect.ts';
import { inTransaction } from '../databases/transaction.ts';
import { RunError, TransientError } from '../errors.ts';
import type { Mode } from '../pipeline/settings.ts';
import { type Ending, type HistoryQuery, leaseRanOut, type RunRecord } from './entry.ts';
import type { LedgerTables } from './tables.ts';

/** The marker of a run's publishing, which is kept, so that commit can be run again at any time. */
export const PUBLISHED = -1;

/** The flow that writes to a table, and how. */
export interface LedgerOwner {
  readonly name: string;
  readonly mode: Mode;
  readonly leaseSeconds: number;
}

interface RunKey {
  readonly runId: string;
  readonly startedAt: number;
}

const THIS_RUN = 'id = $1 AND target_name = $2';
const ITS_ITEMS = 'run = $1 AND target_name = $2';

/** The lock that a run's transactions share, and that the one which ends it holds alone. */
function lockOf(id: string, name: string): string {
  return `run ${id} ${name}`;
}

/** The runs of one table: their leases, and the markers of their items. */
export class RunBook {
  readonly #tables: LedgerTables;
  readonly #dialect: Dialect;
  readonly #now: string;
  readonly #fence: Fence | undefined;
  readonly #name: string;
  readonly #owner: LedgerOwner;

  constructor(tables: LedgerTables, { dialect, ledger }: Database, name: string, owner: LedgerOwner) {
    this.#tables = tables;
    this.#dialect = dialect;
    this.#now = ledger.now;
    this.#fence = ledger.fence;
    this.#name = name;
    this.#owner = owner;
  }

  /** Records the run if it is new. */
  async start(session: Connection, plan: RunKey): Promise<void> {
    const { name, mode } = this.#owner;
    const values = Object.entries({
      id: '$1',
      target_name: '$2',
      flow: '$3',
      '"mode"': '$4',
      state: "'running'",
      started: `${plan.startedAt}`,
      lease_until: this.#leaseEnd(),
    });
    const row = { table: this.#tables.runs, values, key: ['id', 'target_name'] };
    await this.#dialect.insertNew(session, row, [plan.runId, this.#name, name, mode]);
  }

  /** Notes the run's staging table, and drops the one that it had. False if that one is of a later round. */
  async setStage(session: Connection, plan: RunKey, stage: string): Promise<boolean> {
    const before = await this.#stageOf(session, plan.runId, this.#name);
    if (before && before.localeCompare(stage, 'en', { numeric: true }) > 0) return false;
    await this.#dropStage(session, plan.runId, this.#name);
    await session.run(`UPDATE ${this.#tables.runs} SET stage = $3 WHERE ${THIS_RUN}`, [plan.runId, this.#name, stage]);
    return true;
  }

  async renew(session: Connection, plan: RunKey): Promise<void> {
    await session.run(
      `UPDATE ${this.#tables.runs} SET lease_until = ${this.#leaseEnd()} WHERE ${THIS_RUN} AND ${this.#alive()}`,
      [plan.runId, this.#name],
    );
    // This run may be waiting for a lock of one that has frozen.
    if (this.#fence)
      for (const { id, name } of await this.#expired(session))
        await this.#fence.evict(session, lockOf(id, name), this.#tables.schema);
  }

  /** What an item stored, if it has committed. It need not wait for one that is under way, so only `mark` can tell that none has. */
  async stored<Stored>(session: Connection, plan: RunKey, item: number): Promise<Stored | undefined> {
    const [found] = await session.select<{ result: string }>(
      `SELECT result FROM ${this.#tables.items} WHERE ${ITS_ITEMS} AND item = ${item}`,
      [plan.runId, this.#name],
    );
    return found && JSON.parse(found.result);
  }

  /**
   * Takes an item's marker for this transaction, waiting for any other that has it. Returns what that one stored, if it
   * committed. With no item it only checks the lease.
   */
  async mark<Stored>(session: Connection, plan: RunKey, item: number | undefined): Promise<Stored | undefined> {
    const params = [plan.runId, this.#name];
    const { items, runs } = this.#tables;
    await this.#fence?.enter(session, lockOf(plan.runId, this.#name), this.#tables.schema);
    const marker = { run: '$1', target_name: '$2', item: `${item}` };
    const row = { table: items, values: Object.entries(marker), key: Object.keys(marker) };
    if (item !== undefined && (await this.#dialect.insertNew(session, row, params)) === 0) {
      const stored = await this.stored<Stored>(session, plan, item);
      if (stored) return stored;
    }
    // A run's markers go in the transaction that ends it, so a marker that was free for that reason is caught here.
    const alive = await session.select(`SELECT 1 AS alive FROM ${runs} WHERE ${THIS_RUN} AND ${this.#alive()}`, params);
    if (alive.length === 0) throw leaseRanOut(plan.runId);
    return undefined;
  }

  async store(session: Connection, plan: RunKey, item: number, result: object): Promise<void> {
    const params = [plan.runId, this.#name, JSON.stringify(result)];
    await session.run(`UPDATE ${this.#tables.items} SET result = $3 WHERE ${ITS_ITEMS} AND item = ${item}`, params);
  }

  async assertMarked(session: Connection, plan: RunKey, ids: readonly number[]): Promise<void> {
    const found = await session.select<{ item: number }>(`SELECT item FROM ${this.#tables.items} WHERE ${ITS_ITEMS}`, [
      plan.runId,
      this.#name,
    ]);
    const marked = new Set(found.map(({ item }) => item));
    const missing = ids.find((id) => !marked.has(id));
    if (missing !== undefined)
      throw new RunError(`work item ${missing} is not in the ledger, so nothing was published; run the load again`);
  }

  async end(session: Connection, plan: RunKey, ending: Ending): Promise<void> {
    // A session of the run may be waiting for a lock, or belong to a process that is frozen or gone.
    await this.#fence?.evict(session, lockOf(plan.runId, this.#name), this.#tables.schema);
    await this.#end(session, plan.runId, this.#name, ending, EVERY_ROW);
  }

  /** Ends the runs, of any table, whose leases have run out. */
  async sweep(session: Connection): Promise<void> {
    const expired = `lease_until < ${this.#now}`;
    for (const { id, name } of await this.#expired(session)) {
      if ((await this.#fence?.evict(session, lockOf(id, name), this.#tables.schema)) === false) continue;
      await this.#end(session, id, name, { state: 'abandoned', skipped: 0, errors: [] }, expired).catch((error) => {
        // Its staging table belongs to another login, whose next run will drop it.
        if (error instanceof TransientError || !(error instanceof RunError)) throw error;
      });
    }
  }

  /** `target` is the table's id in the ledger, by which its runs are found also after it was renamed. */
  async list(
    session: Connection,
    { runs: limit, run, everyTable }: HistoryQuery,
    target: string | undefined,
  ): Promise<Omit<RunRecord, 'files'>[]> {
    const { runs, files } = this.#tables;
    const params: string[] = [];
    const given = (value: string): string => `$${params.push(value)}`;
    const conditions = [run ? `id = ${given(run)}` : EVERY_ROW];
    if (!everyTable) {
      const named = `target_name = ${given(this.#name)}`;
      const loaded = `SELECT run FROM ${files} ${this.#dialect.hints.skipLocked} WHERE target = ${given(target ?? '')}`;
      conditions.push(`(${named} OR (id IN (${loaded}) AND id NOT IN (SELECT id FROM ${runs} WHERE ${named})))`);
    }
    const query = `SELECT id, target_name AS target, flow, "mode", state, started, finished, ending FROM ${runs}
      WHERE ${conditions.join(' AND ')} ORDER BY started DESC, id DESC`;
    const rows = await session.select<
      Pick<RunRecord, 'id' | 'target' | 'flow' | 'mode' | 'state' | 'started'> & {
        finished: number | null;
        ending: string | null;
      }
    >(this.#dialect.limit(query, limit), params);
    return rows.map(({ ending, finished, ...row }) => ({
      skipped: 0,
      errors: [],
      ...JSON.parse(ending ?? '{}'),
      ...row,
      flow: row.flow ?? '',
      finished: finished ?? undefined,
    }));
  }

  async #end(session: Connection, id: string, name: string, ending: Ending, condition: string): Promise<void> {
    const { runs, items } = this.#tables;
    const open = `${THIS_RUN} AND state = 'running' AND ${condition}`;
    await inTransaction(session, { key: lockOf(id, name), shared: false, schema: this.#tables.schema }, async () => {
      if ((await session.select(`SELECT 1 AS found FROM ${runs} WHERE ${open}`, [id, name])).length === 0) return;
      // This comes first, as it may commit: a run that has ended is not looked at again.
      await this.#dropStage(session, id, name);
      await session.run(`UPDATE ${runs} SET state = $3, ending = $4, finished = ${this.#now} WHERE ${open}`, [
        id,
        name,
        ending.state,
        JSON.stringify(ending),
      ]);
      await session.run(`DELETE FROM ${items} WHERE ${ITS_ITEMS} AND item <> ${PUBLISHED}`, [id, name]);
    });
  }

  #expired(session: Connection): Promise<{ id: string; name: string }[]> {
    return session.select(
      `SELECT id, target_name AS name FROM ${this.#tables.runs} ${this.#dialect.hints.skipLocked} WHERE state = 'running' AND lease_until < ${this.#now}`,
    );
  }

  async #stageOf(session: Connection, id: string, name: string): Promise<string | undefined> {
    const [found] = await session.select<{ stage: string | null }>(
      `SELECT stage FROM ${this.#tables.runs} WHERE ${THIS_RUN}`,
      [id, name],
    );
    return found?.stage ?? undefined;
  }

  async #dropStage(session: Connection, id: string, name: string): Promise<void> {
    const stage = await this.#stageOf(session, id, name);
    // The name comes from a table that other logins can write, so it can only ever name a staging table.
    if (stage) await session.run(this.#dialect.dropTable(this.#tables.named(`stage_${stage}`)));
  }

  #alive(): string {
    return `state = 'running' AND lease_until >= ${this.#now}`;
  }

  #leaseEnd(): string {
    return `${this.#now} + ${this.#owner.leaseSeconds * 1000}`;
  }
}
