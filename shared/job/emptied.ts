import { ConnectionFailed } from '../databases/database.ts';
import { flowsOf } from '../pipeline/flows.ts';
import type { Context } from '../run/context.ts';

/** Has the ledger stop counting what was loaded into those of the pipeline's tables that are now empty. */
export async function forgetEmptied(context: Context): Promise<void> {
  const seen = new Set<string>();
  for (const flow of flowsOf(context.pipeline).loadings) {
    const tables = flow.targets.flatMap((each) => (each.kind === 'database' ? [[each.connection, each.table]] : []));
    const key = JSON.stringify(tables);
    if (tables.length === 0 || tables.length < flow.targets.length || flow.source.database?.tables || seen.has(key))
      continue;
    seen.add(key);
    await context.fork(flow).use((own) => own.retrying(() => forgetIn(own)).catch(unlessShut));
  }
}

/** A statement may be yet to create the database or the login. If not, the flow will say what is wrong. */
function unlessShut(error: unknown): void {
  if (!(error instanceof ConnectionFailed)) throw error;
}

async function forgetIn(context: Context): Promise<void> {
  const targets = await context.targets();
  // Tables that buffers are dealt to share each file, and one of them may well have been dealt nothing.
  for (const target of targets.length > 1 ? targets : []) if ((await target.count?.()) !== 0) return;
  for (const { ledger } of targets) await ledger?.forgetIfEmpty?.();
}
