import { messageOf } from '../shared/errors.ts';
import type { Pipeline } from '../shared/pipeline/model.ts';
import type { Summary } from '../shared/summary/summary.ts';
import type { Output } from './output.ts';

/** Writes the page, and returns an exit status. It never throws, so that the run's own result is still printed. */
export type Reporter = (summary: Summary | undefined, error?: string) => Promise<number>;

/** Checks the path of `--report`, which must be done before the run. */
export async function reporter(path: string, pipeline: Pipeline, output: Output): Promise<Reporter> {
  const { checkReportPath, saveReport } = await import('../shared/report/index.ts');
  await checkReportPath(path, pipeline);
  return (summary, error) =>
    saveReport(path, summary, { title: pipeline.name, error }).then(
      () => 0,
      (trouble: unknown) => {
        output.say('error', messageOf(trouble));
        return 1;
      },
    );
}
