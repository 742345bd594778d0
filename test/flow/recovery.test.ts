import { describe, expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { behindProxy, failingAtCommit, strikingAt } from './interrupt.ts';
import { idsTo, openSite, type Place, rowsOf, type Site, sorted, table, toBoth } from './site.ts';

const ROWS = 200;
const ALL = rowsOf(idsTo(ROWS));

const PAIRS = [
  ['table', 'table'],
  ['table', 'folder'],
  ['folder', 'folder'],
  ['table', 'file'],
  ['file', 'file'],
] as const;
const SHAPES = ['multicast', 'round-robin', 'least-busy'] as const;
const SOURCES = ['file', 'table'] as const;
const FAULTS = ['kill', 'failure'] as const;

type Kind = 'table' | 'folder' | 'file';
type Fault = (typeof FAULTS)[number];

const placeOf = (s: Site, kind: Kind, name: string) =>
  kind === 'table' ? table(s.postgres, name) : kind === 'folder' ? s.folder(name) : s.file(`${name}.csv`);

/** The second target, and a run that the fault ends as that target is about to commit. */
async function struck(s: Site, first: Place, kind: Kind, fault: Fault) {
  if (kind !== 'table') {
    const env = strikingAt(kind === 'folder' ? /\/b\/_millrace\/manifest\/\d+\.json$/ : /\/b\.csv$/, fault);
    return { second: placeOf(s, kind, 'b'), interrupt: (pipeline: object) => s.start(pipeline, env).result };
  }
  if (fault === 'failure') {
    const mend = await failingAtCommit(s.other, 'b');
    return { second: table(s.other, 'b'), interrupt: (pipeline: object) => s.start(pipeline).result.finally(mend) };
  }
  const proxy = await behindProxy(s.other);
  const interrupt = (pipeline: object) => {
    const { child, result } = s.start(pipeline);
    proxy.kill(child, first.hasCommitted);
    return result;
  };
  return { second: table(proxy, 'b'), interrupt };
}

/** Kills and failures take turns, unless MILLRACE_FLOW_RUNS asks for the long form. */
const CASES = PAIRS.flatMap((pair) =>
  SOURCES.flatMap((from) => SHAPES.map((shape) => ({ pair, from, shape }))),
).flatMap((each, index) =>
  (process.env.MILLRACE_FLOW_RUNS ? FAULTS : [FAULTS[(index + Math.floor(index / 6)) % 2]]).map((fault) => ({
    ...each,
    fault,
  })),
);

describePostgres('a rerun gives each target only what it lacks', () => {
  describe('after a fault between the commits of two places', () => {
    for (const { pair, from, shape, fault } of CASES)
      it(`${fault}: a ${from} by ${shape} to a ${pair.join(' and a ')}`, async () => {
        const s = await openSite();
        const first = placeOf(s, pair[0], 'a');
        const { second, interrupt } = await struck(s, first, pair[1], fault);
        const pipeline = {
          source: await s.source(from, ROWS),
          buffer: { maxRows: 7 },
          ...(shape === 'multicast'
            ? toBoth(first, second)
            : { target: { distribute: [first.keys, second.keys], policy: shape } }),
        };
        expect(await interrupt(pipeline)).toMatchObject(fault === 'kill' ? { signal: 'SIGKILL' } : { status: 1 });
        expect([await first.hasCommitted(), await second.rows()]).toEqual([true, []]);
        const kept = await first.rows();

        const { status, stderr } = await s.start(pipeline).result;
        expect(status, stderr).toBe(0);
        const rows = [await first.rows(), await second.rows()];
        if (shape === 'multicast') expect(rows).toEqual([ALL, ALL]);
        else expect(sorted(rows.flat())).toEqual(ALL);
        expect(rows[0]).toEqual(expect.arrayContaining(kept));
      });
  });

  it.each(SOURCES)('after a table has failed behind a file, from a %s', async (from) => {
    const s = await openSite();
    const [file, later] = [s.file('a.csv'), table(s.postgres, 'b')];
    const mend = await failingAtCommit(s.postgres, 'b');
    const pipeline = { source: await s.source(from, ROWS), ...toBoth(file, later) };
    expect(await s.fails(pipeline)).toBe(true);
    await mend();
    expect(await s.fails(pipeline)).toBe(false);
    expect([await file.rows(), await later.rows()]).toEqual([ALL, ALL]);
  });

  it('and the run after that is a fresh read of a table with no cursor', async () => {
    const s = await openSite();
    const [first, second] = [table(s.postgres, 'a'), table(s.other, 'b')];
    const mend = await failingAtCommit(s.other, 'b');
    const pipeline = { source: await s.source('table', 2), ...toBoth(first, second) };
    expect(await s.fails(pipeline)).toBe(true);
    await mend();
    await s.load(pipeline);
    await s.other.query("UPDATE origin SET id = id + 2, name = 'n' || id + 2");
    await s.load(pipeline);
    expect([await first.rows(), await second.rows()]).toEqual([rowsOf(idsTo(4)), rowsOf(idsTo(4))]);
  });

  it('but a file that a run has finished is still not written over', async () => {
    const s = await openSite();
    const [first, file] = [table(s.postgres, 'a'), s.file('b.csv')];
    const pipeline = { source: await s.source('table', 2), ...toBoth(first, file) };
    await s.load(pipeline);
    await expect(s.load(pipeline)).rejects.toThrow(/b\.csv.*exists/);
    expect([await first.rows(), await file.rows()]).toEqual([rowsOf([1, 2]), rowsOf([1, 2])]);
  });
});
