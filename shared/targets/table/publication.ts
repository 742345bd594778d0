import { typeName } from '../../buffer/types.ts';
import type { Connection, Table } from '../../databases/database.ts';
import { quote, quoteTable } from '../../databases/sql.ts';
import { inTransaction } from '../../databases/transaction.ts';
import { fileColumnOf } from '../../flow/shape.ts';
import { entryOf, olderReplace } from '../../ledger/entry.ts';
import type { Claim, TargetRow } from '../../ledger/files.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { FileFault, FileReject, Plan } from '../../run/model.ts';
import { insertRejects } from '../rejects.ts';
import { type Declined, Overtaken, type Read, Stale } from '../target.ts';
import { type Destination, destinationsOf, type TableAccess } from './access.ts';
import { reshape } from './ddl.ts';

const OTHER_VERSION =
  'was being loaded by another run, which saw another version of it or is not done; run the load again';
const NO_EARLIER_ROWS =
  'has changed, but no row of the table has it in the `fileColumn`, so its earlier rows cannot be swapped; delete them, then set `changedFiles` to load';

/** The one transaction in which rows reach a table, together with their ledger entries and the item's marker. */
export class Publication {
  readonly session: Connection;
  readonly ledger: Ledger;
  readonly plan: Plan;
  readonly table: Table;
  readonly columns: readonly Destination[];
  readonly target: TargetRow;
  readonly #access: TableAccess;
  /** It is one of several commits of its item. */
  readonly #isStep: boolean;
  readonly #claims = new Map<number, Claim>();

  /**
   * Starts the transaction, and makes the table fit the plan. Returns what the marker holds instead, if an earlier
   * attempt committed. The caller rolls back in any case but a commit.
   */
  static async begin<Stored>(
    access: TableAccess,
    plan: Plan,
    marker: number | undefined,
  ): Promise<Publication | { stored: Stored }> {
    const [session, ledger, known] = [await access.session(), await access.ledger(), await access.known()];
    const { mode, changedFiles } = access.pipeline;
    const shared =
      mode === 'append' && changedFiles !== 'replace' && known.columns !== undefined && plan.shape.changes.length === 0;
    const reshapes = !known.columns || plan.shape.changes.length > 0;
    const { transactionalDdl } = access.database.dialect;
    if (reshapes && !transactionalDdl) {
      await inTransaction(session, await access.lock(known, false), async () => {
        if (marker !== undefined && (await ledger.runs.stored(session, plan, marker))) return;
        await ledger.runs.mark(session, plan, undefined);
        await conform(access, plan, await access.describe());
      });
    }
    await session.begin(await access.lock(known, shared));
    const stored = await ledger.runs.mark<Stored>(session, plan, marker);
    if (stored) return { stored };
    const table = await access.describe();
    if (!table.columns && shared) throw new Stale(`${quoteTable(table)} was dropped during the run`);
    if (!transactionalDdl && destinationsOf(table, plan).some(({ change }) => change))
      throw new Stale(`${quoteTable(table)} changed during the run`);
    const { columns, row, isNew } = await conform(access, plan, table);
    const target = mode === 'replace' ? { ...row, generation: row.generation + 1, replacedAt: plan.startedAt } : row;
    if (mode === 'replace') await ledger.files.update(session, target);
    if (mode === 'replace' && !isNew) await ledger.files.forgetRows(session, target);
    return new Publication(access, { session, ledger, plan, table, columns, target }, marker === undefined);
  }

  private constructor(
    access: TableAccess,
    parts: Pick<Publication, 'session' | 'ledger' | 'plan' | 'table' | 'columns' | 'target'>,
    isStep: boolean,
  ) {
    this.#isStep = isStep;
    this.#access = access;
    ({
      session: this.session,
      ledger: this.ledger,
      plan: this.plan,
      table: this.table,
      columns: this.columns,
      target: this.target,
    } = parts);
  }

