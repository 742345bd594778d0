import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { failingAtCommit } from './interrupt.ts';
import { openSite, rowsOf, table, toBoth } from './site.ts';

const KEYLESS = 'CREATE TABLE a (id int, name text)';

describePostgres('a table with no cursor is read afresh when a target was cleared after a good run', () => {
  describe.each(['table', 'folder'])('beside a %s', (kind) => {
    it.each(['folder', 'table'])('a %s', async (cleared) => {
      const s = await openSite();
      await s.postgres.query(KEYLESS);
      const kept = kind === 'table' ? table(s.postgres, 'a') : s.folder('a');
      const other = cleared === 'table' ? table(s.other, 'b') : s.folder('b');
      const pipeline = { source: await s.source('table', 1), ...toBoth(kept, other) };
      for (const _ of [1, 2, 3]) {
        await s.load(pipeline);
        expect(await other.rows()).toEqual(rowsOf([1]));
        await s.other.query('DROP TABLE IF EXISTS b');
        rmSync(join(s.base, 'b'), { recursive: true, force: true });
      }
      expect(await kept.rows()).toEqual(rowsOf([1, 1, 1]));
    });
  });

  it('but not when it was dropped to mend a failed run', async () => {
    const s = await openSite();
    await s.postgres.query(KEYLESS);
    const [a, b] = [table(s.postgres, 'a'), table(s.other, 'b')];
    await failingAtCommit(s.other, 'b');
    const pipeline = { source: await s.source('table', 1), ...toBoth(a, b) };
    expect(await s.fails(pipeline)).toBe(true);
    for (const expected of [[1], [1, 1]]) {
      await s.other.query('DROP TABLE b');
      await s.load(pipeline);
      expect([await a.rows(), await b.rows()]).toEqual([rowsOf(expected), rowsOf([1])]);
    }
  });
});
