import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { play, type Scenario, SOURCES, scenarios } from './scenario.ts';

/** Scenarios for each kind of source. MILLRACE_FLOW_RUNS=100 is the long form, and MILLRACE_SEED draws others. */
const RUNS = Number(process.env.MILLRACE_FLOW_RUNS || 2);
const TIMEOUT_MS = 120_000 + RUNS * 10_000;

const VALUES = [1, 2, 3, 4, 5].map((amount) => ({
  name: 'ann' as const,
  amount,
  qty: amount % 2 === 0 ? null : amount,
}));
const USUAL: Scenario = {
  source: 'several CSV files',
  added: 'sort',
  addedFrom: 'the first run',
  sourceDatabase: 'postgres',
  targetDatabase: 'postgres',
  target: 'new table',
  mode: 'append',
  commitRows: undefined,
  rejects: undefined,
  newColumns: 'fail',
  second: 'more rows',
  values: [VALUES, VALUES],
};

/** What a few draws would seldom meet. */
const EXAMPLES: Record<string, Partial<Scenario>> = {
  'an upsert by the key of the source': { source: 'a table', mode: 'upsert' },
  'a watermark from before the step': {
    source: 'a table with a cursor',
    target: 'folder',
    addedFrom: 'the second run',
  },
  'a file with a column that the table lacks': { second: 'new column' },
  'a file that lacks a column of an upsert': { target: 'table with defaults', mode: 'upsert' },
  'a row that the table refuses': { target: 'table with defaults', second: 'refused row' },
  'a bad file in a replace': { added: 'branch that counts', mode: 'replace', second: 'bad file' },
  'commits before a bad row, and a branch': { added: 'branch that counts', commitRows: 2, second: 'misfit' },
  'commits before a bad row, and a sort': { commitRows: 2, second: 'misfit' },
};

async function changesNothing(scenario: Scenario) {
  const plain = await play(scenario, { plain: true });
  // Two loads that both do nothing would be equal too.
  expect(plain[0].summary).toEqual(expect.objectContaining({ failed: [] }));
  expect(plain[0].stored.rows).toHaveLength(scenario.values[0].length);
  const isMended = plain.length > 2;
  const added = await play(scenario, { plain: false, mend: isMended });
  if (isMended && scenario.commitRows && scenario.added === 'sort') {
    // A flow that sorts commits once, so it keeps nothing of a bad file, and has more to load once that is mended.
    expect(added[0]).toEqual(plain[0]);
    expect([added[2].summary.failed, added[2].stored]).toEqual([plain[2].summary.failed, plain[2].stored]);
  } else expect(added).toEqual(plain);
}

describePostgres('a sort, or a branch that only counts, changes nothing but the order of rows', () => {
  it.each(Object.entries(EXAMPLES))('with %s', (_, example) => changesNothing({ ...USUAL, ...example }));

  for (const [index, source] of SOURCES.entries())
    it(`from ${source}`, { timeout: TIMEOUT_MS }, async () => {
      // With one seed, every source would draw the same settings.
      const seed = (fc.readConfigureGlobal().seed ?? 0) + 1000 * index;
      // A scenario is small as it is drawn, and shrinking it would take hundreds of loads.
      await fc.assert(fc.asyncProperty(scenarios(source), changesNothing), { seed, numRuns: RUNS, endOnFailure: true });
    });
});
