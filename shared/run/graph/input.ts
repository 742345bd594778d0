import type { RowBuffer } from '../../buffer/column.ts';
import { Misfit } from '../../buffer/text/column-reader.ts';
import { emptyProfile } from '../../buffer/text/profile.ts';
import type { SourceBatch } from '../../databases/source.ts';
import { inputOf } from '../../engine/converter.ts';
import type { Flow, OriginColumn, TypedTask } from '../../engine/flow.ts';
import { type Batch, emptyReport, type FileReport } from '../../engine/pass.ts';
import { TypedPass } from '../../engine/typed-pass.ts';
import { ConfigError, describeFault, type Fault, RunError } from '../../errors.ts';
import { expectedNames } from '../../flow/shape.ts';
import { type Downstream, inputShape, programOf } from '../../flow/step-shapes.ts';
import { flowsOf } from '../../pipeline/flows.ts';
import type { Pipeline } from '../../pipeline/model.ts';
import type { Mode, Source } from '../../pipeline/settings.ts';
import { listFiles, type Narrowing, textBytes } from '../../sources/files/list.ts';
import { sample, scan } from '../../sources/files/scan.ts';
import { type Selected, selectFiles } from '../../sources/files/select.ts';
import { type Claim, claimPath, claimRead, incrementally, type Opened, openTable } from '../../sources/table/open.ts';
import { TableReader } from '../../sources/table/reader.ts';
import type { SourceFile } from '../../storage/storage.ts';
import { trackingOf } from '../../targets/table/staging.ts';
import type { Step } from '../../transforms/model.ts';
import type { Stream } from '../../transforms/step.ts';
import type { Context } from '../context.ts';
import { absentFrom, flowOf, Reader } from '../flow.ts';
import type { Evidence, FileResult, Plan, PlannedFile, Shape } from '../model.ts';
import { checkDeclared, emptyPlan } from '../plan.ts';
import { fileNotices } from '../summarise.ts';

/** What one target wants of a source. */
export type Wanted = Selected & Pick<Claim, 'watermark'>;

/** What was read of a file. */
export interface Outcome {
  readonly report: FileReport;
  /** Left out if it failed. */
  readonly result?: FileResult;
  /** The keys of the columns that it lacks. */
  readonly absent: readonly string[];
}

/** One reading of some files of a source. */
export interface Reading {
  readonly stream: Stream;
  readonly shape: Shape;
  readonly evidence: Evidence;
  /** By the file's place, once the stream has ended. Files that are known to be bad are there from the start. */
  readonly outcomes: Map<number, Outcome>;
  /** It has learnt that some rows which it gave must not be loaded, and the next reading will leave them out. */
  again(): boolean;
}

export interface Request {
  /** All files of the flow, and the places of those to read. */
  readonly files: readonly SourceFile[];
  readonly places: readonly number[];
  /** Left out for a lookup's reference, whose rows go to no target and need not say where they came from. */
  readonly downstream?: readonly Downstream[];
  readonly startedAt: number;
  /** Types come from the first rows, and the stream throws a `Misfit` if later ones need others. */
  readonly guesses?: boolean;
}

/** The columns by which the rows of a flow say where they came from. */
export function trackedOf(pipeline: Pipeline): OriginColumn[] {
  return trackingOf(pipeline).filter(({ origin }) => origin !== 'order');
}

/** A source of a flow that runs whole: files, a table or a script. */
export class Input {
  readonly source: Source;
  readonly notices: string[] = [];
  readonly #context: Context;
  /** Those of its own line. */
  readonly #steps: readonly Step[];
  readonly #listed = new Map<string, { files: SourceFile[]; notices: string[] }>();
  #opened: Opened | undefined;
  readonly #changed = new Set<string>();

