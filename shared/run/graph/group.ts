import type { Reject } from '../../engine/flow.ts';
import { type Stepped, tooManyRejects } from '../../engine/pass.ts';
import { describeFault, type Fault, RunError } from '../../errors.ts';
import { evidenceAfter, withHint } from '../../flow/step-shapes.ts';
import type { Branch } from '../../pipeline/model.ts';
import type { Stream } from '../../transforms/step.ts';
import type { Context } from '../context.ts';
import { type Evidence, type PlannedFile, without } from '../model.ts';
import { Evaluation, isHeld } from './evaluation.ts';
import type { Computed } from './feed.ts';
import type { Input, Reading, Wanted } from './input.ts';
import type { Sink } from './sink.ts';
import type { Topology } from './topology.ts';

/** The rows that wait for a target. */
export interface Ready {
  readonly stream: Stream;
  readonly evidence: Evidence;
}

/** Targets that want the same files, and so share one computation of the flow. Usually that is all of them. */
export class Group {
  readonly sinks: Sink[] = [];
  /** The files of all sources, and those of them that have failed. */
  readonly files: PlannedFile[] = [];
  readonly faults = new Map<number, Fault>();
  readonly ready = new Map<Sink, Ready>();
  readonly computed = new Map<number, Computed>();
  readonly notices: string[] = [];
  /** By the file and the part of the flow, so that what two groups have both computed counts once. */
  readonly tallies = new Map<string, Stepped>();
  /** The rows that each source gave, by its branch's name and the file. */
  readonly rowsRead = new Map<string, Record<string, number>>();
  readonly #places = new Map<Branch, number[]>();
  #evaluation: Evaluation | undefined;

  /** False if it wants other files of a source than the others do. */
  join(sink: Sink): boolean {
    const differs = ([branch, wanted]: [Branch, Wanted]): boolean =>
      this.sinks.some(
        (other) => other.wanted.has(branch) && signatureOf(other.wanted.get(branch)) !== signatureOf(wanted),
      );
    if ([...sink.wanted].some(differs)) return false;
    this.sinks.push(sink);
    for (const [branch, wanted] of sink.wanted)
      if (!this.#places.has(branch))
        this.#places.set(
          branch,
          goodOf(wanted).map((file) => this.files.push(file) - 1),
        );
    this.#sortFiles();
    return true;
  }

