import type { Context } from './context.ts';
import { planFor } from './loads.ts';
import type { Plan } from './model.ts';

/** When each context last renewed its lease. */
const renewals = new WeakMap<Context, number>();

/** Keeps a run's lease from running out while the work goes on. */
export async function underLease<T>(context: Context, plan: Plan, work: () => Promise<T>): Promise<T> {
  const { all } = await context.targets();
  const period = Math.min((context.flow.leaseSeconds * 1000) / 4, 2 ** 30);
  // If this fails, the lease runs out, and that is what is reported.
  const renew = (): Promise<unknown> => {
    renewals.set(context, Date.now());
    return Promise.allSettled(all.map((target, place) => target.renew(planFor(context.graph, plan, place))));
  };
  if (Date.now() - Math.max(plan.startedAt, renewals.get(context) ?? 0) > period) await renew();
  const timer = setInterval(renew, period).unref();
  return work().finally(() => clearInterval(timer));
}