  constructor(context: Context, source: Source, narrowing: Narrowing = {}, steps: readonly Step[] = []) {
    this.#steps = steps;
    this.source = source;
    // What the flow writes is no input to it.
    const targets = flowsOf(context.pipeline).loadings.flatMap((loading) => loading.targets);
    this.#context = context.fork({ ...context.pipeline, source, steps: [], key: [], targets }, undefined, {
      narrowing,
    });
  }

  close(): Promise<void> {
    return this.#context.close();
  }

  /** `own` is the context of a target, with this source. With `whole`, it needs all there is. */
  async wanted(own: Context, run: Pick<Plan, 'runId' | 'startedAt'>, branch: string, whole = false): Promise<Wanted> {
    const { database, script } = this.source;
    if (!database && script === undefined) return selectFiles(own, await this.#list(own.pipeline.mode, whole));
    // Two branches may read the same table.
    const claim = database
      ? await claimRead(own, await openTable(own), run, ` as ${branch}`)
      : await claimPath(own, `${script} as ${branch} in run ${run.runId}`, run.startedAt);
    const none = { failures: [], restamped: [], notices: [], watermark: claim.watermark };
    return claim.isHeld && !whole
      ? { ...none, files: [], skipped: { count: 1, example: claim.file.path } }
      : { ...none, files: [claim.file], skipped: { count: 0 } };
  }

  /** With no files it gives the columns alone. `own` and `watermark` are those of a target that wants the rows. */
  async read(request: Request, own?: Context, watermark?: string): Promise<Reading> {
    const context = this.#context;
    const { pipeline } = context;
    const { files, places, downstream, startedAt } = request;
    const tracked = downstream ? trackedOf(pipeline) : [];
    const outcomes = new Map<number, Outcome>();
    const script = this.source.script === undefined ? undefined : await this.#script(this.source.script, startedAt);
    if (this.source.database) this.#opened ??= await openTable(context);
    const profiles = script?.fields.map(({ name, type }) => ({ name, type, profile: emptyProfile() }));
    const evidence = profiles
      ? { named: true, settled: true, profiles }
      : (this.#opened?.evidence ?? (await this.#evidence(request, outcomes)));
    const shape = inputShape(pipeline, evidence, downstream ?? [], this.#steps);
    const good = places.filter((place) => !outcomes.has(place));
    const plan = {
      ...emptyPlan(),
      files: files as PlannedFile[],
      evidence,
      shape,
      read: this.#opened?.read,
      startedAt,
    };
    const flow: Flow = {
      ...(await flowOf(context, plan, tracked)),
      file: good[0],
      ...(script && { from: script.fields }),
    };
    let again = false;
    const item = { id: 0, position: 0, files: good, staged: false };
    const tableReader = async (): Promise<TableReader> => {
      const planning = own ?? context;
      const read = await incrementally(planning, await openTable(planning), { watermark }, this.notices);
      return new TableReader(planning, read, item, flow, this.#changed);
    };
    async function* buffers(): AsyncIterable<Batch> {
      if (good.length === 0) return;
      if (script) {
        const pass = new TypedPass(flow, context);
        const report = pass.report(good[0]);
        yield* pass.read(tasksOf(script.batches()), { isSource: true });
        const result = { file: good[0], rows: report.rows, rejected: 0, rounded: 0, notices: [], bytes: pass.bytes };
        outcomes.set(good[0], { report, result, absent: [] });
        return;
      }
      context.pool.grow(context.workersFor(textBytes(good.map((place) => files[place]))));
      const reader = plan.read ? await tableReader() : new Reader(context, plan, item, good, flow);
      yield* reader.batches();
      if (reader.misfit)
        throw request.guesses
          ? new Misfit()
          : new RunError('a file changed while it was being read; run the load again');
      again = reader instanceof TableReader && reader.again;
      for (const [place, report] of reader.files)
        outcomes.set(place, {
          report,
          result: report.fault ? undefined : reader.result(place),
          absent: plan.read ? [] : absentFrom(shape.schema, report),
        });
    }
    const stream = {
      fields: inputOf({ input: shape.schema }),
      tracking: tracked.map(({ field }) => field),
      buffers: buffers as () => AsyncIterable<RowBuffer>,
    };
    return { stream, shape, evidence, outcomes, again: () => again };
  }

  /** A replace needs all files, whichever were dropped. */
  async #list(mode: Mode, whole: boolean): Promise<SourceFile[]> {
    const { pipeline, options } = this.#context;
    const key = whole ? 'whole' : `${mode === 'replace'}`;
    const listed = this.#listed.get(key) ?? (await listFiles({ ...pipeline, mode }, whole ? {} : options.narrowing));
    this.#listed.set(key, listed);
    this.notices.push(...listed.notices);
    return listed.files;
  }

  /** Types are settled before any row moves, as steps may have done what cannot be done again. */
  async #evidence(
    { files, places, downstream = [], guesses }: Request,
    outcomes: Map<number, Outcome>,
  ): Promise<Evidence> {
    const context = this.#context;
    const knownNames = expectedNames(
      this.source,
      downstream.flatMap(({ targets }) => targets),
    );
    const ofOthers = async (): Promise<Evidence> => {
      const { files: all } = await listFiles({ ...context.pipeline, mode: 'append' }, { ifNew: true });
      const { failures, ...evidence } = await sample(context, all, [...all.keys()].reverse(), knownNames);
      return { ...evidence, settled: true };
    };
    if (places.length === 0) return ofOthers();
    context.pool.grow(context.workersFor(textBytes(places.map((place) => files[place]))));
    const sampled = await sample(context, files, places, knownNames);
    const scanned = { files, evidence: sampled, shape: inputShape(context.pipeline, sampled, downstream, this.#steps) };
    const { profiles, failures } =
      sampled.settled || guesses ? sampled : await scan(context, scanned, { files: places });
    const evidence = { named: sampled.named, profiles, settled: sampled.settled || !guesses };
    if (failures.length < places.length)
      await checkDeclared(context, { ...scanned, files: places.map((place) => files[place]), evidence });
    for (const { file, fault } of failures) outcomes.set(file, failedWith(fault));
    // Empty files name no columns, and steps that other sources pass too still need them.
    return profiles.length === 0 && failures.length === 0 ? ofOthers() : evidence;
  }

  async #script(path: string, startedAt: number): ReturnType<typeof import('../../transforms/script.ts').scriptSource> {
    const { compileScript, scriptSource } = await import('../../transforms/script.ts');
    const { setting } = await programOf(this.#context, [], startedAt);
    return scriptSource(await this.#context.once(this.source, () => compileScript(path)), setting);
  }
}

function failedWith(fault: Fault): Outcome {
  return { report: { ...emptyReport(), fault }, absent: [] };
}

async function* tasksOf(batches: AsyncIterable<SourceBatch>): AsyncIterable<Omit<TypedTask, 'above'>> {
  for await (const { bad, ...buffer } of batches) yield { buffer, bad };
}

/** Hands all rows of a source to `use`. A bad row is an error, as what is missing from a reference changes other rows. */
export function readWhole<T extends { readonly notices: readonly string[] }>(
  parent: Context,
  source: Source,
  startedAt: number,
  use: (stream: Stream) => Promise<T>,
): Promise<T> {
  return parent
    .fork({
      ...parent.pipeline,
      source,
      steps: [],
      branches: undefined,
      key: [],
      targets: [],
      mode: 'append',
      rejects: undefined,
    })
    .use(async (context) => {
      const input = new Input(context, source);
      try {
        const { files } = await input.wanted(context, { runId: 'of a lookup', startedAt }, 'reference');
        const attempt = async (guesses: boolean): Promise<T> => {
          const { stream, outcomes, shape } = await input.read({
            files,
            places: [...files.keys()],
            startedAt,
            guesses,
          });
          const check = (): void => {
            for (const [place, { report }] of outcomes)
              if (report.fault) throw new RunError(describeFault(files[place].path, report.fault));
          };
          check();
          const result = await use(stream);
          check();
          const results = [...outcomes.values()].flatMap((outcome) => outcome.result ?? []);
          const noticed = [...input.notices, ...shape.notices, ...fileNotices({ files }, results)];
          return { ...result, notices: [...noticed, ...result.notices] };
        };
        // A column that the first rows lack may come later.
        const mayChange = (error: unknown): boolean =>
          error instanceof Misfit || (error instanceof ConfigError && source.paths.length > 0);
        return await attempt(true).catch((error) => (mayChange(error) ? attempt(false) : Promise.reject(error)));
      } finally {
        await input.close();
      }
    });
}
