import { expect, it } from 'vitest';
import { csv, DATABASES, describeEach, openSubject } from './subject.ts';

const UPSERT = { target: { mode: 'upsert', key: 'id' } };
const NEXT_YEAR = Date.now() / 1000 + 365 * 86_400;

describeEach(DATABASES, 'the time of a file in upsert', (kind) => {
  it.each([
    ['its correction, if it is in the future', NEXT_YEAR, 'a.csv'],
    ['another file, if it is in the future', NEXT_YEAR, 'b.csv'],
    ['a later version with an earlier time', 2000, 'a.csv'],
  ])('does not outrank %s', async (_, modified, next) => {
    const s = await openSubject(kind);
    s.write('a.csv', csv('id,v', '1,wrong'), modified);
    await s.load(UPSERT);
    s.write(next, csv('id,v', '1,right'), 1000);
    await s.load(UPSERT);
    expect(await s.rows()).toEqual(['1|right']);
  });

  it('does not outrank a file of the same run, if it is in the future', async () => {
    const s = await openSubject(kind);
    s.write('a.csv', csv('id,v', '1,right'));
    s.write('b.csv', csv('id,v', '1,wrong', '2,b'), NEXT_YEAR);
    await s.load(UPSERT);
    expect(await s.rows()).toEqual(['1|right', '2|b']);
  });
});