  /** Claims files, and deletes the rows that they take the place of. Returns those that must be left out. */
  async claim(files: readonly number[]): Promise<Declined> {
    const { session, ledger, plan, target } = this;
    const { index, pipeline } = this.#access;
    const replacing = pipeline.mode === 'replace';
    const known = files.map((file) => plan.files[file]).filter(({ seqs }) => replacing || seqs[index] > 1);
    const latest =
      known.length > 0
        ? await ledger.files.lookUp(
            session,
            target,
            known.map(({ path }) => path),
          )
        : undefined;
    for (const file of files) {
      const { path, size, modified, stamp, seqs, resumes } = plan.files[file];
      const last = latest?.get(path)?.at(-1);
      const next = (last?.seq ?? 0) + 1;
      if (resumes && (!last?.counts || next < seqs[index]))
        throw new Overtaken(`the first rows of ${path} went when the table was replaced or dropped`);
      // A replace loses to nobody: it holds the table alone, so the next numbers are free. Numbers that have gone back
      // are those of a new table of the same name.
      const seq = replacing ? next : next < seqs[index] ? 1 : seqs[index];
      this.#claims.set(file, { path, size, modified, stamp, seq });
    }
    const winners = new Map(
      (await ledger.files.claim(session, target, plan.runId, [...this.#claims.values()])).map((entry) => [
        entry.path,
        entry,
      ]),
    );
    const lost: number[] = [];
    const failures: FileFault[] = [];
    for (const [file, { path, size, stamp }] of this.#claims) {
      const winner = winners.get(path);
      if (!winner) continue;
      if (this.#isStep && winner.run === plan.runId)
        throw new Overtaken(`another attempt has committed rows of ${path}`);
      this.#claims.delete(file);
      if (winner.complete && winner.size === size && winner.stamp === stamp) lost.push(file);
      else failures.push({ file, fault: { reason: OTHER_VERSION, passing: true } });
    }
    return { lost, failures: [...failures, ...(await this.#deleteEarlierRows())] };
  }

  /** Completes the entries of the files that loaded, and saves their rejects if those go to a table. */
  async settle(read: Read, refused: readonly FileReject[]): Promise<void> {
    const { session, ledger, plan, target } = this;
    const counts = new Map<number, number>();
    for (const { file } of refused) counts.set(file, (counts.get(file) ?? 0) + 1);
    const unused = new Map(this.#claims);
    const entries = read.files.flatMap((result) => {
      const claim = unused.get(result.file);
      unused.delete(result.file);
      return claim ? [entryOf(plan.files[result.file], claim.seq, plan.runId, result, counts.get(result.file))] : [];
    });
    await ledger.files.settle(session, target, entries, [...unused.values()]);
    for (const { file, watermark } of read.files) {
      const claim = this.#claims.get(file);
      if (claim && watermark !== undefined) await ledger.files.setWatermark(session, target, claim, watermark);
    }
    await insertRejects(this.#access, plan, [...read.rejects, ...refused]);
  }

  async #deleteEarlierRows(): Promise<FileFault[]> {
    const { session, plan } = this;
    const files = [...this.#claims.keys()].filter((file) => plan.files[file].replaces !== undefined);
    const column = fileColumnOf(plan.shape, this.#access.pipeline);
    if (files.length === 0 || !column) return [];
    const paths = [JSON.stringify(files.map((file) => ({ path: plan.files[file].path })))];
    const { dialect } = this.#access.database;
    const loose = (await this.#access.looseText(this.table)).get(column.field.name);
    // Two paths may differ only in case.
    const exact = (text: string): string => (loose ? dialect.exact(loose.padded ? `rtrim(${text})` : text) : text);
    const [table, own] = [quoteTable(this.table), exact(`t.${quote(column.field.name)}`)];
    const given = dialect.rowsOf('$1', { path: 'path' });
    const found = await session.select<{ path: string }>(
      `SELECT r.path FROM ${given} WHERE ${exact('r.path')} IN (SELECT ${own} FROM ${table} t)`,
      paths,
    );
    const present = new Set(found.map(({ path }) => path));
    await session.run(dialect.deleteWhere(table, 't', `${own} IN (SELECT ${exact('r.path')} FROM ${given})`), paths);
    const missing = files.filter((file) => plan.files[file].replaces !== 0 && !present.has(plan.files[file].path));
    return missing.map((file) => ({ file, fault: { reason: NO_EARLIER_ROWS } }));
  }
}

/** Makes the table fit the plan, and has the ledger know it and the types that were chosen for it. */
async function conform(
  access: TableAccess,
  plan: Plan,
  table: Table,
): Promise<{ columns: Destination[]; row: TargetRow; isNew: boolean }> {
  const [session, { files }] = [await access.session(), await access.ledger()];
  const columns = destinationsOf(table, plan);
  const found = await files.find(session, table);
  if (access.pipeline.mode === 'replace' && found && plan.startedAt <= found.replacedAt)
    throw olderReplace(access.name);
  await reshape(access, session, table, columns, plan.shape.key);
  const before = found ?? (await files.register(session, table));
  const chosen = columns
    .filter(({ change }, index) => change && plan.shape.columns[index].from === 'inferred')
    .map(({ field }) => [field.name, typeName(field.type)] as const);
  const row = { ...before, inferred: [...new Map([...before.inferred, ...chosen])] };
  if (chosen.length > 0) await files.update(session, row);
  return { columns, row, isNew: !found };
}
