import { setTimeout } from 'node:timers/promises';

import { ConfigError, TransientError } from '../errors.ts';
import { awsError, clientOf, onAws } from '../sdk/clients.ts';
import { DescribeExecutionCommand, ListStateMachinesCommand, SFNClient, StartExecutionCommand } from '../sdk/sdk.ts';

const FIRST_WAIT_MS = 200;
const LONGEST_WAIT_MS = 5000;
/** How many calls in a row may fail for a reason that can pass. */
const MOST_MISSES = 10;

type Described = Partial<Record<'status' | 'output' | 'error' | 'cause', string>>;

/** The ARN of a state machine that is given by its ARN, or by its name in the environment's region. */
export async function findStateMachine(wanted: string): Promise<string> {
  if (/^arn:[\w-]+:states:[\w-]+:\d+:stateMachine:./.test(wanted)) return wanted;
  if (!/^[^\s:/]{1,80}$/.test(wanted)) throw new ConfigError('Give the ARN of a state machine, or its name.');
  let nextToken: string | undefined;
  do {
    const command = new ListStateMachinesCommand({ nextToken, maxResults: 1000 });
    const page = await onAws('list the state machines', () => clientOf(SFNClient).send(command));
    const arn = page.stateMachines?.find(({ name }) => name === wanted)?.stateMachineArn;
    if (arn !== undefined) return arn;
    ({ nextToken } = page);
  } while (nextToken);
  throw new ConfigError(`This account and region have no state machine named ${wanted}.`);
}

/** Returns the execution's ARN. A name starts one execution, however often the call is repeated. */
export async function startExecution(stateMachineArn: string, name: string, input: object): Promise<string> {
  const command = new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(input) });
  try {
    return String((await clientFor(stateMachineArn).send(command)).executionArn);
  } catch (error) {
    if (!(error instanceof Error && error.name === 'ExecutionAlreadyExists'))
      throw awsError('start an execution', error);
    return [...stateMachineArn.split(':', 7).with(5, 'execution'), name].join(':');
  }
}

/** Waits for an execution's end. */
export async function follow(executionArn: string): Promise<Described> {
  const command = new DescribeExecutionCommand({ executionArn });
  for (let wait = FIRST_WAIT_MS, misses = 0; ; wait = Math.min(1.5 * wait, LONGEST_WAIT_MS)) {
    await setTimeout(wait);
    try {
      const described = await clientFor(executionArn).send(command);
      if (described.status !== 'RUNNING') return described;
      misses = 0;
    } catch (error) {
      const cause = awsError(`follow ${executionArn}, which goes on`, error);
      // A new execution may not be known at once.
      const passing =
        cause instanceof TransientError || (error instanceof Error && error.name === 'ExecutionDoesNotExist');
      if (!passing || ++misses > MOST_MISSES) throw cause;
    }
  }
}

function clientFor(arn: string): SFNClient {
  return clientOf(SFNClient, arn.split(':')[3]);
}
