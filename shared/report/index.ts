import { readFile } from 'node:fs/promises';
import { ConfigError, codeOf, MillraceError } from '../errors.ts';
import type { Outcome } from '../job/schedule.ts';
import { storageKindOf, storeOf } from '../storage/index.ts';
import { mergeSummaries } from '../summary/merge.ts';
import type { Summary } from '../summary/summary.ts';
import { savePage } from './place.ts';
import { type ReportOptions, reportPage } from './report.ts';

export { checkReportPath } from './place.ts';

/** A run that broke off may have no summary. Its page then replaces that of an earlier run all the same. */
export async function saveReport(path: string, summary: Summary | undefined, options: ReportOptions): Promise<void> {
  await savePage(path, await reportPage(summary ?? mergeSummaries([], 0), options));
}

/** Writes the report of what `--json` printed, or of the outcome.json that an AWS run left. */
export async function saveReportOf(input: string, path: string, options: ReportOptions): Promise<void> {
  const bytes = !storageKindOf(input).onDisk
    ? await (await storeOf(input)).get(input)
    : await readFile(input).catch((error: unknown) => {
        throw new ConfigError(`${input} cannot be read (${codeOf(error)}).`);
      });
  if (!bytes) throw new ConfigError(`${input} does not exist. The files of old runs expire.`);
  try {
    const found: Omit<Outcome, 'error'> & Partial<Summary> & { error?: string | Outcome['error'] } = JSON.parse(
      bytes.toString(),
    );
    const summary = found.summary ?? (found.rows && { ...mergeSummaries([], 0), ...found, error: undefined });
    const error = typeof found.error === 'string' ? found.error : found.error?.cause;
    if (!summary && !(error && 'version' in found)) throw new TypeError('no summary');
    await saveReport(path, summary, { error: summary?.failures.length ? undefined : error, ...options });
  } catch (error) {
    if (error instanceof MillraceError) throw error;
    throw new ConfigError(`${input} is not a run's summary. Give what --json printed, or an AWS run's outcome.json.`, {
      cause: error,
    });
  }
}
