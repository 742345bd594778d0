import type { Meter } from './meter.ts';

/** What a source gave, with the size that it was asked for and the milliseconds that it took. */
export interface Asked<T> {
  readonly result: T;
  readonly asked: number;
  readonly fillMs: number;
}

/** Times a wait for the source. `isDry` tells whether the threads had run out of work by its end. */
export function timed<T>(next: Promise<T>, asked: number, isDry: () => boolean, meter?: Meter): Promise<Asked<T>> {
  const start = performance.now();
  const timing = next.then((result) => {
    const fillMs = performance.now() - start;
    meter?.busy('read', fillMs, isDry() ? fillMs : 0);
    return { result, asked, fillMs };
  });
  // A pass that ends early never looks at what it asked for ahead.
  timing.catch(() => {});
  return timing;
}
