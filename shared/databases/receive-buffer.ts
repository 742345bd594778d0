import { SLACK, viewOf } from '../buffer/column.ts';
import { settlesWithin } from '../timeout.ts';
import { BATCH_BYTES } from './source.ts';
import type { Watchdog } from './watchdog.ts';

/** The most bytes that can be looked at together. What is longer has to go through `readInto`. */
export const WINDOW_BYTES = BATCH_BYTES;
const QUEUE_BYTES = 256 << 10;

interface Pausable {
  pause(): unknown;
  resume(): unknown;
}

/** A server's bytes on their way to a decoder, which reads `bytes` from `at` to `end`. The rest wait in the socket. */
export class ReceiveBuffer {
  readonly bytes = Buffer.allocUnsafeSlow(WINDOW_BYTES + SLACK);
  readonly view = viewOf(this.bytes);
  at = 0;
  end = 0;
  readonly #socket: Pausable;
  readonly #watchdog: Watchdog;
  readonly #queue: Uint8Array[] = [];
  #queued = 0;
  #error: Error | undefined;
  #arrival: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  constructor(socket: Pausable, watchdog: Watchdog) {
    this.#socket = socket;
    this.#watchdog = watchdog;
  }

  push(chunk: Uint8Array): void {
    this.#queue.push(chunk);
    this.#queued += chunk.length;
    if (this.#queued >= QUEUE_BYTES) this.#socket.pause();
    this.#wake?.();
  }

  /** No more will come. The error is thrown once all that came has been read. */
  fail(error: Error): void {
    this.#error ??= error;
    this.#wake?.();
  }

  /** Brings more bytes into view, and may move those that were there. False if none came within `ms`. */
  async more(ms?: number): Promise<boolean> {
    if (this.#queued === 0 && !(await this.#wait(ms))) return false;
    this.bytes.copyWithin(0, this.at, this.end);
    this.end -= this.at;
    this.at = 0;
    this.end += this.#drain(this.bytes.subarray(this.end), WINDOW_BYTES - this.end);
    return true;
  }

  /** Waits until this many bytes are in view. */
  async need(count: number): Promise<void> {
    if (count > WINDOW_BYTES) throw new RangeError(`${count} bytes cannot be in view at once`);
    while (this.end - this.at < count) await this.more();
  }

  /** Moves any number of bytes to the start of `target`, or drops them. */
  async readInto(count: number, target?: Uint8Array): Promise<void> {
    let done = Math.min(count, this.end - this.at);
    target?.set(this.bytes.subarray(this.at, this.at + done));
    this.at += done;
    while (done < count) {
      if (this.#queued === 0) await this.#wait();
      done += this.#drain(target?.subarray(done), count - done);
    }
  }

  /** Takes all that has come and was not read. */
  rest(): Buffer {
    const rest = Buffer.concat([this.bytes.subarray(this.at, this.end), ...this.#queue.splice(0)]);
    this.at = this.end = this.#queued = 0;
    return rest;
  }

  #drain(target: Uint8Array | undefined, most: number): number {
    let done = 0;
    while (done < most && this.#queue.length > 0) {
      let chunk = this.#queue[0];
      if (chunk.length > most - done) {
        this.#queue[0] = chunk.subarray(most - done);
        chunk = chunk.subarray(0, most - done);
      } else this.#queue.shift();
      target?.set(chunk, done);
      done += chunk.length;
    }
    this.#queued -= done;
    if (this.#queued < QUEUE_BYTES) this.#socket.resume();
    return done;
  }

  async #wait(ms?: number): Promise<boolean> {
    if (this.#error) throw this.#error;
    // One wait outlasts the calls that give up on it.
    this.#arrival ??= this.#watchdog
      .watch(
        new Promise<void>((resolve) => {
          this.#wake = resolve;
        }),
      )
      .catch((error) => {
        // The stall is the cause of any error that cutting the session has brought about.
        this.#error = error;
      })
      .then(() => {
        this.#arrival = undefined;
      });
    if (!(await settlesWithin(this.#arrival, ms))) return false;
    return this.#queued > 0 || this.#wait(ms);
  }
}
