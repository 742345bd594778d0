import type { Field } from '../../buffer/column.ts';
import type { Reading } from '../../buffer/text/reading.ts';
import { typeName } from '../../buffer/types.ts';
import { parseTableName, quoteTable } from '../../databases/sql.ts';
import { inTransaction } from '../../databases/transaction.ts';
import { type Entry, endingOf, type FileRecord, type History, type HistoryQuery } from '../../ledger/entry.ts';
import { PUBLISHED } from '../../ledger/runs.ts';
import type { ItemResult, Plan } from '../../run/model.ts';
import type { Summary } from '../../summary/summary.ts';
import { createRejectsTable } from '../rejects.ts';
import type {
  Attempt,
  Definition,
  Inspection,
  Part,
  Pending,
  Read,
  Target,
  TargetLedger,
  Verdict,
  Writer,
} from '../target.ts';
import type { TableAccess } from './access.ts';
import { canAdopt } from './adopt.ts';
import { createLike } from './ddl.ts';
import { moveStaged } from './move.ts';
import { openWriter, sharedStage } from './writers.ts';

/** A table in any database. */
export class DatabaseTable implements Target, TargetLedger {
  readonly name: string;
  readonly keepsJson = false;
  readonly ledger: TargetLedger = this;
  readonly longestKey: number | undefined;
  readonly emptyKeyIsNull: boolean | undefined;
  readonly #access: TableAccess;

  constructor(access: TableAccess) {
    this.name = access.name;
    this.longestKey = access.database.longestKey;
    this.emptyKeyIsNull = access.database.emptyKeyIsNull;
    this.#access = access;
  }

