import type { DatabaseKind } from '../databases/index.ts';
import type { Step } from '../transforms/model.ts';
import { needsAllRows } from '../transforms/model.ts';
import type { Branch, Pipeline } from './model.ts';
import type { Source, Target } from './settings.ts';

/** The name of the line that the top-level `source`, `steps` and `target` make. */
export const MAIN = 'main';

/** Why a flow runs whole in one process. Undefined if it is a straight line of steps that take each buffer by itself. */
export function whyOneItem({ branches, steps, source, targets }: Pipeline): string | undefined {
  const whole = [...steps, ...(branches ?? []).flatMap((branch) => branch.steps)].find(needsAllRows);
  if (whole) return `its ${whole.kind} step (${whole.label}) needs all rows in one place`;
  if (branches || targets.length === 0) return 'its branches share one reading of the source';
  if (source.script !== undefined) return 'its source is a script';
  return steps.length > 0 && source.lineColumn !== undefined ? 'its steps need the numbers of lines' : undefined;
}

export function isGraph(pipeline: Pipeline): boolean {
  return whyOneItem(pipeline) !== undefined;
}

/** All lines of a flow, the main one first. */
export function branchesOf(pipeline: Pipeline): readonly Branch[] {
  const { source, steps, targets } = pipeline;
  return (
    pipeline.branches ?? [{ name: MAIN, source, from: [], steps, loading: targets.length > 0 ? pipeline : undefined }]
  );
}

/** The source that a step reads its reference from, if it is a lookup. */
export function referenceOf(step: Step): Source | undefined {
  return step.kind === 'lookup' ? (step.source as Source | undefined) : undefined;
}

/** Everything that a pipeline reads and writes. */
export interface Touched {
  readonly sources: readonly Source[];
  /** What lookups read. */
  readonly references: readonly Source[];
  /** For each target, or each set that buffers are dealt to, a pipeline that says how it is loaded. */
  readonly loadings: readonly Pipeline[];
  readonly steps: readonly Step[];
}

/** The flows of a pipeline's tasks, or else the pipeline itself. */
export function flowsIn(pipeline: Pipeline): readonly Pipeline[] {
  return pipeline.tasks?.list.flatMap((task) => (task.kind === 'flow' ? task.flow : [])) ?? [pipeline];
}

/** The pipeline as a deployment must see it: with a `*` for each value that a task sets. */
export function outlineOf(pipeline: Pipeline): Pipeline {
  const { tasks } = pipeline;
  return tasks ? { ...pipeline, tasks: { ...tasks, list: tasks.outline() } } : pipeline;
}

export function flowsOf(pipeline: Pipeline): Touched {
  const branches = flowsIn(pipeline).flatMap(branchesOf);
  const steps = branches.flatMap((branch) => branch.steps);
  return {
    sources: branches.flatMap(({ source }) => source ?? []),
    references: steps.flatMap((step) => referenceOf(step) ?? []),
    loadings: branches.flatMap(({ loading }) => loading ?? []),
    steps,
  };
}

/** The absolute paths of a pipeline's scripts. */
export function scriptsOf(pipeline: Pipeline): string[] {
  const { sources, references, steps } = flowsOf(pipeline);
  const read = [...sources, ...references].flatMap(({ script }) => script ?? []);
  return [...new Set([...read, ...steps.flatMap((step) => (step.kind === 'script' ? step.path : []))])];
}

export function targetsIn(pipeline: Pipeline): Target[] {
  return flowsOf(pipeline).loadings.flatMap(({ targets }) => targets);
}

/** The files, folders and globs that are read, by sources and by lookups. */
export function pathsRead(pipeline: Pipeline): string[] {
  const { sources, references } = flowsOf(pipeline);
  return [...new Set([...sources, ...references].flatMap(({ paths }) => paths))];
}

/** The files and folders that are written: targets, and rejects. */
export function pathsWritten(pipeline: Pipeline): string[] {
  const targets = targetsIn(pipeline).flatMap((target) => ('path' in target ? target.path : []));
  return [...new Set([...targets, ...flowsIn(pipeline).flatMap(({ rejects }) => rejects?.path ?? [])])];
}

/** The paths at which a new file is a reason to run. What one flow writes for another is not. */
export function pathsWatched(pipeline: Pipeline): string[] {
  const written = pipeline.tasks ? pathsWritten(pipeline) : [];
  const paths = flowsOf(pipeline).sources.flatMap((source) => source.paths);
  return [...new Set(paths)].filter((path) => !written.some((own) => path === own || path.startsWith(`${own}/`)));
}

/** The kind of each database that is connected to. */
export function databasesOf(pipeline: Pipeline): DatabaseKind[] {
  const { sources, references, steps } = flowsOf(pipeline);
  return [
    ...[...sources, ...references].flatMap(({ database }) => database?.kind ?? []),
    ...[...targetsIn(pipeline), ...steps, ...(pipeline.tasks?.list ?? [])].flatMap((each) =>
      'database' in each ? each.database : [],
    ),
  ];
}
