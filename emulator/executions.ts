import { randomUUID } from 'node:crypto';
import { arnOf, serviceError } from './account.ts';
import type { Action } from './front.ts';
import { type Ending, type Machine, MOST_PAYLOAD_BYTES } from './machine.ts';

export interface Started {
  readonly name: string;
  readonly input: string;
  readonly startDate: number;
  readonly ended: Promise<Ending>;
  ending?: Ending;
}

/** The executions of the one state machine, and the calls of Step Functions that start and describe them. */
export function executionsOf(machineName: string, run: Machine) {
  const stateMachineArn = arnOf('states', `stateMachine:${machineName}`);
  const executionArnOf = (name: string): string => arnOf('states', `execution:${machineName}:${name}`);
  const byArn = new Map<string, Started>();
  const stopped = new AbortController();

  function start(input: string, name: string = randomUUID()): Started {
    if (Buffer.byteLength(input) > MOST_PAYLOAD_BYTES || !/^[\w-]{1,80}$/.test(name))
      throw serviceError('ValidationException', 'The name or the input is not valid.');
    const earlier = byArn.get(executionArnOf(name));
    if (earlier && !earlier.ending && earlier.input === input) return earlier;
    if (earlier) throw serviceError('ExecutionAlreadyExists', `Execution Already Exists: '${executionArnOf(name)}'`);
    const ended = run(name, JSON.parse(input), stopped.signal);
    const started: Started = { name, input, startDate: Date.now() / 1000, ended };
    void ended.then((ending) => Object.assign(started, { ending }));
    byArn.set(executionArnOf(name), started);
    return started;
  }

  const actions: Record<string, Action> = {
    ListStateMachines: () => ({ stateMachines: [{ stateMachineArn, name: machineName, type: 'STANDARD' }] }),
    StartExecution: ({ stateMachineArn: asked, input = '{}', name }) => {
      if (asked !== stateMachineArn)
        throw serviceError('StateMachineDoesNotExist', `State Machine Does Not Exist: '${asked}'`);
      const started = start(input, name);
      return { executionArn: executionArnOf(started.name), startDate: started.startDate };
    },
    DescribeExecution: ({ executionArn = '' }) => {
      const found = byArn.get(executionArn);
      if (!found) throw serviceError('ExecutionDoesNotExist', `Execution Does Not Exist: '${executionArn}'`);
      const { name, input, startDate, ending } = found;
      const output = ending?.status === 'SUCCEEDED' ? JSON.stringify(ending.output) : undefined;
      return { executionArn, stateMachineArn, name, input, startDate, status: 'RUNNING', ...ending, output };
    },
  };

  return {
    stateMachineArn,
    actions,
    start,
    /** In the order in which they started. */
    all: (): Started[] => [...byArn.values()],
    abort: (): void => stopped.abort(serviceError('Aborted', 'the emulator was stopped')),
  };
}
