import { describe, expect, it } from 'vitest';
import { check } from '../../shared/index.ts';
import { workshop } from './flows.ts';

describe('dispositions', () => {
  it('may differ by column', async () => {
    const shop = workshop();
    const derive = { a: '6 / (id - 1)', b: '6 / (id - 2)' };
    const out = await shop.through([{ select: 'id' }, { derive, onError: { A: 'ignore' } }], { rejects: 'bad.jsonl' });
    expect([...out]).toEqual(['id,a,b', '1,,-6', '3,3,6', '4,2,3']);
    expect(shop.rejects()).toMatchObject([{ column: 'b' }]);
  });

  it('may make a NULL condition a bad row, and leave a failed one to onError', async () => {
    const shop = workshop();
    const step = { filter: 'LEN(customer) / (id - 1) >= 0', onNull: 'redirect', onError: 'ignore' };
    const out = await shop.through([step, { select: 'id' }], { rejects: 'bad.jsonl' });
    expect([...out]).toEqual(['id', '2', '4']);
    expect(shop.rejects()).toMatchObject([{ text: '3,,7' }]);
  });

  it.each([
    [{ derive: { a: '1' }, onError: { b: 'ignore' } }, 'is no column of this step'],
    [{ derive: { a: '1' }, onError: { a: 'redirect' } }, 'needs `rejects`'],
    [{ filter: 'a', onTruncation: { a: 'ignore' } }, 'a map only in derive and convert'],
    [{ filter: 'a', onNull: 'redirect' }, 'needs `rejects`'],
    [{ select: 'a', onNull: 'fail' }, 'only with filter and split'],
  ])('are checked in %j', async (step, reason) => {
    expect(await check({ source: 'a.csv', steps: [step], target: 'b.csv' })).toMatchObject([
      { reason: expect.stringContaining(reason) },
    ]);
  });
});

describe("a lookup's keys", () => {
  it.each([
    [{}, ['1,', '2,', '3,z']],
    [{ ignoreCase: true }, ['1,x', '2,', '3,z']],
    [{ ignorePadding: true, nullsMatch: false }, ['1,', '2,y', '3,']],
  ])('are compared by %j', async (options, expected) => {
    const shop = workshop({ 'orders.csv': 'id,k\n1,é\n2,b\n3,\n', 'known.csv': 'k,v\nÉ,x\n"b  ",y\n,z\n' });
    const lookup = { from: 'known.csv', on: 'k', noMatch: null, ...options };
    expect((await shop.through([{ lookup }, { drop: 'k' }])).slice(1)).toEqual(expected);
  });
});
