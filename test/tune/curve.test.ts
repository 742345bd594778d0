import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { judge, median, saturationOf, sizeLabel } from '../../shared/tune/verdict.ts';

const steady = (...seconds) => seconds.map((each) => [each, each, each]);

describe('the saturation point', () => {
  it.each([
    ['is where the curve flattens', steady(8, 4, 2.05, 2, 2), 2],
    ['is the first size of a flat curve', steady(2, 2, 2), 0],
    ['is the bottom of a curve that rises again', steady(4, 2, 3, 5), 1],
    ['is not on a shelf that a later drop follows', steady(4, 4, 4, 2, 2), 3],
    ['is missing while the largest size still gains', steady(8, 4, 2), undefined],
    ['is not moved by one stray run', [[4, 4, 1], [2, 2, 9], [2, 2, 0.5], ...steady(2, 2, 2, 2)], 1],
    ['takes no noise for a gain', [2.2, 2.1, 2].map((each) => [each - 0.2, each, each + 0.2]), 0],
  ])('%s', (_, times, place) => expect(saturationOf(times)).toBe(place));

  it('is found under noise of 2%', () => {
    const noise = fc.array(fc.integer({ min: -20, max: 20 }), { minLength: 3, maxLength: 5 });
    const curves = fc.array(noise, { minLength: 6, maxLength: 6 });
    fc.assert(
      fc.property(fc.integer({ min: 0, max: 4 }), curves, (knee, bySize) => {
        const times = bySize.map((runs, at) => runs.map((each) => 1.3 ** Math.max(0, knee - at) * (1 + each / 1000)));
        expect(saturationOf(times)).toBe(knee);
      }),
      { seed: 7 },
    );
  });
});

describe('the verdict', () => {
  const trial = (kind, label, buffer, times) => ({ kind, label, buffer, times, seconds: median(times), buffers: 1 });
  const sweep = (own, ...sizes) => [
    trial('default', 'default', {}, [own, own, own]),
    ...sizes.map((seconds, at) =>
      trial('bytes', sizeLabel(1 << (20 + at)), { maxBytes: 1 << (20 + at) }, [seconds, seconds, seconds]),
    ),
  ];

  it.each([
    [10.3, 10],
    [0.15, 0.1],
  ])('says that tuning gains nothing at %d s against %d s', (own, best) => {
    const { verdict, recommended } = judge(sweep(own, 2 * best, best, best));
    expect(recommended).toBeUndefined();
    expect(verdict.join(' ')).toContain('Tuning gains nothing');
  });

  it('says when noise could hide a gain', () => {
    const trials = sweep(10, 9, 9);
    expect(judge(trials).verdict.join()).not.toContain('varied');
    const noisy = trials.map((each) => ({ ...each, times: [7, each.seconds, 12] }));
    expect(judge(noisy).verdict.join()).toContain('varied too much');
  });

  it('names a setting that gains', () => {
    const judged = judge(sweep(12, 20, 10, 10));
    expect(judged).toMatchObject({ saturationBytes: 2 << 20, recommended: { maxBytes: 2 << 20 } });
    expect(judged.verdict).toContain('Set --buffer-size 2MB: it saves 2.00 s a run.');
  });

  it.each([[[10]], [[10, 10, 13]]])('recommends nothing on the strength of %j against 12 s', (times) => {
    const judged = judge([...sweep(12, 20, 20), trial('rows', '5 rows', { maxRows: 5 }, times)]);
    expect(judged.recommended).toBeUndefined();
    expect(judged.verdict.join()).toContain('may be noise');
  });

  it("says when the user's setting is worse than none", () => {
    const { verdict } = judge([...sweep(10, 10, 10), trial('own', 'your setting', { maxRows: 5 }, [15])]);
    expect(verdict).toContain('Your setting took 50% longer than the default.');
  });
});
