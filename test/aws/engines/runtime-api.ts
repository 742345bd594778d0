import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { afterFile } from '../../support/cleanup.ts';
import { serve } from '../../support/loopback.ts';

const NEXT = '/2018-06-01/runtime/invocation/next';

/** One instance of a function: AWS's runtime interface client in a process, and the Runtime API that it polls. */
export async function startInstance(ric: string, root: string, name: string, env: NodeJS.ProcessEnv) {
  const bus = new EventEmitter();
  const orders = on(bus, 'order');
  const api = await serve(async ({ url, body }) => {
    if (url !== NEXT) {
      bus.emit('answer', url.endsWith('/response'), String(body));
      return { status: 202 };
    }
    const [id, event] = (await orders.next()).value;
    const headers = {
      // The client crashes on an event that has none.
      'Content-Type': 'application/json',
      'Lambda-Runtime-Aws-Request-Id': id,
      'Lambda-Runtime-Deadline-Ms': Date.now() + 900_000,
      'Lambda-Runtime-Invoked-Function-Arn': `arn:aws:lambda:us-east-1:000000000000:function:${name}`,
    };
    return { status: 200, headers, body: JSON.stringify(event) };
  });
  afterFile(api.stop);
  const client = resolve(ric, 'node_modules/aws-lambda-ric/index.mjs');
  const child = spawn(process.execPath, [client, `index.${name}`], {
    cwd: root,
    env: {
      ...env,
      LAMBDA_TASK_ROOT: root,
      _HANDLER: `index.${name}`,
      AWS_LAMBDA_RUNTIME_API: new URL(api.url).host,
      AWS_LAMBDA_FUNCTION_NAME: name,
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '3008',
      AWS_LAMBDA_LOG_GROUP_NAME: 'group',
      AWS_LAMBDA_LOG_STREAM_NAME: 'stream',
    },
  });
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', (line) => lines.push(line));
  const exited = once(child, 'close').then((how) => [
    false,
    JSON.stringify({ errorType: 'Runtime.ExitError', how, lines }),
  ]);
  afterFile(() => child.kill('SIGKILL') && exited);
  const requests: string[] = [];
  let last: Promise<unknown> = Promise.resolve();
  const call = async (event: unknown) => {
    requests.push(randomUUID());
    bus.emit('order', requests.at(-1), event);
    const [succeeded, body] = await Promise.race([once(bus, 'answer'), exited]);
    if (succeeded) return JSON.parse(body);
    throw Object.assign(new Error(body), { name: JSON.parse(body).errorType });
  };
  return {
    /** All that it has logged. */
    lines,
    /** The id of each invocation. */
    requests,
    /** One at a time, as on Lambda. It rejects as a Task fails. */
    invoke(event: unknown) {
      const answer = last.then(() => call(event));
      last = answer.catch(() => {});
      return answer;
    },
  };
}
