/** What became of one buffer. Times are milliseconds. */
export interface Observation {
  /** The size that was asked for when it was filled, and its real size. */
  readonly asked: number;
  readonly bytes: number;
  readonly rows: number;
  /** How long the source took to fill it, and the slowest stage after that to take it. */
  readonly fillMs: number;
  readonly drainMs: number;
}

export const LEAST_BYTES = 16 << 10;
/** Large enough that handing it to a thread costs little, and small enough to stay in the processor's cache. */
export const FIRST_BYTES = 512 << 10;
export const MOST_BYTES = 4 << 20;
/** A buffer should fill in about this long. It shrinks only at twice that, and grows back only at a quarter. */
export const FILL_MS = 100;
/** Wide rows get room for this many, as a buffer of one row costs as much to hand on as a full one. */
const LEAST_ROWS = 8;
/** A size is judged on this many buffers and this much time, or on two buffers that took ten times as long. */
const TRIAL_BUFFERS = 12;
const TRIAL_MS = 60;
/** A doubling is kept if it makes a byte this much cheaper. Less than that is noise. */
const GAIN = 0.85;
/** A cost that has moved by this factor, twice in a row, means that the source or the target has changed its pace. */
const CHANGE = 2;

/**
 * Chooses the size of buffers from how earlier ones fared. It reads no clock and knows no source or target.
 *
 * It doubles the size for as long as that makes a byte clearly cheaper, and steps back once it does not. It then stays
 * until the pace changes. Where buffers take long to fill it shrinks them, so that the target is not left idle.
 */
export class Sizer {
  readonly mostBytes: number;
  readonly #first: number;
  /** The size that trials have found, and the limit that a slow source sets. */
  #best: number;
  #limit = Number.POSITIVE_INFINITY;
  /** A size that was too small for the target, which is not tried again while the source keeps this pace. */
  #tooSmall = { bytes: 0, msAByte: 0 };
  #rowBytes = 0;
  #trial = { buffers: 0, bytes: 0, fillMs: 0, drainMs: 0 };
  /** The first trial pays for starting up, and is not used. */
  #state: 'warming' | 'climbing' | 'settled' = 'warming';
  /** Milliseconds a byte: at half the size while climbing, and at this size once settled. */
  #cost: number | undefined;
  #surprises = 0;

  /** Several buffers are on their way at once, and all must fit in the budget. */
  constructor(budget: number) {
    this.mostBytes = Math.max(1, Math.min(MOST_BYTES, Math.ceil(budget / 16)));
    this.#first = Math.min(FIRST_BYTES, this.mostBytes);
    this.#best = this.#first;
  }

  get bytes(): number {
    const forRows = 2 ** Math.ceil(Math.log2(LEAST_ROWS * this.#rowBytes + 1));
    const least = Math.max(LEAST_BYTES, Math.min(this.#first, forRows));
    return Math.min(this.#best, Math.max(least, this.#limit));
  }

  observe(seen: Observation): void {
    const { asked, bytes, rows } = seen;
    // A large value travels alone, and tells nothing of the rows around it. Nor does a buffer of an earlier size.
    if (bytes > 2 * asked || asked !== this.bytes || rows === 0) return;
    this.#rowBytes = Math.max(bytes / rows, 0.9 * this.#rowBytes);
    if (!this.#keepPace(seen) && this.bytes === asked && asked === this.#best) this.#judge(seen);
  }

  /** True if the source is too slow for the size to be tried. */
  #keepPace({ asked, bytes, fillMs, drainMs }: Observation): boolean {
    const toFill = (fillMs * asked) / bytes;
    // Smaller buffers would only cost a slower target more.
    if (toFill > 2 * FILL_MS && fillMs > drainMs) {
      const { bytes: small, msAByte } = this.#tooSmall;
      const least = fillMs / bytes < CHANGE * msAByte ? 2 * small : 0;
      this.#limit = Math.max(least, 2 ** Math.floor(Math.log2((asked * FILL_MS) / toFill)));
    } else if (asked < this.#best && (toFill < FILL_MS / 4 || drainMs > 2 * toFill)) {
      if (drainMs > 2 * toFill) this.#tooSmall = { bytes: asked, msAByte: fillMs / bytes };
      this.#limit = asked * 2 ** Math.max(1, Math.floor(Math.log2(FILL_MS / 2 / Math.max(1, toFill))));
      if (this.#limit >= this.#best) this.#limit = Number.POSITIVE_INFINITY;
    }
    if (this.bytes === asked && asked === this.#best) return false;
    this.#trial = { buffers: 0, bytes: 0, fillMs: 0, drainMs: 0 };
    return true;
  }

  #judge({ bytes, fillMs, drainMs }: Observation): void {
    const trial = this.#trial;
    trial.buffers++;
    trial.bytes += bytes;
    trial.fillMs += fillMs;
    trial.drainMs += drainMs;
    const ms = Math.max(trial.fillMs, trial.drainMs);
    if (trial.buffers < 2 || ms < (trial.buffers < TRIAL_BUFFERS ? 10 : 1) * TRIAL_MS) return;
    this.#trial = { buffers: 0, bytes: 0, fillMs: 0, drainMs: 0 };
    const [cost, before] = [ms / trial.bytes, this.#cost];
    // Buffers that close before they are full, or that would then fill too slowly, gain nothing from more room.
    const fills =
      2 * trial.bytes > trial.buffers * this.#best &&
      (trial.fillMs < FILL_MS * trial.buffers || 2 * trial.fillMs < trial.drainMs);
    if (this.#state === 'warming') {
      this.#state = 'climbing';
    } else if (this.#state === 'settled') {
      this.#surprises =
        before !== undefined && (cost > CHANGE * before || cost < before / CHANGE) ? this.#surprises + 1 : 0;
      this.#cost ??= cost;
      if (this.#surprises === 2) [this.#state, this.#cost, this.#surprises] = ['climbing', undefined, 0];
    } else if (before !== undefined && cost > GAIN * before) {
      [this.#best, this.#state, this.#cost] = [this.#best / 2, 'settled', undefined];
    } else if (fills && 2 * this.#best <= this.mostBytes) {
      [this.#best, this.#cost] = [2 * this.#best, cost];
    } else {
      [this.#state, this.#cost] = ['settled', cost];
    }
  }
}
