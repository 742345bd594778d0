import type { SingleBar } from 'cli-progress';
import type { Progress } from '../shared/summary/summary.ts';
import { count, size } from '../shared/text.ts';

/** A run that ends sooner shows no bar, and does not load the library that draws it. */
const DELAY_MS = 250;

/** A bar on standard error, which must be a terminal. */
export function progressBar(): { update(progress: Progress): void; stop(): void } {
  const timer = setTimeout(() => void show(), DELAY_MS).unref();
  let started = performance.now();
  let latest: Progress = { rows: 0, bytes: 0, totalBytes: 0 };
  let bar: SingleBar | undefined;
  let stopped = false;
  const share = (): number => latest.bytes / Math.max(1, latest.totalBytes);

  function figures(): object {
    const seconds = Math.max(1, performance.now() - started) / 1000;
    return { rows: count(latest.rows), rate: count(latest.rows / seconds), bytes: size(latest.bytes) };
  }

  async function show(): Promise<void> {
    const { default: library } = await import('cli-progress');
    if (stopped) return;
    // With `linewrap` the line is cut to fit, and no terminal mode is set that a killed process would leave behind.
    const format = '{bar} {percentage}%  {rows} rows  {rate} rows/s  {bytes}';
    const options = { format, stream: process.stderr, barsize: 20, clearOnComplete: true, linewrap: true };
    bar = new library.SingleBar(options, library.Presets.shades_classic);
    bar.start(1, share(), figures());
  }

  return {
    update(progress) {
      if (progress.rows < latest.rows) started = performance.now();
      latest = progress;
      bar?.update(share(), figures());
    },
    /** Erases the bar. */
    stop() {
      stopped = true;
      clearTimeout(timer);
      bar?.stop();
    },
  };
}
