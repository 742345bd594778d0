import { openFiles } from './files/index.ts';
import type { Source, SourceContext } from './source.ts';

/** All but files, which most runs read, load on first use. */
export async function openSource(context: SourceContext): Promise<Source> {
  const { database, script } = context.options;
  if (database) return (await import('./table/index.ts')).openTable(context, database);
  if (script !== undefined) return (await import('./script.ts')).openScript(context, script);
  return openFiles(context);
}
