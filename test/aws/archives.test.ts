import { expect, it } from 'vitest';
import { workbook, zip } from '../support/archives.ts';
import { describePostgres } from '../support/postgres.ts';
import { csv, deployed, ONE_FILE_AN_ITEM, TABLE } from './support.ts';

describePostgres('a dropped archive', () => {
  it('loads each member once, and only its bad one is set aside', async () => {
    const { emulator, put, ids } = await deployed({ sql: TABLE, ...ONE_FILE_AN_ITEM });
    const good = {
      'a.csv': csv(1),
      'b.xlsx': workbook({
        S: [
          ['id', 'name'],
          [2, 'n2'],
        ],
      }),
    };
    put({ 'day.zip': zip({ ...good, 'c.csv': csv('x') }), 'cut.zip': 'PK' });
    expect((await emulator.deliver())[0]).toMatchObject({ status: 'FAILED', error: 'FilesFailed' });
    expect((await emulator.execute({ sweep: true })).summary?.files).toEqual({ loaded: 0, skipped: 2, failed: 0 });
    put({ 'day.zip': zip({ ...good, 'c.csv': csv(3) }) });
    expect((await emulator.deliver())[0].summary?.files).toEqual({ loaded: 1, skipped: 2, failed: 0 });
    expect(await ids()).toEqual([1, 2, 3]);
  });
});
