import type { Sizes } from '../../engine/cutter.ts';
import type { ColumnProfile } from '../../engine/flow.ts';
import { Pass } from '../../engine/pass.ts';
import { Pool } from '../../engine/pool.ts';
import { Profiles } from '../../engine/profiles.ts';
import type { Context } from '../../run/context.ts';
import type { Evidence, FileFault, ItemResult, Shape } from '../../run/model.ts';
import type { SourceFile } from '../../storage/storage.ts';
import { bytesOf, inputsOf, openOptions, type Selection } from './list.ts';

/** A wrong guess from the sample costs a second reading, and a larger sample delays every run. */
const SAMPLE_BYTES = 32 << 10;

export interface Findings {
  readonly profiles: readonly ColumnProfile[];
  readonly failures: readonly FileFault[];
}

export function sampleSizes({ sizes }: Context): Sizes {
  return { ...sizes, pieceBytes: Math.min(sizes.pieceBytes, SAMPLE_BYTES) };
}

/** Profiles the start of the input, on this thread, while the workers boot. */
export async function sample(
  context: Context,
  files: readonly SourceFile[],
  indexes: readonly number[],
  knownNames: readonly string[],
): Promise<Evidence & Findings> {
  const { source } = context.pipeline;
  const sizes = sampleSizes(context);
  const resources = { pool: new Pool(), budget: context.budget, sizes, signal: context.signal };
  const pass = new Pass(
    {
      options: openOptions(source, knownNames),
      maxErrors: context.pipeline.rejects?.maxErrors,
      pauseBytes: sizes.pieceBytes,
    },
    resources,
  );
  const first = (withFaulty = false): boolean | undefined =>
    [...pass.files.values()].find(
      (file) => (withFaulty || !file.fault) && file.profiles && file.layout?.named !== undefined,
    )?.layout?.named;
  for await (const _ of pass.read(inputsOf(files, { files: indexes }, source))) {
    if (pass.bytes >= sizes.pieceBytes / 2 && first() !== undefined) break;
  }
  const partial = context.pipeline.commitRows !== undefined;
  const named = first() ?? first(partial);
  const reports = [...pass.files.values()];
  // A file that is named unlike the first fails when it is loaded, and adds no columns before that.
  for (const report of reports) if (report.layout?.named !== named) report.profiles = undefined;
  const settled = reports.length === indexes.length && reports.every((file) => file.done || file.fault);
  return { ...findingsOf(pass, partial), named, settled };
}

/** What a scan needs of a plan. */
export interface Scanned {
  readonly files: readonly SourceFile[];
  readonly evidence: Evidence;
  readonly shape: Pick<Shape, 'knownNames' | 'width'>;
}

/** Profiles every row of some files. */
export async function scan(
  context: Context,
  plan: Scanned,
  selection: Selection,
): Promise<Findings & Pick<ItemResult, 'reached'> & { readonly pass: Pass }> {
  const { source } = context.pipeline;
  const { knownNames, width } = plan.shape;
  const flow = {
    options: openOptions(source, knownNames),
    named: plan.evidence.named,
    width,
    maxErrors: context.pipeline.rejects?.maxErrors,
    pauseBytes: Number.MAX_SAFE_INTEGER,
  };
  const pass = new Pass(flow, context);
  const totalBytes = bytesOf(plan.files, selection);
  for await (const _ of pass.read(inputsOf(plan.files, selection, source))) {
    context.options.onProgress?.({ rows: 0, bytes: Math.min(pass.bytes, totalBytes), totalBytes });
  }
  return { ...findingsOf(pass, context.pipeline.commitRows !== undefined), reached: reachedIn(pass, selection), pass };
}

/** How far a pass over a range came. */
export function reachedIn(pass: Pass, { files, range }: Selection): ItemResult['reached'] {
  const report = pass.files.get(files[0]);
  return range && report?.done ? { end: range.end - report.tail, lines: report.lines } : undefined;
}

/** With `partial`, the rows before a file's fault are loaded, and so count. */
function findingsOf(pass: Pass, partial: boolean): Findings {
  const profiles = new Profiles();
  const failures: FileFault[] = [];
  for (const [file, { fault, profiles: found }] of pass.files) {
    if (fault) failures.push({ file, fault });
    if (found && (!fault || partial)) profiles.merge(found.list());
  }
  return { profiles: profiles.list(), failures };
}