  /** Input order holds across sources too, so that in an upsert an older file never overwrites a newer one. */
  #sortFiles(): void {
    const order = [...this.files.keys()].sort((a, b) => this.files[a].modified - this.files[b].modified);
    const moved: number[] = [];
    for (const [place, file] of order.map((before) => this.files[before]).entries()) {
      this.files[place] = file;
      moved[order[place]] = place;
    }
    for (const [branch, places] of this.#places)
      this.#places.set(
        branch,
        places.map((place) => moved[place]),
      );
  }

  /** The places of the files that a target claims, and how it claims each. */
  claimsOf(sink: Sink): Map<number, PlannedFile> {
    return new Map(
      [...sink.upstream.driving].flatMap((branch) =>
        goodOf(sink.wanted.get(branch)).map((file, index) => [this.#places.get(branch)?.[index] ?? 0, file] as const),
      ),
    );
  }

  /** Whether a target is to be loaded. Outside append, a file that failed keeps all others out. */
  loads(sink: Sink): boolean {
    const claims = [...this.claimsOf(sink).keys()];
    const good = claims.filter((place) => !this.faults.has(place));
    const isWhole = good.length === claims.length && sink.driving.every(({ failures }) => failures.length === 0);
    return good.length > 0 && (isWhole || sink.pipeline.mode === 'append');
  }

  /** Computes the rows of all targets. A file that fails is left out, and all is computed again without it. */
  async compute(
    context: Context,
    topology: Topology,
    inputs: ReadonlyMap<Branch, Input>,
    startedAt: number,
  ): Promise<void> {
    for (let done = false; !done; ) {
      await this.close();
      context.meter.again();
      const sinks = this.sinks.filter((sink) => this.loads(sink));
      const owners: Context[] = [];
      try {
        done =
          sinks.length === 0 ||
          (await this.#attempt(
            context,
            topology,
            await this.#open(sinks, inputs, startedAt, owners),
            sinks,
            startedAt,
          ));
      } finally {
        await Promise.all(owners.map((owner) => owner.close()));
      }
    }
  }

  async close(): Promise<void> {
    await this.#evaluation?.close();
    this.ready.clear();
    this.computed.clear();
  }

  async #open(
    sinks: readonly Sink[],
    inputs: ReadonlyMap<Branch, Input>,
    startedAt: number,
    owners: Context[],
  ): Promise<Map<Branch, Reading>> {
    const readings = new Map<Branch, Reading>();
    for (const [branch, input] of inputs) {
      if (!sinks.some(({ wanted }) => wanted.has(branch))) continue;
      const driven = sinks.filter(({ upstream }) => upstream.driving.has(branch));
      const downstream = driven.map(({ targets, upstream }) => ({ targets, steps: upstream.steps }));
      const places = without(this.#places.get(branch) ?? [], [...this.faults.keys()]);
      const owner = driven[0]?.with(input);
      if (owner) owners.push(owner);
      readings.set(
        branch,
        await input.read(
          { files: this.files, places, downstream, startedAt },
          owner,
          driven[0]?.wanted.get(branch)?.watermark,
        ),
      );
    }
    return readings;
  }

  /** False if it must be made again. */
  async #attempt(
    context: Context,
    topology: Topology,
    readings: ReadonlyMap<Branch, Reading>,
    sinks: readonly Sink[],
    startedAt: number,
  ): Promise<boolean> {
    if (this.#noteFaults(context, readings, sinks, new Map())) return false;
    const fileOf = (sources: Iterable<Branch>): number =>
      [...sources, ...sinks[0].upstream.driving]
        .flatMap((branch) => this.#places.get(branch) ?? [])
        .find((place) => !this.faults.has(place)) ?? 0;
    const isIdle = (source: Branch): boolean =>
      (this.#places.get(source) ?? []).every((place) => this.faults.has(place));
    const streams = new Map([...readings].map(([branch, { stream }]) => [branch, stream]));
    const evaluation = new Evaluation(context, topology, streams, { startedAt, fileOf, isIdle });
    this.#evaluation = evaluation;
    const shapes = [...readings.values()].map(({ shape }) => shape);
    for (const sink of sinks) {
      const own = [...sink.upstream.driving].flatMap((branch) => readings.get(branch) ?? []);
      // Files with no columns have no rows for steps to take.
      const isBlank = own.every(({ stream }) => stream.fields.length === 0);
      const stream = isBlank
        ? own[0].stream
        : await evaluation.end(sink.branch).catch((error) => Promise.reject(withHint(error, shapes)));
      const named = own.some(({ evidence }) => evidence.named);
      const evidence = evidenceAfter(
        stream.fields,
        sink.upstream.steps,
        own.map(({ shape }) => shape),
        { named },
      );
      if (isBlank && sink.pipeline.mode === 'replace')
        throw new RunError(
          `${this.files[fileOf(sink.upstream.driving)].path} is empty, with not even a header, so nothing was replaced`,
        );
      if (sink.branch.loading) sink.shapeFor(evidence);
      this.ready.set(sink, { stream, evidence });
    }
    const dropped = new Map<Branch, number>();
    for (const [{ branch }, { stream }] of this.ready) {
      if (isHeld(stream)) await stream.fill();
      // What a split or a lookup leaves at the end of a line goes nowhere.
      const counts = !branch.loading && ['split', 'lookup'].includes(branch.steps.at(-1)?.kind ?? '');
      if (isHeld(stream) && !counts) continue;
      for await (const { rows } of stream.buffers()) if (counts) dropped.set(branch, rows + (dropped.get(branch) ?? 0));
    }
    if (
      this.#noteFaults(context, readings, sinks, evaluation.passes) ||
      [...readings.values()].some(({ again }) => again())
    )
      return false;
    this.#record(readings, evaluation, dropped);
    await evaluation.commit();
    return true;
  }

  /** True if more files have failed. */
  #noteFaults(
    { pipeline }: Context,
    readings: ReadonlyMap<Branch, Reading>,
    sinks: readonly Sink[],
    passes: Evaluation['passes'],
  ): boolean {
    const before = this.faults.size;
    for (const [branch, { outcomes }] of readings) {
      for (const [place, { report }] of outcomes) {
        const reports = [report, ...[...passes.values()].flatMap((pass) => pass.get(place) ?? [])];
        const fault =
          reports.find((each) => each.fault)?.fault ?? tooManyRejects(rejectsIn(reports), pipeline.rejects?.maxErrors);
        if (!fault) continue;
        // Without it, other rows would be joined or summed wrongly.
        if (sinks.some(({ upstream }) => upstream.joined.has(branch)))
          throw new RunError(describeFault(this.files[place].path, fault));
        if (!report.fault && fault.line === undefined)
          throw new RunError(describeFault('a row that steps made', fault));
        this.faults.set(place, fault);
      }
    }
    return this.faults.size > before;
  }

  #record(
    readings: ReadonlyMap<Branch, Reading>,
    { passes, notices }: Evaluation,
    dropped: ReadonlyMap<Branch, number>,
  ): void {
    for (const [{ name }, filtered] of dropped) this.tallies.set(name, { read: 0, filtered, counted: {} });
    for (const [{ name }, { outcomes, shape }] of readings) {
      const byFile: Record<string, number> = {};
      this.rowsRead.set(name, byFile);
      this.notices.push(...shape.notices);
      for (const [place, { report, result, absent }] of outcomes) {
        const reports = [...passes.values()].flatMap((pass) => pass.get(place) ?? []);
        const rejects = rejectsIn([report, ...reports]);
        const read = report.rows + report.rejects.length;
        byFile[this.files[place].path] = read;
        if (result) this.computed.set(place, { result, absent, rejects, good: read });
        const keyOf = (label: string): string => JSON.stringify([name, this.files[place].path, label]);
        this.tallies.set(keyOf(''), { read, filtered: 0, counted: {} });
        for (const [label, pass] of passes) {
          const stepped = pass.get(place)?.stepped;
          if (stepped) this.tallies.set(keyOf(label), { ...stepped, read: 0 });
        }
      }
    }
    this.notices.push(...notices);
  }
}

function goodOf(wanted: Wanted | undefined): PlannedFile[] {
  const failed = new Set(wanted?.failures.map(({ file }) => file));
  return wanted?.files.filter((_, place) => !failed.has(place)) ?? [];
}

function signatureOf(wanted: Wanted | undefined): string {
  return JSON.stringify([goodOf(wanted).map(({ path }) => path), wanted?.watermark]);
}

function rejectsIn(reports: readonly { readonly rejects: readonly Reject[] }[]): Reject[] {
  return reports.flatMap(({ rejects }) => rejects).sort((a, b) => a.line - b.line);
}
