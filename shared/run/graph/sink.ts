import type { Inspected } from '../../flow/shape.ts';
import { shapeAfterSteps } from '../../flow/step-shapes.ts';
import type { Branch, Pipeline } from '../../pipeline/model.ts';
import type { Summary } from '../../summary/summary.ts';
import { mixesFiles } from '../../transforms/model.ts';
import type { Stream } from '../../transforms/step.ts';
import type { Context } from '../context.ts';
import { isStaged } from '../items.ts';
import type { Plan, PlannedFile, Shape } from '../model.ts';
import { emptyPlan, inspect } from '../plan.ts';
import { runOne } from '../run-flow.ts';
import { type Computed, FeedReader } from './feed.ts';
import type { Input, Wanted } from './input.ts';
import type { Upstream } from './topology.ts';

/** The end of a branch, and what its target wants of each source. */
export class Sink {
  readonly branch: Branch;
  readonly upstream: Upstream;
  readonly pipeline: Pipeline;
  readonly wanted = new Map<Branch, Wanted>();
  targets: readonly Inspected[] = [];
  readonly #context: Context;

  constructor(context: Context, branch: Branch, upstream: Upstream) {
    this.branch = branch;
    this.upstream = upstream;
    this.pipeline = {
      ...(branch.loading ?? { ...context.pipeline, targets: [], mode: 'append' }),
      reload: context.pipeline.reload,
      steps: [],
      branches: undefined,
    };
    this.#context = context;
  }

  /** The context in which a source is read for this target. It must be closed. */
  with(input: Input): Context {
    return this.#context.fork(this.#pipelineWith(input));
  }

  /** Asks the target and its ledger. */
  async ask(inputs: ReadonlyMap<Branch, Input>, run: Pick<Plan, 'runId' | 'startedAt'>): Promise<void> {
    const askFor = (branch: Branch, input: Input, whole: boolean): Promise<void> => {
      const drives = this.upstream.driving.has(branch);
      const alone = { ...this.pipeline, source: input.source, targets: [], key: [] };
      const own = this.#context.fork(
        drives ? this.#pipelineWith(input) : alone,
        undefined,
        whole ? { narrowing: undefined } : {},
      );
      const asking = async (): Promise<void> => {
        if (drives) this.targets = await inspect(own);
        this.wanted.set(branch, await input.wanted(own, run, branch.name, whole));
      };
      return own.use(() => own.retrying(asking));
    };
    const { driving, joined } = this.upstream;
    for (const [branch, input] of inputs)
      if (driving.has(branch) || joined.has(branch)) await askFor(branch, input, joined.has(branch));
    // A replace that one source has news for needs all the others too.
    if (this.pipeline.mode !== 'replace' || this.driving.every(({ files }) => files.length === 0)) return;
    for (const [branch, input] of inputs)
      if (this.wanted.get(branch)?.files.length === 0) await askFor(branch, input, true);
  }

  /** What it wants of the sources that its rows come from. */
  get driving(): Wanted[] {
    return [...this.upstream.driving].flatMap((branch) => this.wanted.get(branch) ?? []);
  }

  /** Throws if the target cannot take these columns. */
  shapeFor(evidence: Plan['evidence'], targets = this.targets): Shape {
    return shapeAfterSteps(this.pipeline, evidence, targets);
  }

  /** Loads the rows as a run of its own, which claims the files that they came from. */
  load(
    rows: {
      stream: Stream;
      evidence: Plan['evidence'];
      files: readonly PlannedFile[];
      computed: ReadonlyMap<number, Computed>;
    },
    startedAt: number,
  ): Promise<Summary> {
    const { stream, evidence, files, computed } = rows;
    const source = { ...this.pipeline.source, database: undefined };
    const context: Context = this.#context.fork({ ...this.pipeline, source }, undefined, {
      feed: (plan, wanted, flow) => new FeedReader(context, stream, computed, plan, wanted, flow),
    });
    const planner = async (): Promise<Plan> => {
      const planned = {
        ...emptyPlan(),
        startedAt,
        files,
        evidence,
        shape: this.shapeFor(evidence, await inspect(context)),
        restamped: this.driving.flatMap(({ restamped }) => restamped),
        indivisible: this.upstream.steps.some(mixesFiles),
      };
      const item = { files: [...computed.keys()].sort((a, b) => a - b), id: 0, position: 0 };
      return { ...planned, items: [{ ...item, staged: isStaged(context, planned, item, 1) }], todo: [0], nextId: 1 };
    };
    return context.use(() => runOne(context, planner));
  }

  #pipelineWith({ source }: Input): Pipeline {
    return { ...this.pipeline, source, steps: this.upstream.steps };
  }
}
