import { describe, it } from 'vitest';
import { FAULTS, runCase } from '../../bench/faults/run-trial.ts';
import type { TargetKind } from '../../bench/faults/scenario.ts';
import { describePostgres } from '../support/postgres.ts';
import { useRig } from './rig.ts';

const SEED = Number(process.env.MILLRACE_SEED || 9947);

/** The settings take turns, so that these few loads cover them all. The seed decides the rest. */
const SETTINGS = [
  { mode: 'append', split: true, rejects: 'file' },
  { mode: 'append', commitRows: 400, rejects: 'table' },
  { mode: 'replace', split: true },
  { mode: 'upsert', connections: 3 },
  { mode: 'append', split: false, connections: 1, commitRows: undefined },
] as const;

function everyFault(target: TargetKind) {
  const rig = useRig({ postgres: target === 'postgres' });
  const faults = FAULTS.filter(({ targets }) => targets.includes(target));
  it.for(faults.map((fault, index) => [fault.name, fault, index] as const))('%s', async ([, fault, index]) => {
    const free = target === 'folder' || fault.needs?.(target).split;
    await runCase(rig, { fault, target, seed: SEED + index, given: free ? {} : SETTINGS[index % SETTINGS.length] });
  });
}

// The faults are made with POSIX signals and Linux's mount or prlimit.
describe.runIf(process.platform === 'linux')('after a fault and a rerun, the target equals the source', () => {
  describePostgres('in PostgreSQL', () => everyFault('postgres'));
  describe('in DuckDB', () => everyFault('duckdb'));
  describe('in a folder', () => everyFault('folder'));
});
