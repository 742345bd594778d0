import { expect, it } from 'vitest';
import { ALL, csv, describeEach, openSubject, type Settings } from './subject.ts';

describeEach(ALL, 'what a delivery settled', (kind) => {
  const open = async (settings: Settings = {}) => {
    const s = await openSubject(kind);
    let day = 0;
    const deliver = async (value: string, source = {}) => {
      s.write(`${++day}.csv`, csv('id,v', `${day},"${value}"`));
      return (await s.load({ ...settings, source: { path: `${s.input}/${day}.csv`, ...source } })).failures;
    };
    const again = (source: object) => s.load({ ...settings, source });
    return { deliver, again, values: async () => (await s.rows()).map((row) => row.split('|')[1]) };
  };

  it.each([[{}], [{ steps: [{ filter: 'id > 0' }] }]])('holds for later dates (%j)', async (settings) => {
    const { deliver, again, values } = await open(settings);
    expect([await deliver('25/01/2031'), await deliver('01/02/2031')]).toEqual([[], []]);
    expect(await deliver('12/25/2031')).toMatchObject([
      { line: 2, column: 'v', reason: expect.stringMatching(/earlier delivery.*`dateOrder` to mdy/) },
    ]);
    expect((await again({ dateOrder: 'mdy' })).failures).toEqual([]);
    expect(await values()).toEqual(['2031-01-25', '2031-02-01', '2031-12-25']);
  });

  it('holds for later numbers', async () => {
    const { deliver, again, values } = await open();
    expect([await deliver('7,25'), await deliver('1,234'), await deliver('1.234')]).toEqual([[], [], []]);
    expect(await deliver('0.5')).toMatchObject([{ reason: expect.stringContaining('`decimalMark` to "."') }]);
    expect((await again({ decimalMark: '.' })).failures).toEqual([]);
    expect((await values()).map(Number)).toEqual([7.25, 1.234, 1234, 0.5]);
  });

  it('serves a replace only where its own values do not tell', async () => {
    const { deliver, values } = await open({ target: { mode: 'replace' } });
    const days = { '25/01/2031': '01-25', '01/02/2031': '02-01', '12/25/2031': '12-25', '03/04/2031': '03-04' };
    for (const [written, day] of Object.entries(days))
      expect([await deliver(written), await values()]).toEqual([[], [`2031-${day}`]]);
  });

  if (kind === 'folder') return;
  it('settles nothing once both orders were loaded', async () => {
    const { deliver } = await open();
    await deliver('25/01/2031');
    await deliver('12/25/2031', { dateOrder: 'mdy' });
    expect(await deliver('01/02/2031')).toMatchObject([{ reason: expect.stringContaining('two readings') }]);
  });
});
