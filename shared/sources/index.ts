import type { Source, SourceContext } from './source.ts';

/** Each kind of source loads on first use. */
export async function openSource(context: SourceContext): Promise<Source> {
  const { database, script } = context.options;
  if (database) return (await import('./table/index.ts')).openTable(context, database);
  if (script !== undefined) return (await import('./script.ts')).openScript(context, script);
  return (await import('./files/index.ts')).openFiles(context);
}
