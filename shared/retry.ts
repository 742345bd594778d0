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
