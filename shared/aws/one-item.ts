import { setTimeout } from 'node:timers/promises';
import { RunError } from '../errors.ts';
import { uniqueId } from '../ids.ts';
import { forgetEmptied } from '../job/emptied.ts';
import { IN_DOUBT, type Once } from '../job/once.ts';
import { type Outcome, outcomeOf, type Part } from '../job/schedule.ts';
import { whyOneItem } from '../pipeline/flows.ts';
import type { Context, ContextOptions } from '../run/context.ts';
import type { SourceFile } from '../storage/storage.ts';
import { toEnd } from './ending.ts';
import { Execution, type Loaded, type Next, type Start, type Surroundings } from './execution.ts';

const POLL_MS = 250;

/** What every attempt of the item goes by. */
interface Order {
  readonly start: Start;
  readonly readId: string;
}

interface Done {
  readonly outcome: Outcome;
  /** The files that a flow found, as they were then. */
  readonly files: readonly SourceFile[];
}

/** A run that is one work item, from its start to its end: a task that is no flow, or a flow that cannot be cut up. */
export class OneItem extends Execution {
  readonly #errand: Part['errand'];

  /** With no errand, the item is the pipeline's flow. */
  constructor(name: string, start: Start, around: Surroundings, errand?: Part['errand']) {
    super(name, start, around);
    this.#errand = errand;
  }

  override async plan(): Promise<Next> {
    const ended = await this.files.outcome();
    if (ended) return toEnd(ended);
    await this.files.settle<Order>('order', { start: this.start, readId: uniqueId() });
    return { next: 'load', round: 0, items: [0], concurrency: 1 };
  }

  override async load(): Promise<Loaded> {
    const started = Date.now();
    const { outcome } = (await this.#done()) ?? (await this.files.settle<Done>('results/whole', await this.#work()));
    const { rows, files, workers = 0 } = outcome.summary ?? {};
    const seconds = (Date.now() - started) / 1000;
    return { rows: rows?.read ?? 0, files: files?.loaded ?? 0, failed: files?.failed ?? 0, seconds, workers };
  }

  override giveUp(_: number, cause: NonNullable<Outcome['error']>): Promise<void> {
    return this.files.putCause(cause);
  }

  override async commit(): Promise<Next> {
    const [ended, done] = await Promise.all([this.files.outcome(), this.#done()]);
    if (ended) return toEnd(ended);
    if (!done) throw new RunError(`the result of the work item is not in ${this.around.work}`);
    const { outcome, files } = done;
    return outcome.summary ? this.endWith(outcome.summary, files) : this.end(outcome);
  }

  #done(): Promise<Done | undefined> {
    return this.files.get('results/whole');
  }

  async #work(): Promise<Done> {
    const errand = this.#errand;
    if (errand) return { outcome: await this.using({}, (context) => errand(context, this.#once())), files: [] };
    const order = await this.files.get<Order>('order');
    if (!order) throw new RunError(`the plan of the work item is not in ${this.around.work}`);
    const narrowing = await this.narrowing(order.start);
    const files = new Map<string, SourceFile>();
    const isSetAside = (file: SourceFile): boolean => {
      const is = narrowing.isSetAside?.(file) === true;
      if (!is) files.set(file.path, file);
      return is;
    };
    const run = (context: Context): Promise<Outcome> => runWhole(context, order.readId);
    const keepCounts: ContextOptions['keepCounts'] = async (counted) =>
      (await this.files.settle('results/counted', { counted })).counted;
    const outcome = await this.using({ narrowing: { ...narrowing, isSetAside }, keepCounts }, run, order.start);
    return { outcome, files: [...files.values()] };
  }

  #once(): Once {
    const { files } = this;
    const { signal } = this.around;
    const attempt = uniqueId();
    return {
      agree: async (marks) => (await files.settle('results/way', { marks })).marks,
      claim: async (seconds) =>
        (await files.settle('results/claim', { attempt, until: Date.now() + seconds * 1000 })).attempt === attempt,
      note: async (outcome) => void (await files.settle('results/note', outcome)),
      async claimed() {
        const claim = await files.get<{ until: number }>('results/claim');
        while (claim) {
          const isOver = Date.now() > claim.until;
          const noted = await files.get<Outcome>('results/note');
          if (noted || isOver) return noted ?? { error: IN_DOUBT };
          await setTimeout(POLL_MS);
          signal.throwIfAborted();
        }
        return undefined;
      },
    };
  }
}

async function runWhole(context: Context, readId: string): Promise<Outcome> {
  const { runGraph } = await import('../run/graph/run.ts');
  if (context.pipeline.refills) await forgetEmptied(context);
  const summary = await runGraph(context, readId);
  const notice = `the flow is one work item, as ${whyOneItem(context.pipeline)}`;
  return outcomeOf({ ...summary, notices: [...new Set([notice, ...summary.notices])] });
}
