import type { SingleBar } from 'cli-progress';
import type { Progress } from '../shared/summary/summary.ts';
import { count, size } from './text.ts';

/** A run that ends sooner shows no bar, and does not load the library that draws it. */
const DELAY_MS = 250;

/** A bar on standard error, which must be a terminal. */
export class ProgressBar {
  readonly #timer = setTimeout(() => void this.#show(), DELAY_MS).unref();
  #started = performance.now();
  #latest: Progress = { rows: 0, bytes: 0, totalBytes: 0 };
  #bar: SingleBar | undefined;
  #stopped = false;

  update(progress: Progress): void {
    if (progress.rows < this.#latest.rows) this.#started = performance.now();
    this.#latest = progress;
    this.#bar?.update(this.#share(), this.#figures());
  }

  /** Erases the bar. */
  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.#bar?.stop();
  }

  async #show(): Promise<void> {
    const { default: library } = await import('cli-progress');
    if (this.#stopped) return;
    // With `linewrap` the line is cut to fit, and no terminal mode is set that a killed process would leave behind.
    const format = '{bar} {percentage}%  {rows} rows  {rate} rows/s  {bytes}';
    const options = { format, stream: process.stderr, barsize: 20, clearOnComplete: true, linewrap: true };
    this.#bar = new library.SingleBar(options, library.Presets.shades_classic);
    this.#bar.start(1, this.#share(), this.#figures());
  }

  #share(): number {
    return this.#latest.bytes / Math.max(1, this.#latest.totalBytes);
  }

  #figures(): object {
    const { rows, bytes } = this.#latest;
    const seconds = Math.max(1, performance.now() - this.#started) / 1000;
    return { rows: count(rows), rate: count(rows / seconds), bytes: size(bytes) };
  }
}
