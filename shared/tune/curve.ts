/** A difference smaller than this share is no reason to set anything, however quiet the machine. */
const LEAST_TOLERANCE = 0.05;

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
