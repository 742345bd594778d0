import { codeOf, TransientError } from './errors.ts';

const FIRST_PATIENCE_SECONDS = 2;

/** A server that refuses the very first connection is more often misnamed than restarting, so it is given less time. */
export async function patiently<T>(connecting: Promise<T>, reachedBefore: boolean): Promise<T> {
  try {
    return await connecting;
  } catch (error) {
    if (error instanceof TransientError && !reachedBefore && codeOf(error.cause)?.startsWith('E'))
      error.patienceSeconds = FIRST_PATIENCE_SECONDS;
    throw error;
  }
}

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 3000;
const LEAST_TRIES = 4;
const NEW_OUTAGE_MS = 60_000;
const MOST_OUTAGES = 5;

export interface RetryOptions {
  readonly signal?: AbortSignal;
  /** Called with the cause before work is tried again. */
  readonly onRetry?: (cause: string) => void;
}

/** Does the work, and again after `reset` and a growing wait for as long as it fails for a reason that may pass. */
export async function retrying<T>(
  work: () => Promise<T>,
  { signal, onRetry }: RetryOptions,
  reset?: () => Promise<void>,
): Promise<T> {
  let since: number | undefined;
  let outages = 0;
  for (let wait = FIRST_WAIT_MS, tries = 1; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS), tries++) {
    const started = Date.now();
    try {
      signal?.throwIfAborted();
      return await work();
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof TransientError)) throw error;
      // Work that had gone well for long has met a new outage, and is not charged with the last.
      if (since === undefined || (Date.now() - started > NEW_OUTAGE_MS && outages < MOST_OUTAGES)) {
        [since, wait] = [Date.now(), FIRST_WAIT_MS];
        outages++;
      }
      if (tries >= LEAST_TRIES && Date.now() - since > error.patienceSeconds * 1000) throw error;
      onRetry?.(error.message);
      await reset?.();
      const { setTimeout } = await import('node:timers/promises');
      await setTimeout(wait * (0.5 + Math.random()), undefined, { signal }).catch(() => {});
    }
  }
}
