import { beforeAll } from 'vitest';
import { buildStep } from '../../bench/faults/processes.ts';
import { FAULTS } from '../../bench/faults/run-trial.ts';
import type { Scenario } from '../../bench/faults/scenario.ts';
import { type Rig, Trial } from '../../bench/faults/trial.ts';
import { afterFile } from '../support/cleanup.ts';
import { tempFolder } from '../support/files.ts';
import { ownPostgres } from '../support/postgres.ts';

export const PLAIN = { mode: 'append', loadedBefore: false, declared: true, split: false, connections: 1 } as const;

/** Is filled in before the tests of the block that calls it. */
export function useRig({ postgres }: { postgres: boolean }): Rig {
  const rig = { step: '' };
  beforeAll(async () => {
    const server = postgres ? await ownPostgres({ deadlock_timeout: '100ms' }) : undefined;
    Object.assign(rig, { server, step: await buildStep(tempFolder()) });
  });
  return rig;
}

export function trialOf(rig: Rig, given: Partial<Scenario> & Pick<Scenario, 'target'>): Trial {
  const trial = new Trial(rig, { ...PLAIN, ...given }, 1);
  afterFile(() => trial.close());
  return trial;
}

export function faultNamed(words: string) {
  const fault = FAULTS.find(({ name }) => name.includes(words));
  if (!fault) throw new Error(`No fault is named ${words}.`);
  return fault;
}
