import { expect, it } from 'vitest';
import { csv, describeEach, openSubject } from './subject.ts';

describeEach(['postgres'], 'column names that differ only where the database cuts them', (kind) => {
  it.each(['n'.repeat(63), 'é'.repeat(32)])('are never the same column %#', async (start) => {
    const s = await openSubject(kind);
    const [first, second] = [`${start}_net`, `${start}_gross`];
    for (const id of [1, 2]) {
      s.write(`${id}.csv`, csv(`id,${first}`, `${id},10`));
      expect((await s.load()).rows.written).toBe(1);
    }
    s.write('3.csv', csv(`id,${second}`, '3,12'));
    const target = { newColumns: 'add' };
    await expect(s.load({ target })).rejects.toThrow(/_gross" would load into .*_net".*`rename`/);
    expect(await s.rows()).toEqual(['1|10', '2|10']);

    await s.load({ target, steps: [{ rename: { [second]: 'gross' } }] });
    s.write('4.csv', csv(`id,${second}`, '4,14'));
    await s.load({ steps: [{ rename: { [second]: first } }] });
    expect(await s.rows()).toEqual(['1|10|', '2|10|', '3||12', '4|14|']);
  });
});
