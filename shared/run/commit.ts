import { messageOf } from '../errors.ts';
import { remarksOf } from '../ledger/entry.ts';
import type { Summary } from '../summary/summary.ts';
import { appendRejects, assertSomeRowsLeft } from '../targets/rejects.ts';
import { afterVerdict, type Pending, Stale } from '../targets/target.ts';
import type { Context } from './context.ts';
import type { ItemResult, Plan } from './model.ts';
import { prepare } from './plan.ts';
import { again, isPublished, nextRound, type Round, readOf, review } from './rounds.ts';
import { describeFailures, summarise } from './summarise.ts';

export type Committed = { readonly summary: Summary } | { readonly more: Plan };

/** Ends a run, or hands back a plan with more items to load first. It may be called again with the same results. */
export function commit(context: Context, plan: Plan, results: readonly ItemResult[]): Promise<Committed> {
  return context.underLease(plan, async () => {
    const outcome = await context.retrying(() => conclude(context, plan, results));
    if ('more' in outcome) {
      await context.retrying(() => prepare(context, outcome.more));
      return outcome;
    }
    const { summary } = outcome;
    // The rows are in, whatever becomes of the clearing up.
    const trouble = await context.retrying(() => finish(context, plan, summary)).catch(messageOf);
    const notices = trouble ? [`the run could not be closed (${trouble}); a later one will clear up after it`] : [];
    const counting = async (): Promise<Summary['counts']> =>
      (await import('../sources/table/counts.ts')).countsOf(context, plan, summary);
    const counts =
      context.pipeline.source.database?.counts && (await context.retrying(counting).catch(() => undefined));
    return {
      summary: {
        ...summary,
        ...(counts && { counts }),
        notices: [...summary.notices, ...notices],
        seconds: (Date.now() - plan.startedAt) / 1000,
      },
    };
  });
}

/** Ends a run that cannot go on. What cannot be cleared up now is left to a later run. */
export async function abandon(context: Context, plan: Plan, error: Error): Promise<void> {
  await context.disconnect();
  await finish(context, plan, error).catch(() => {});
}

async function finish(context: Context, plan: Plan, outcome: Summary | Error): Promise<undefined> {
  const ends = await Promise.allSettled((await context.targets()).map((target) => target.finish(plan, outcome)));
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
  return undefined;
}

async function conclude(context: Context, plan: Plan, results: readonly ItemResult[]): Promise<Committed> {
  const round = review(context, plan, results);
  const isSunk = ({ failures, lost }: Round): boolean =>
    plan.indivisible ? failures.length + lost.length > 0 : failures.length > 0 && context.pipeline.mode !== 'append';
  const more = isSunk(round) ? undefined : await nextRound(context, plan, round);
  if (more) return { more };
  const targets = await context.targets();
  const names = targets.map(({ name }) => name);
  const kept = isSunk(round) ? [] : round.reports.filter(({ result }) => result.written.length > 0);
  const own = readOf(kept.filter(isPublished));
  // An item that published to its tables has still left its files for commit, if it has both kinds of target.
  let read = targets.length > 1 ? readOf(kept) : readOf(kept.filter((report) => !isPublished(report)));
  const pendings: Pending[] = [];
  const remarks = remarksOf(plan.skipped.count + round.lost.length, describeFailures(plan, round.failures));
  let commits = 0;
  let final = round;
  try {
    for (const [index, target] of targets.entries()) {
      const parts = kept.map(({ item, result, linesAbove }) => ({ item, linesAbove, ...result.written[index] }));
      const pending = await target.publish(plan, parts, read, remarks);
      if (!pending) continue;
      pendings.push(pending);
      const { failures, lost } = pending.verdict;
      final = { ...final, failures: [...final.failures, ...failures], lost: [...final.lost, ...lost] };
      if (targets.length > 1 && failures.length + lost.length > 0 && !isSunk(final))
        throw new Stale('a target has left files out');
    }
    // The table is not altered for a file that it has refused.
    const altered = plan.shape.changes.length > 0 && final.failures.length > round.failures.length && !isSunk(final);
    if (altered) {
      const rescan = await nextRound(context, plan, final);
      if (rescan) return { more: rescan };
    }
    const offered = read.files.length;
    for (const { verdict } of pendings) read = afterVerdict(read, verdict);
    if (isSunk(final) || (offered > 0 && read.files.length === 0))
      return { summary: summarise(context, plan, final, { files: own.files, commits, names, notices: [] }) };
    assertSomeRowsLeft(context.pipeline, plan, read);
    if (!pendings.some(({ verdict }) => verdict.saved)) await appendRejects(context.pipeline, plan, read.rejects);
    context.signal?.throwIfAborted();
    for (const pending of pendings) {
      await pending.commit();
      commits++;
    }
  } catch (error) {
    if (!(error instanceof Stale) || commits > 0 || (targets.length > 1 && own.files.length > 0)) throw error;
    await Promise.all(pendings.splice(0).map((pending) => pending.close()));
    return { more: await again(context, plan, { ...final, lost: [...final.lost, ...error.lost] }) };
  } finally {
    await Promise.all(pendings.map((pending) => pending.close()));
  }
  const files = targets.length > 1 ? read.files : [...own.files, ...read.files];
  return {
    summary: summarise(context, plan, final, {
      files,
      rejects: read.rejects,
      commits,
      names,
      notices: pendings.flatMap(({ verdict }) => verdict.notices),
    }),
  };
}
