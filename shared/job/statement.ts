import { nameKey } from '../buffer/types.ts';
import type { Connection } from '../databases/database.ts';
import { MissingRight } from '../databases/database.ts';
import { DATABASES } from '../databases/index.ts';
import type { Statement } from '../databases/source.ts';
import type { Query } from '../databases/sql.ts';
import type { Statements } from '../databases/statements.ts';
import { RunError, TransientError } from '../errors.ts';
import type { Variable } from '../expressions/expression.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { loadsOf } from '../pipeline/flows.ts';
import type { Job, SqlTask } from '../pipeline/model.ts';
import { patiently } from '../retry.ts';
import type { ContextOptions } from '../run/context.ts';
import { TableAccess } from '../targets/table/access.ts';
import { IN_DOUBT, type Once } from './once.ts';
import type { Outcome } from './schedule.ts';

/** How long an attempt that has only its commit left is waited for. */
const COMMIT_SECONDS = 30;
/** Stands for a parameter while SQL is cut into statements. No SQL may hold it. */
const GAP = '\0';

type Values = NonNullable<Outcome['values']>;

/** One SQL task of one run. `run` may be called again, or twice at once, and the SQL takes effect once at the most. */
export class StatementRun {
  readonly #job: Job;
  readonly #options: ContextOptions;
  readonly #task: SqlTask;
  readonly #runId: string;
  readonly #once: Once;
  #reached = false;

  constructor(job: Job, options: ContextOptions, task: SqlTask, runId: string, once: Once) {
    this.#job = job;
    this.#options = options;
    this.#task = task;
    this.#runId = runId;
    this.#once = once;
  }

  async run(): Promise<Outcome> {
    const { database: kind, connection, statement, transaction } = this.#task;
    const [{ signal }, job] = [this.#options, this.#job];
    const earlier = await this.#once.claimed();
    if (earlier) return earlier;
    const [{ database }, { statements }] = await Promise.all([
      DATABASES[kind].database(),
      DATABASES[kind].statements(),
    ]);
    const list = statementsOf(statement, statements);
    const options = { readOnly: false, idleSeconds: job.leaseSeconds, stallSeconds: job.stallSeconds };
    const session = await patiently(database.connect(connection, options), this.#reached);
    this.#reached = true;
    const stop = (): void => void session.close();
    signal?.addEventListener('abort', stop);
    try {
      signal?.throwIfAborted();
      const work = (): Promise<Values> => this.#execute(session, statements, list);
      if (!(transaction ?? !list.some(({ text }) => statements.commits(text))))
        return await this.#claimed(session, this.#options.limits?.seconds ?? 0, work);
      const ledger = await this.#ledger();
      if (ledger) return await this.#marked(session, ledger, work);
      await session.begin();
      const values = await work();
      return await this.#claimed(session, COMMIT_SECONDS, () => session.commit().then(() => values));
    } finally {
      signal?.removeEventListener('abort', stop);
      await session.rollback();
      await session.close();
    }
  }

  /** The marker commits with the SQL, so an attempt finds either both or neither. */
  async #marked(session: Connection, { tasks }: Ledger, work: () => Promise<Values>): Promise<Outcome> {
    await session.begin();
    const stored = await tasks.mark<Values>(session, this.#runId, this.#task.label);
    if (stored) return { values: stored };
    const values = await work();
    await tasks.store(session, this.#runId, this.#task.label, values);
    await session.commit();
    return { values };
  }

  /** Does what cannot be taken back, unless another attempt has set out to. */
  async #claimed(session: Connection, seconds: number, work: () => Promise<Values>): Promise<Outcome> {
    if (!(await this.#once.claim(seconds))) {
      await session.rollback();
      return (await this.#once.claimed()) ?? { error: IN_DOUBT };
    }
    const outcome = await work().then(
      (values): Outcome => ({ values }),
      (error: Error): Outcome => {
        const isRefusal =
          error instanceof RunError && !(error instanceof TransientError) && !this.#options.signal?.aborted;
        return {
          error: { name: 'RunError', cause: isRefusal ? error.message : `${error.message}; ${IN_DOUBT.cause}` },
        };
      },
    );
    await this.#once.note(outcome);
    return outcome;
  }

  async #execute(session: Connection, statements: Statements, list: readonly Statement[]): Promise<Values> {
    const { sets, columns } = this.#task;
    const last = sets.length > 0 ? list.at(-1) : undefined;
    for (const { text, params } of last ? list.slice(0, -1) : list)
      await session.run(text, params).catch(withoutRemedy);
    if (sets.length === 0) return [];
    const row = last && (await statements.firstRow(session, last));
    if (!row) throw new RunError(`the statement gave no row, from which to set ${sets.join(', ')}`);
    return sets.map((name, index): [string, Variable] => {
      const column = columns?.[index] ?? index + 1;
      const found =
        typeof column === 'number' ? row[column - 1] : row.find((each) => nameKey(each.name) === nameKey(column));
      if (!found) throw new RunError(`the result has no column ${column}, from which to set ${name}`);
      return [name, { type: found.type, text: found.text }];
    });
  }

  /** That of a table which the pipeline loads over the same connection. No other database is given one. */
  async #ledger(): Promise<Ledger | undefined> {
    if (!this.#options.limits) return undefined;
    const [open] = loadsOf(this.#job).flatMap(({ flow, load }) =>
      load.targets.flatMap((target) =>
        target.kind === 'database' && target.connection === this.#task.connection
          ? () => TableAccess.open(target, flow, load, false)
          : [],
      ),
    );
    const access = await open?.();
    const ledger = access && (await madeLedger(access).finally(() => access.close()));
    if (!(await this.#once.agree(ledger !== undefined))) return undefined;
    if (!ledger) throw new TransientError('the ledger that an earlier attempt of the statement used cannot be reached');
    return ledger;
  }
}

async function madeLedger(access: TableAccess): Promise<Ledger | undefined> {
  try {
    const [session, ledger] = [await access.session(), await access.ledger()];
    // A schema that is missing may be the one that the statement creates.
    if (!(await access.known()).schemaExists) return undefined;
    await ledger.create(session);
    return ledger;
  } catch (error) {
    if (error instanceof TransientError || !(error instanceof RunError)) throw error;
    return undefined;
  }
}

/** Each statement of the SQL, with its own parameters. */
export function statementsOf({ pieces, values }: Query, { split, marker }: Statements): Statement[] {
  const left = [...values];
  return split(pieces.join(GAP)).map((sql) => {
    const params: string[] = [];
    return { text: sql.replaceAll(GAP, () => marker(params.push(left.shift() ?? ''))), params };
  });
}

/** Those grants are for loads, and say nothing of a user's own SQL. */
function withoutRemedy(error: Error): never {
  throw error instanceof MissingRight ? new RunError(error.reason, { cause: error.cause }) : error;
}
