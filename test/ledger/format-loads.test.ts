import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { run } from '../../shared/index.ts';
import { describePostgres } from '../support/postgres.ts';
import { rowsOfParts, rowsUpTo, thaw } from './frozen.ts';

/** The files in format-1/ are frozen. If a test here fails, loads that users have begun no longer go on. */
async function begun(name: string) {
  const s = await thaw(`loads/${name}`);
  const read = (...path: string[]) => readFileSync(join(s.home, ...path), 'utf8');
  const parts = () => readdirSync(join(s.home, 't')).filter((each) => each.startsWith('part-'));
  return {
    ...s,
    read,
    load: (source?: object) => {
      const pipeline = JSON.parse(read('pipeline.yaml'));
      return run({ ...pipeline, source: { ...pipeline.source, ...source } }, { base: s.home, env: s.env });
    },
    /** Of a table, or of the folder. */
    rowsIn: async (target: string) =>
      target === 't/' ? rowsOfParts(parts().map((part) => read('t', part))) : s.rows(target),
  };
}

describePostgres('a load of format 1', () => {
  it.each([
    ['table-straight', ['t']],
    ['table-sort', ['t']],
    ['folder-straight', ['t/']],
    ['folder-sort', ['t/']],
    ['branches', ['t', 't/']],
    ['two-reads', ['t', 'u']],
    ['query', ['t']],
  ])('goes on from its watermark: %s', async (name, targets) => {
    const s = await begun(`watermark-${name}`);
    // The first run has to find the old watermark, and the later ones must prefer that which took its place.
    for (const id of [4, 5]) {
      await s.source.query(`INSERT INTO orders VALUES (${id}, 'n${id}')`);
      expect(await s.load()).toMatchObject({ rows: { written: targets.length }, failures: [] });
    }
    expect(await s.load()).toMatchObject({ rows: { written: 0 }, failures: [] });
    for (const target of targets) expect(await s.rowsIn(target)).toEqual(rowsUpTo(5));
  });

  it('resumes with the one of many tables that had failed', async () => {
    const s = await begun('many-tables');
    await s.target.query('ALTER TABLE lines DROP CONSTRAINT small');
    const { tables = [] } = await s.load(s.next);
    expect(tables.map(({ source, state }) => `${source} ${state}`).sort()).toEqual([
      '"public"."lines" loaded',
      '"public"."notes" skipped',
      '"public"."orders" skipped',
    ]);
    for (const table of ['lines', 'notes', 'orders']) expect(await s.rows(table)).toEqual(rowsUpTo(3));
  });

  it.each(['file', 'table'])('resumes a file after commits that hold a bad row, with rejects in a %s', async (kind) => {
    const s = await begun(`half-loaded-rejects-${kind}`);
    writeFileSync(join(s.home, 'in/a.csv'), s.read('in/a.csv').replace('y,ny', '4,n4'));
    expect(await s.load()).toMatchObject({ rows: { read: 3, written: 3, rejected: 0 }, files: { loaded: 1 } });
    expect((await s.load()).files).toEqual({ loaded: 0, skipped: 1, failed: 0 });
    expect(await s.rows()).toEqual(rowsUpTo(5));
    const inFile = () => s.read('bad.jsonl').trimEnd().split('\n');
    const texts = kind === 'file' ? inFile().map((line) => JSON.parse(line).text) : s.column('SELECT text FROM bad');
    expect(await texts).toEqual(['x,nx']);
  });

  it('fails a half-loaded file whose rejected row has changed since it was committed', async () => {
    const s = await begun('half-loaded-rejects-table');
    writeFileSync(join(s.home, 'in/a.csv'), s.read('in/a.csv').replace('x,nx', '9,n9').replace('y,ny', '4,n4'));
    expect((await s.load()).files).toEqual({ loaded: 0, skipped: 0, failed: 1 });
    expect(await s.rows()).toEqual(rowsUpTo(2));
  });
});
