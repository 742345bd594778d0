import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { csvOf, openSite, rowsOf, table, toBoth } from './site.ts';

describePostgres('following a message keeps the rows that a table has', () => {
  describe('where a file exists already', () => {
    async function secondDay(shape) {
      const s = await openSite();
      const [facts, file] = [table(s.postgres, 'facts'), s.file('errors.csv')];
      const pipeline = { source: await s.source('file', 2), ...shape(facts, file) };
      await s.load(pipeline);
      rmSync(join(s.base, 'in/a.csv'));
      s.write('in/b.csv', csvOf([3, 4]));
      const { message } = await s.load(pipeline).catch((error) => error);
      expect(message).not.toContain('--mode');
      return { s, facts, file, pipeline, message };
    }

    it("in a branch, by setting that branch's mode", async () => {
      const { s, facts, file, pipeline, message } = await secondDay(toBoth);
      expect(message).toContain('`branches.second.target.mode: replace`');
      await s.load({ ...pipeline, branches: { second: { target: { ...file.keys, mode: 'replace' } } } });
      expect([await facts.rows(), await file.rows()]).toEqual([rowsOf([1, 2, 3, 4]), rowsOf([3, 4])]);
    });

    it('among targets that share a mode, by moving it away', async () => {
      const dealt = (...places) => ({ target: { distribute: places.map(({ keys }) => keys) }, buffer: { maxRows: 1 } });
      const { s, facts, pipeline, message } = await secondDay(dealt);
      expect(message).toMatch(/exists already; move it away$/);
      rmSync(join(s.base, 'errors.csv'));
      await s.load(pipeline);
      expect(await facts.rows()).toEqual(rowsOf([1, 3]));
    });
  });
});
