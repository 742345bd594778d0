import { codeOf } from '../errors.ts';
import { type Connection, type Move, type Refusal, Refused, RolledBack } from './database.ts';
import { type Dialect, EVERY_ROW } from './dialect.ts';
import { ALTERED, oneOf } from './sql.ts';
import { type Savepoints, tryRollBack } from './transaction.ts';

/** A column that may be at fault. With a `test`, it is so only if that query fails as the row did. */
export interface Suspect {
  readonly name: string;
  readonly test?: string;
}

/** What the search for refused rows needs of a database. Its dialect must have savepoints. */
export interface BisectHooks {
  readonly dialect: Dialect;
  /** Has deferred constraints checked now, and after each later statement. */
  readonly checkNow?: string;
  /** Is called once, if any row is refused: makes ranges of `mr_order` quick to find. */
  index?(): Promise<unknown>;
  /** Gives a row if the constraint is a foreign key from the table to itself. */
  ownForeignKey(constraint: string): Promise<unknown[]>;
  /** Asked where the error names no column. `row` follows FROM, and gives the row as `s`. */
  suspects(refused: Refused, row: string): Promise<Suspect[]>;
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
  const refusals: Refusal[] = [];
  /** Rows of the current file that refer to a row of their own table which is not there yet, by `mr_order`. */
  const orphans = new Map<number, Refused>();
  let saved = 0;

  const refused = await attempt(EVERY_ROW);
  if (!refused) return;
  await move.checkParts?.(refused);
  await hooks.index?.();
  const files = await connection.select<Range>(
    `SELECT min(mr_order) AS low, max(mr_order) AS high FROM ${move.stage} GROUP BY mr_file ORDER BY 1`,
  );
  await searchFiles(files);
  await move.refuse(refusals);

  async function searchFiles(files: readonly Range[]): Promise<void> {
    if (files.length === 0) return;
    const range = { low: files[0].low, high: files[files.length - 1].high };
    if (files.length === 1) {
      const before = refusals.length;
      const savepoint = await save('mr_file');
      const stopAt = before + (move.wholeFiles ? 1 : most);
      await searchRows(range, stopAt);
      await retryOrphans(stopAt);
      const failed = move.wholeFiles && refusals.length > before;
      await (failed ? savepoint.undo() : savepoint.release());
    } else if (await attempt(within(range))) {
      await searchFiles(files.slice(0, files.length >> 1));
      await searchFiles(files.slice(files.length >> 1));
    }
  }

  /** Applies rows, or takes them back and returns why they were refused. */
  async function attempt(where: string): Promise<Refused | undefined> {
    const { columns, stage, fatal } = move;
    const { dialect, checkNow } = hooks;
    const work = async (): Promise<void> => {
      for (const { alters, staged, field } of columns) {
        const sql = alters && `SELECT 1 AS found FROM ${stage} s WHERE ${where} AND ${alters(staged)}`;
        if (sql && (await connection.select(dialect.limit(sql, 1))).length > 0)
          throw new Altered(ALTERED, { column: field.name });
      }
      // Deferred constraints would otherwise fail the commit, where no row can be named.
      if (checkNow && where !== EVERY_ROW) await connection.run(checkNow);
      await move.apply(where);
      if (checkNow && where === EVERY_ROW) await connection.run(checkNow);
    };
    return fatal.get(where) ?? guard(work, (error) => fatal.set(where, error));
  }

  async function searchRows(range: Range, stopAt: number): Promise<void> {
    const refused = refusals.length < stopAt ? await attempt(within(range)) : undefined;
    if (!refused) return;
    if (range.low === range.high) {
      const { constraint } = refused;
      if (constraint && (await hooks.ownForeignKey(constraint)).length > 0) orphans.set(range.low, refused);
      else await refuse(range.low, refused);
      return;
    }
    const middle = Math.floor((range.low + range.high) / 2);
    await searchRows({ low: range.low, high: middle }, stopAt);
    await searchRows({ low: middle + 1, high: range.high }, stopAt);
  }

  /** Applies the rows whose parents came later in the file, and refuses those whose parents never came. */
  async function retryOrphans(stopAt: number): Promise<void> {
    for (let before = Infinity; orphans.size > 0 && orphans.size < before && refusals.length < stopAt; ) {
      before = orphans.size;
      if (!(await attempt(oneOf('s.mr_order', [...orphans.keys()])))) orphans.clear();
      for (const order of [...orphans.keys()].reverse()) {
        const refused = await attempt(`s.mr_order = ${order}`);
        if (refused) orphans.set(order, refused);
        else orphans.delete(order);
      }
    }
    for (const [order, refused] of orphans) if (refusals.length < stopAt) await refuse(order, refused);
    orphans.clear();
  }

  async function refuse(order: number, refused: Refused): Promise<void> {
    const { column, message } = refused.column === undefined ? await blame(order, refused) : refused;
    const reason = refused instanceof Altered ? ALTERED : `was refused by the database: ${message}`;
    refusals.push({ order, column, reason });
  }

  /** A row may have several bad values of a kind, so the words are those about the column that is named. */
  async function blame(order: number, refused: Refused): Promise<{ column?: string; message: string }> {
    for (const { name, test } of await hooks.suspects(refused, `${move.stage} s WHERE s.mr_order = ${order}`)) {
      const found = test ? await guard(() => connection.select(test)) : refused;
      if (found && codeOf(found.cause) === codeOf(refused.cause)) return { column: name, message: found.message };
    }
    return refused;
  }

  /** `undo` also gives the savepoint up, and is false if an error has ended the whole transaction. */
  async function save(purpose: string): Promise<{ release(): Promise<unknown>; undo(): Promise<boolean> }> {
    const savepoints = hooks.dialect.savepoints as Savepoints;
    const name = savepoints.stacked ? `${purpose}_${++saved}` : purpose;
    const release = savepoints.release?.(name);
    await connection.run(savepoints.save(name));
    return {
      release: async () => release && connection.run(release),
      undo: () => tryRollBack(connection, savepoints, savepoints.rollBack(name) + (release ? `; ${release}` : '')),
    };
  }

  async function guard(work: () => Promise<unknown>, onFatal?: (error: Refused) => void): Promise<Refused | undefined> {
    const savepoint = await save('mr_attempt');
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
