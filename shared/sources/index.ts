import type { Source, SourceContext } from './source.ts';

/** Each kind of source loads on first use. */
export async function openSource(context: SourceContext): Promise<Source> {
  const { database, script } = context.options;
  if (database) return (await import('./table/index.ts')).TableSource.open(context, database);
  if (script !== undefined) return new (await import('./script.ts')).ScriptSource(context, script);
  return new (await import('./files/index.ts')).FileSource(context);
}
