import { type Connection, type Move, type Refusal, Refused, RolledBack } from './database.ts';
import { type Dialect, EVERY_ROW } from './dialect.ts';
import { type Savepoints, tryRollBack } from './savepoints.ts';
import { ALTERED, oneOf } from './sql.ts';

/** Does work under a savepoint. If it is refused, takes it back and returns why. */
export type Guard = (work: () => Promise<unknown>) => Promise<Refused | undefined>;

/** What the search for refused rows needs of a database. Its dialect must have savepoints. */
export interface BisectHooks {
  readonly dialect: Dialect;
  /** Has deferred constraints checked now, and after each later statement. */
  readonly checkNow?: string;
  /** Is called once, if any row is refused: makes ranges of `mr_order` quick to find. */
  index?(): Promise<unknown>;
  /** Whether the constraint is a foreign key from the table to itself. */
  refersToOwnTable(constraint: string): Promise<boolean>;
  /** Asked where the error names no column. `row` is the condition for the row in the staging table `s`. */
  columnAtFault(refused: Refused, row: string, guard: Guard): Promise<string | undefined>;
}

/** Millrace's own refusal of a value that the column would round or cut. */
class Altered extends Refused {}

/** Staged rows with `mr_order` from `low` to `high`. */
interface Range {
  readonly low: number;
  readonly high: number;
}

/** `Database.applyMove`: tries all rows at once. What is refused is halved under savepoints, down to the rows at fault. */
export async function bisect(connection: Connection, move: Move, most: number, hooks: BisectHooks): Promise<void> {
  const bisection = new Bisection(connection, move, most, hooks);
  const refused = await bisection.attempt(EVERY_ROW);
  if (!refused) return;
  await move.checkParts?.(refused);
  await hooks.index?.();
  const files = await connection.select<Range>(
    `SELECT min(mr_order) AS low, max(mr_order) AS high FROM ${move.stage} GROUP BY mr_file ORDER BY 1`,
  );
  await bisection.files(files);
  await move.refuse(bisection.refusals);
}

class Bisection {
  readonly refusals: Refusal[] = [];
  readonly #connection: Connection;
  readonly #move: Move;
  readonly #most: number;
  readonly #hooks: BisectHooks;
  /** Rows of the current file that refer to a row of their own table which is not there yet, by `mr_order`. */
  readonly #orphans = new Map<number, Refused>();
  #saved = 0;

  constructor(connection: Connection, move: Move, most: number, hooks: BisectHooks) {
    this.#connection = connection;
    this.#move = move;
    this.#most = most;
    this.#hooks = hooks;
  }

  async files(files: readonly Range[]): Promise<void> {
    if (files.length === 0) return;
    const range = { low: files[0].low, high: files[files.length - 1].high };
    if (files.length === 1) {
      const before = this.refusals.length;
      const savepoint = await this.#save('mr_file');
      const stopAt = before + (this.#move.wholeFiles ? 1 : this.#most);
      await this.#rows(range, stopAt);
      await this.#retryOrphans(stopAt);
      const failed = this.#move.wholeFiles && this.refusals.length > before;
      await (failed ? savepoint.undo() : savepoint.release());
    } else if (await this.attempt(within(range))) {
      await this.files(files.slice(0, files.length >> 1));
      await this.files(files.slice(files.length >> 1));
    }
  }

  /** Applies rows, or takes them back and returns why they were refused. */
  async attempt(where: string): Promise<Refused | undefined> {
    const { columns, stage, fatal } = this.#move;
    const { dialect, checkNow } = this.#hooks;
    const work = async (): Promise<void> => {
      for (const { alters, staged, field } of columns) {
        const sql = alters && `SELECT 1 AS found FROM ${stage} s WHERE ${where} AND ${alters(staged)}`;
        if (sql && (await this.#connection.select(dialect.limit(sql, 1))).length > 0)
          throw new Altered(ALTERED, { column: field.name });
      }
      // Deferred constraints would otherwise fail the commit, where no row can be named.
      if (checkNow && where !== EVERY_ROW) await this.#connection.run(checkNow);
      await this.#move.apply(where);
      if (checkNow && where === EVERY_ROW) await this.#connection.run(checkNow);
    };
    return fatal.get(where) ?? this.#guard(work, (error) => fatal.set(where, error));
  }

  async #rows(range: Range, stopAt: number): Promise<void> {
    const refused = this.refusals.length < stopAt ? await this.attempt(within(range)) : undefined;
    if (!refused) return;
    if (range.low === range.high) {
      const { constraint } = refused;
      if (constraint && (await this.#hooks.refersToOwnTable(constraint))) this.#orphans.set(range.low, refused);
      else await this.#refuse(range.low, refused);
      return;
    }
    const middle = Math.floor((range.low + range.high) / 2);
    await this.#rows({ low: range.low, high: middle }, stopAt);
    await this.#rows({ low: middle + 1, high: range.high }, stopAt);
  }

  /** Applies the rows whose parents came later in the file, and refuses those whose parents never came. */
  async #retryOrphans(stopAt: number): Promise<void> {
    const orphans = this.#orphans;
    for (let before = Infinity; orphans.size > 0 && orphans.size < before && this.refusals.length < stopAt; ) {
      before = orphans.size;
      if (!(await this.attempt(oneOf('s.mr_order', [...orphans.keys()])))) orphans.clear();
      for (const order of [...orphans.keys()].reverse()) {
        const refused = await this.attempt(`s.mr_order = ${order}`);
        if (refused) orphans.set(order, refused);
        else orphans.delete(order);
      }
    }
    for (const [order, refused] of orphans) if (this.refusals.length < stopAt) await this.#refuse(order, refused);
    orphans.clear();
  }

  async #refuse(order: number, refused: Refused): Promise<void> {
    const guard: Guard = (work) => this.#guard(work);
    this.refusals.push({
      order,
      column: refused.column ?? (await this.#hooks.columnAtFault(refused, `s.mr_order = ${order}`, guard)),
      reason: refused instanceof Altered ? ALTERED : `was refused by the database: ${refused.message}`,
    });
  }

  /** `undo` also gives the savepoint up, and is false if an error has ended the whole transaction. */
  async #save(purpose: string): Promise<{ release(): Promise<unknown>; undo(): Promise<boolean> }> {
    const savepoints = this.#hooks.dialect.savepoints as Savepoints;
    const name = savepoints.stacked ? `${purpose}_${++this.#saved}` : purpose;
    const release = savepoints.release?.(name);
    await this.#connection.run(savepoints.save(name));
    return {
      release: async () => release && this.#connection.run(release),
      undo: () =>
        tryRollBack(this.#connection, savepoints, savepoints.rollBack(name) + (release ? `; ${release}` : '')),
    };
  }

  async #guard(work: () => Promise<unknown>, onFatal?: (error: Refused) => void): Promise<Refused | undefined> {
    const savepoint = await this.#save('mr_attempt');
    try {
      await work();
      await savepoint.release();
      return undefined;
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      if (await savepoint.undo()) return error;
      if (!onFatal) throw error;
      onFatal(error);
      throw new RolledBack(error.message);
    }
  }
}

function within({ low, high }: Range): string {
  return `s.mr_order BETWEEN ${low} AND ${high}`;
}
