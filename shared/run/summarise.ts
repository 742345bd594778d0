import { addStepped, type Stepped } from '../engine/pass.ts';
import { describeFault } from '../errors.ts';
import { formatFor } from '../formats/index.ts';
import { withFlow } from '../summary/diagram.ts';
import { mergeRejectKinds, sampleRejects } from '../summary/reject-sample.ts';
import { mergeStatistics } from '../summary/statistics.ts';
import type { Failure, Summary } from '../summary/summary.ts';
import type { Step } from '../transforms/model.ts';
import type { Context } from './context.ts';
import type { FileFault, FileReject, FileResult, Plan } from './model.ts';
import type { Round } from './rounds.ts';

/** Notices about single files beyond these are only counted. */
const MOST_NOTICES = 20;

export interface Published {
  /** What is in the target of each file. */
  readonly files: readonly FileResult[];
  /** The rejects that the run's last step saved. */
  readonly rejects?: readonly FileReject[];
  /** Commits made by the run's last step. */
  readonly commits: number;
  readonly names: readonly string[];
  readonly notices: readonly string[];
}

/** Merges the items' statistics. */
export function summarise(
  { pipeline }: Context,
  plan: Plan,
  { reports, failures, lost }: Round,
  published: Published,
): Summary {
  const { files } = published;
  const loaded = files.filter(({ progress }) => progress?.complete ?? true);
  const results = reports.map(({ result }) => result);
  const written = sum(files, (file) => file.rows);
  const rejected = sum(files, (file) => file.rejected);
  const rounded = sum(files, (file) => file.rounded);
  const skipped = plan.skipped.count + lost.length;
  const example = plan.skipped.example ?? plan.files[lost[0]]?.path;
  const notices = [
    ...plan.notices,
    ...(files.length > 0
      ? [...plan.shape.notices, ...results.flatMap((result) => result.notices), ...published.notices]
      : []),
    ...fileNotices(plan, files),
  ];
  if (skipped > 0 && plan.read)
    notices.push(`skipped ${example}, which ${lost.length > 0 ? 'another run was loading' : 'the ledger holds'}`);
  else if (skipped > 0)
    notices.push(
      `skipped ${example}${skipped > 1 ? ` and ${skipped - 1} more` : ''}, which the ledger holds; --reload loads such files again`,
    );
  if (rejected > 0)
    notices.push(`rejected rows are in ${pipeline.rejects?.path ?? `the table ${pipeline.rejects?.table}`}`);
  if (rounded > 0)
    notices.push(
      `${rounded} fractions of a second were finer than their column, and were rounded as the database does`,
    );
  if (failures.length > 0 && pipeline.mode !== 'append')
    notices.push(`nothing was loaded, as ${pipeline.mode} is all or nothing`);
  const stepped = files.reduce<Stepped | undefined>(
    (all, file) => (file.stepped ? addStepped(all, file.stepped) : all),
    undefined,
  );
  const counted = { ...zeroCounts(pipeline.steps), ...stepped?.counted };
  const workers = results.reduce((most, result) => Math.max(most, result.workers), 0);
  const dealt = (index: number): number => sum(results, (result) => result.written[index]?.rows ?? 0);
  const staged = written - sum(results, ({ statistics }) => statistics?.commits.rows ?? 0);
  const sizes = Array.from({ length: published.commits }, (_, index) =>
    published.commits === 1 ? Math.max(0, staged) : dealt(index),
  );
  const stays = new Set(files.map(({ file }) => file));
  return withFlow(pipeline, {
    runId: plan.runId,
    rows: {
      read: sum(files, (file) => file.stepped?.read ?? file.rows + file.rejected),
      written,
      rejected,
      filtered: stepped?.filtered ?? 0,
    },
    ...(Object.keys(counted).length > 0 && { counted }),
    files: { loaded: loaded.length, skipped, failed: new Set(failures.map(({ file }) => file)).size },
    bytes: sum(loaded, ({ file, bytes }) => bytes ?? plan.files[file].size),
    buffers: sum(results, (result) => result.buffers),
    commits: sum(results, (result) => result.commits) + published.commits,
    items: plan.items.length,
    byItem: reports.map(({ item, result }, index) => {
      const mine = result.loaded.filter(({ file }) => stays.has(file));
      // A file's first range answers for its header too.
      const { range } = item;
      const start = reports[index - 1]?.item.files[0] === item.files[0] ? (range?.start ?? 0) : 0;
      const bytes = sum(mine, ({ file, bytes: read }) =>
        range ? (result.reached?.end ?? range.end) - start : (read ?? plan.files[file].size),
      );
      const { buffers, commits, seconds } = result;
      return {
        item: item.position,
        rows: sum(mine, (file) => file.stepped?.read ?? file.rows + file.rejected),
        bytes,
        files: mine.length,
        buffers,
        commits,
        seconds,
      };
    }),
    workers,
    statistics: mergeStatistics(
      results.map(({ statistics }) => statistics),
      { startedAt: plan.startedAt, workers, reread: plan.shapedIn > 0, published: sizes },
    ),
    seconds: (Date.now() - plan.startedAt) / 1000,
    targets: published.names.map((name, index, all) => ({
      name,
      rows: all.length === 1 || files.length === 0 ? written : dealt(index),
    })),
    columns: plan.shape.columns,
    failures: describeFailures(plan, failures),
    rejected: mergeRejectKinds(
      results.flatMap((result) => result.rejected ?? []),
      sampleRejects(plan, published.rejects ?? []),
    ),
    notices,
  });
}

/** A count step that no row reached has still counted. */
export function zeroCounts(steps: readonly Step[]): Record<string, number> {
  return Object.fromEntries(steps.flatMap((step) => (step.kind === 'count' ? [[step.name, 0]] : [])));
}

export function describeFailures(
  { files, read }: Pick<Plan, 'files' | 'read'>,
  failures: readonly FileFault[],
): Failure[] {
  return failures
    .toSorted((a, b) => a.file - b.file)
    .map(({ file, fault }) => ({
      ...fault,
      file: files[file].path,
      message: describeFault(files[file].path, fault, read ? 'row' : formatFor(files[file].path).faultUnit),
    }));
}

/** Files with the same notice share a line. */
export function fileNotices(
  { files }: Pick<Plan, 'files'>,
  results: readonly Pick<FileResult, 'file' | 'notices'>[],
): string[] {
  const byText = new Map<string, { first: number; more: number }>();
  for (const { file, notices } of results) {
    for (const notice of notices) {
      const seen = byText.get(notice);
      byText.set(notice, { first: seen?.first ?? file, more: seen ? seen.more + 1 : 0 });
    }
  }
  const lines = [...byText].map(
    ([notice, { first, more }]) => `${files[first].path}${more > 0 ? ` and ${more} more` : ''}: ${notice}`,
  );
  return lines.length <= MOST_NOTICES
    ? lines
    : [...lines.slice(0, MOST_NOTICES), `${lines.length - MOST_NOTICES} more notices about files`];
}

function sum<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}