  async inspect(): Promise<Inspection | undefined> {
    const { columns, primaryKey, leastBatch } = await this.#access.describe();
    if (!columns) return undefined;
    // A column that someone has altered since is theirs.
    const chosen = new Map((await this.#access.targetRow())?.inferred);
    const inferred = ({ name, type, maxLength }: Field): boolean =>
      chosen.get(name) === typeName(type) && maxLength === undefined;
    return {
      primaryKey,
      leastBatch,
      columns: columns.map((column) => ({
        ...column,
        inferred: column.bulk && !column.pinned && inferred(column.field),
      })),
    };
  }

  create(definition: Definition): Promise<void> {
    return createLike(this.#access, definition);
  }

  async count(): Promise<number> {
    const [session, table] = [await this.#access.session(), await this.#access.describe()];
    if (!table.columns) return 0;
    const sql = `SELECT ${this.#access.database.dialect.count} AS total FROM ${quoteTable(table)}`;
    return (await session.select<{ total: number }>(sql))[0].total;
  }

  hold(name: string, reading: Reading): Field {
    const { database } = this.#access;
    return database.hold(database.storedName(name), reading);
  }

  async publishesInPlace(plan: Plan): Promise<boolean> {
    return canAdopt(this.#access, await this.#access.ledger(), await this.#access.known(), plan);
  }

  async lookUp(paths: readonly string[]): Promise<Map<string, Entry[]>> {
    const target = await this.#access.targetRow();
    return target ? (await this.#access.ledger()).files.lookUp(await this.#access.session(), target, paths) : new Map();
  }

  async watermark(path: string): Promise<string | undefined> {
    const target = await this.#access.targetRow();
    return target && (await this.#access.ledger()).files.watermark(await this.#access.session(), target, path);
  }

  async isEmpty(): Promise<boolean> {
    const query = `SELECT 1 AS found FROM ${quoteTable(await this.#access.known())}`;
    return (await (await this.#access.session()).select(this.#access.database.dialect.limit(query, 1))).length === 0;
  }

  async forgetIfEmpty(): Promise<void> {
    const access = this.#access;
    const table = await access.describe();
    if (!(await access.targetRow()) || !(await this.isEmpty())) return;
    const [session, { files }] = [await access.session(), await access.ledger()];
    await inTransaction(session, await access.lock(table, false), async () => {
      const target = await access.targetRow();
      if (!target || !(await this.isEmpty()) || !(await files.tellsOfRows(session, target))) return;
      await files.update(session, { ...target, generation: target.generation + 1 });
      await files.forgetRows(session, target);
    });
  }

  async history(query: HistoryQuery): Promise<History> {
    const access = this.#access;
    const [session, ledger] = [await access.session(), await access.ledger()];
    if (!(await ledger.exists(session))) return { runs: [] };
    const runs = await ledger.runs.list(session, query, (await access.targetRow())?.id);
    const records = runs.map((run) => ({ ...run, files: [] as FileRecord[] }));
    for (const name of new Set(runs.map(({ target }) => target))) {
      const table = query.everyTable
        ? await access.database.describe(session, parseTableName(name).written)
        : await access.known();
      const byId = new Map(records.filter(({ target }) => target === name).map(({ id, files }) => [id, files]));
      for (const { run, ...file } of await ledger.files.ofRuns(session, table, [...byId.keys()]))
        byId.get(run)?.push(file);
    }
    return { runs: records };
  }

  async prepare(plan: Plan): Promise<void> {
    const access = this.#access;
    const [session, ledger] = [await access.session(), await access.ledger()];
    // A run that has nothing to write makes no ledger.
    if (plan.items.length > 0) await ledger.create(session);
    else if (!(await ledger.exists(session))) return;
    await ledger.runs.sweep(session);
    await ledger.runs.start(session, plan);
    if (plan.items.length > 0) await createRejectsTable(access, session);
    const target = plan.round === 0 && plan.restamped.length > 0 && (await access.targetRow());
    if (target) await ledger.files.restamp(session, target, plan.restamped);
    if (plan.shapedIn !== plan.round || !plan.items.some((item) => item.staged)) return;
    const { stage, suffix } = await sharedStage(access, plan);
    await inTransaction(session, { key: `stage ${suffix}`, shared: false, schema: ledger.tables.schema }, async () => {
      await ledger.runs.mark(session, plan, undefined);
      // This round may have been prepared before, and its items may be under way.
      if (await access.database.ledger.exists(session, stage.table)) return;
      if (await ledger.runs.setStage(session, plan, suffix))
        await session.run(stage.createSql(access.database, await this.publishesInPlace(plan)));
    });
  }

  async renew(plan: Plan): Promise<void> {
    const { runs } = await this.#access.ledger();
    await this.#access.aside((session) => runs.renew(session, plan));
  }

  open(attempt: Attempt): Promise<Writer | ItemResult> {
    return openWriter(this.#access, attempt);
  }

  async publish(plan: Plan, all: readonly Part[], read: Read): Promise<Pending | undefined> {
    const parts = all.filter(({ item }) => item.staged);
    if (parts.length === 0 || (plan.shape.columns.length === 0 && !(await this.#access.known()).columns))
      return undefined;
    const [session, { runs }] = [await this.#access.session(), await this.#access.ledger()];
    let open = true;
    const close = async (): Promise<void> => {
      if (open) await session.rollback();
      await this.#access.dropTemporary();
    };
    try {
      // The table may have changed since an earlier call published to it.
      const stored = await runs.stored<Verdict>(session, plan, PUBLISHED);
      if (stored) return { verdict: stored, publishes: true, commit: close, close };
      const { stage } = await sharedStage(this.#access, plan);
      const moved = await moveStaged<Verdict>(this.#access, {
        plan,
        stage,
        read,
        parts,
        rows: parts.reduce((sum, { rows }) => sum + rows, 0),
        marker: PUBLISHED,
      });
      if ('stored' in moved) return { verdict: moved.stored, publishes: true, commit: close, close };
      const commit = async (): Promise<void> => {
        // Rejects are saved by now, and only their number is needed again.
        const rejects = moved.verdict.rejects.map(({ file, line }) => ({ file, line, reason: '', text: '' }));
        await runs.store(session, plan, PUBLISHED, { ...moved.verdict, rejects, saved: true } satisfies Verdict);
        await session.commit();
        open = false;
        await close();
      };
      return { verdict: moved.verdict, publishes: true, commit, close };
    } catch (error) {
      await close();
      throw error;
    }
  }

  async finish(plan: Plan, outcome: Summary | Error): Promise<void> {
    const [session, ledger] = [await this.#access.session(), await this.#access.ledger()];
    if (await ledger.exists(session)) await ledger.runs.end(session, plan, endingOf(outcome));
  }

  close(): Promise<void> {
    return this.#access.close();
  }
}
