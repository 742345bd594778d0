import { ConnectionFailed } from '../databases/database.ts';
import { loadsOf, onlyLoad } from '../pipeline/flows.ts';
import type { Pipeline } from '../pipeline/model.ts';
import { Context, type ContextOptions } from '../run/context.ts';
import { onlyFlow } from './schedule.ts';

/** Has the ledger stop counting what was loaded into those of the pipeline's tables that are now empty. */
export async function forgetEmptied(pipeline: Pipeline, options: ContextOptions): Promise<void> {
  const seen = new Set<string>();
  for (const { flow, load } of loadsOf(pipeline)) {
    const tables = load.targets.flatMap((each) => (each.kind === 'database' ? [[each.connection, each.table]] : []));
    const key = JSON.stringify(tables);
    if (tables.length === 0 || tables.length < load.targets.length || !onlyFlow(flow) || seen.has(key)) continue;
    seen.add(key);
    await new Context(onlyLoad(flow, load), options).use((context) =>
      context.retrying(() => forgetIn(context)).catch(unlessShut),
    );
  }
}

/** A statement may be yet to create the database or the login. If not, the flow will say what is wrong. */
function unlessShut(error: unknown): void {
  if (!(error instanceof ConnectionFailed)) throw error;
}

async function forgetIn(context: Context): Promise<void> {
  const { all: targets } = await context.targets();
  // Tables that buffers are dealt to share each file, and one of them may well have been dealt nothing.
  for (const target of targets.length > 1 ? targets : []) if ((await target.count?.()) !== 0) return;
  for (const target of targets) await target.forgetIfEmpty?.();
}
