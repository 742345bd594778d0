import { describe, expect, it } from 'vitest';
import { ConfigError } from '../../shared/index.ts';
import { describePostgres } from '../support/postgres.ts';
import { definitionOf, HARMLESS, idsTo, openSite, rowsOf, type Site, table, toBoth } from './site.ts';

const SHAPES = Object.entries({ 'no step': () => ({ steps: [] }), ...HARMLESS });
const ORIGIN = `CREATE TABLE origin (id integer PRIMARY KEY, name text NOT NULL);
  INSERT INTO origin VALUES (1, 'n1'), (2, 'n2')`;
const DEFINITION = ['id integer NOT NULL KEY 1', 'name text NOT NULL'];

describePostgres('a table as the source', () => {
  describe.each(SHAPES)('of a flow with %s', (_, added) => {
    it('gives a new table its primary key and NOT NULL', async () => {
      const s = await openSite();
      await s.load({ source: await s.source('table', 2), ...added(), target: table(s.postgres, 'a').keys });
      expect(await definitionOf(s.postgres, 'a')).toEqual(DEFINITION);
    });

    it.each([
      ['postgres', 'append'],
      ['postgres', 'replace'],
      ['duckdb', 'replace'],
    ] as const)('is not loaded into itself: %s, %s', async (kind, mode) => {
      const s = await openSite();
      await s[kind].query(ORIGIN.replace(' PRIMARY KEY', ''));
      const origin = table(s[kind], 'origin');
      const { steps, ...keys } = added();
      const pipeline = { source: origin.keys, steps: [{ filter: 'id > 1' }, ...steps], ...keys };
      const error = await s.load({ ...pipeline, target: { ...origin.keys, mode } }).catch((thrown) => thrown);
      expect(await origin.rows()).toEqual(rowsOf([1, 2]));
      expect(error).toBeInstanceOf(ConfigError);
      expect(error.message).toContain('both the source and the target');
    });

    it('is not asked for a column that a select drops, which the login may not read', async () => {
      const s = await openSite();
      const url = new URL(s.other.url);
      [url.username, url.password] = [`reader_${Math.random().toString(36).slice(2)}`, 'test'];
      await s.other.query(`${ORIGIN}; ALTER TABLE origin ADD salary integer;
        CREATE ROLE ${url.username} LOGIN PASSWORD 'test'; GRANT USAGE ON SCHEMA public TO ${url.username};
        GRANT SELECT (id, name) ON origin TO ${url.username}`);
      const a = table(s.postgres, 'a');
      const { steps, ...keys } = added();
      const source = { connection: url.href, table: 'origin' };
      await s.load({ source, steps: [{ select: ['id', 'name'] }, ...steps], ...keys, target: a.keys });
      expect(await a.rows()).toEqual(rowsOf([1, 2]));
    });
  });

  it('is not loaded into itself by a branch', async () => {
    const s = await openSite();
    await s.postgres.query(ORIGIN.replace(' PRIMARY KEY', ''));
    const [origin, a] = [table(s.postgres, 'origin'), table(s.postgres, 'a')];
    await expect(s.load({ source: origin.keys, ...toBoth(a, origin) })).rejects.toThrow(
      'both the source and the target',
    );
    expect([await origin.rows(), await a.rows()]).toEqual([rowsOf([1, 2]), []]);
  });

  describe.each([
    ['postgres', '1 / (id - id)'],
    ['duckdb', "CAST(error('it was asked for') AS integer)"],
  ] as const)('that is a view with a column that cannot be worked out: %s', (kind, broken) => {
    const viewed = async () => {
      const s = await openSite();
      await s[kind].query(
        `${ORIGIN}; CREATE VIEW v AS SELECT id, ${broken} AS broken, name, id * 10 AS size FROM origin`,
      );
      return { s, source: table(s[kind], 'v').keys, a: s.file('a.csv'), b: s.file('b.csv') };
    };

    it('is asked for the column that a filter reads, and not for one that no step does', async () => {
      const { s, source, a } = await viewed();
      await s.load({ source, steps: [{ filter: 'size > 10' }, { select: ['id', 'name'] }], target: a.keys });
      expect(await a.rows()).toEqual(rowsOf([2]));
    });

    it('is asked for what any branch uses', async () => {
      const { s, source, a, b } = await viewed();
      await s.load({
        source,
        steps: [{ multicast: 'sizes' }, { select: 'name' }],
        target: a.keys,
        branches: { sizes: { steps: [{ drop: ['broken', 'name'] }], target: b.keys } },
      });
      expect([await a.rows(), await b.rows()]).toEqual([
        ['n1', 'n2'],
        ['1,10', '2,20'],
      ]);
    });
  });
});

describePostgres('many tables', () => {
  const TABLES = { orders: rowsOf(idsTo(3)), people: rowsOf([8, 9]) };
  const many = async (s: Site) => {
    for (const [name, rows] of Object.entries(TABLES))
      await s.other.query(`CREATE TABLE ${name} (id integer PRIMARY KEY, name text NOT NULL);
        INSERT INTO ${name} VALUES ${rows.map((row) => `(${row.replace(',', ", '")}')`)}`);
    return { source: { connection: s.other.url, tables: '*' }, target: { connection: s.postgres.url, schema: 'dw' } };
  };
  const LOADED = { failures: [], tables: [{ state: 'loaded' }, { state: 'loaded' }] };

  it.each(SHAPES)('each go through a flow with %s', async (shape, added) => {
    const s = await openSite();
    expect(await s.load({ ...(await many(s)), ...(shape !== 'no step' && added()) })).toMatchObject(LOADED);
    for (const [name, rows] of Object.entries(TABLES)) {
      const stored = await s.postgres.query(`SELECT id, name FROM dw.${name} ORDER BY ctid`);
      expect(stored.map((row) => Object.values(row).join())).toEqual(shape === 'sort' ? rows.toReversed() : rows);
      expect(await definitionOf(s.postgres, name)).toEqual(DEFINITION);
    }
  });

  it.each(['schema', 'folder'])('each keep their name in the %s of a branch', async (kind) => {
    const s = await openSite();
    const target = kind === 'schema' ? { connection: s.postgres.url, schema: 'archive' } : 'archive/';
    const branches = { copy: { target } };
    expect(await s.load({ ...(await many(s)), steps: [{ multicast: 'copy' }], branches })).toMatchObject(LOADED);
    for (const [name, rows] of Object.entries(TABLES)) {
      const copy = kind === 'schema' ? table(s.postgres, `archive.${name}`) : s.folder(`archive/${name}`);
      expect([await table(s.postgres, `dw.${name}`).rows(), await copy.rows()]).toEqual([rows, rows]);
    }
  });
});
