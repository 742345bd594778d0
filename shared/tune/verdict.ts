import type { Trial, Tuning } from './model.ts';

/** A difference smaller than this share is no reason to set anything, however quiet the machine. */
const LEAST_TOLERANCE = 0.05;
/** A smaller gain is lost in the start of a process. */
const LEAST_GAIN_SECONDS = 0.1;
const LEAST_RUNS = 3;
const NOISY = 0.15;

type Judgement = Pick<Tuning, 'tolerance' | 'saturationBytes' | 'fastest' | 'recommended' | 'verdict'>;

/** What the times mean. The first trial is the default. */
export function judge(trials: readonly Trial[]): Judgement {
  const [base] = trials;
  const tolerance = toleranceOf(trials.map(({ times }) => times));
  const sizes = trials.filter(({ kind }) => kind === 'bytes');
  const timesBySize = sizes.map(({ times }) => times);
  const place = saturationOf(timesBySize, tolerance);
  const saturated = place === undefined ? undefined : sizes[place];
  const [fastest] = trials.toSorted((a, b) => a.seconds - b.seconds);
  const beats = (a: Trial, b: Trial): boolean =>
    b.seconds > a.seconds * (1 + tolerance) && b.seconds - a.seconds >= LEAST_GAIN_SECONDS;
  const own = trials.find(({ kind }) => kind === 'own');
  const gains = beats(fastest, base);
  const best = own && beats(own, base) && !beats(fastest, own) ? own : fastest;
  const longer = (a: Trial, b: Trial): string => `${percent(a.seconds / b.seconds - 1)} longer than`;
  // The fastest of many settings may just have been lucky.
  const isProven = best.times.length >= LEAST_RUNS && Math.max(...best.times) < Math.min(...base.times);
  let advice = `Tuning gains nothing here: no setting beats the default by more than ${percent(tolerance)} and ${LEAST_GAIN_SECONDS} s. Set nothing.`;
  if (gains && isProven)
    advice = `${best === own ? 'Keep your setting' : `Set ${flagOf(best)}`}: it saves ${(base.seconds - best.seconds).toFixed(2)} s a run.`;
  else if (gains) advice = `That may be noise. Set nothing unless it wins each of ${LEAST_RUNS} or more runs.`;
  const verdict = [
    saturated
      ? `The gain flattens at ${saturated.label}: no larger size is faster by more than ${percent(tolerance)}.`
      : 'The largest size was still faster than the one before it.',
    fastest === base
      ? 'The default was the fastest.'
      : `The default took ${longer(base, fastest)} the fastest, which was ${fastest.label}.`,
    advice,
    ...(tolerance > NOISY
      ? ['The runs varied too much to show a small gain. Try a quieter machine, or more input.']
      : []),
    ...(own && beats(base, own) ? [`Your setting took ${longer(own, base)} the default.`] : []),
  ];
  return {
    tolerance,
    saturationBytes: saturated?.buffer.maxBytes,
    fastest: fastest.label,
    recommended: gains && isProven ? best.buffer : undefined,
    verdict,
  };
}

/** What stands beside a trial in a table. */
export function marksOf({ saturationBytes, fastest }: Tuning, { kind, label, buffer }: Trial): string {
  const isSaturation = kind === 'bytes' && buffer.maxBytes === saturationBytes;
  return [isSaturation && 'saturation', label === fastest && 'fastest'].filter(Boolean).join(', ');
}

/** A size of the sweep, as `--buffer-size` takes it. */
export function sizeLabel(bytes: number): string {
  return bytes < 1 << 20 ? `${bytes >> 10}KB` : `${bytes >> 20}MB`;
}

function flagOf({ label, buffer: { maxRows } }: Trial): string {
  return maxRows === undefined ? `--buffer-size ${label}` : `--buffer-rows ${maxRows}`;
}

function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** The share by which two settings must differ to count as different: the usual spread between runs of one setting. */
export function toleranceOf(runsBySetting: readonly (readonly number[])[]): number {
  const spreads = runsBySetting.map((times) => (Math.max(...times) - Math.min(...times)) / median(times));
  return Math.max(LEAST_TOLERANCE, median(spreads));
}

/**
 * The place of the smallest size that no larger one beats by more than the tolerance, given each size's times with the
 * smallest size first. Undefined if the largest still gains, so that the curve has not flattened.
 */
export function saturationOf(
  runsBySize: readonly (readonly number[])[],
  tolerance = toleranceOf(runsBySize),
): number | undefined {
  const medians = runsBySize.map(median);
  const place = medians.findIndex((time, index) => time <= Math.min(...medians.slice(index)) * (1 + tolerance));
  return place < medians.length - 1 ? place : undefined;
}
