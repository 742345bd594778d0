import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { LOOPBACK, serviceError } from './account.ts';

/** One call of a service that speaks AWS's JSON protocol. What it throws is that call's error. */
export type Action = (request: Readonly<Record<string, string | undefined>>) => object;

/** Answers, on a free loopback port, the few calls that fauxqs does not have. */
export async function startFront(actions: Readonly<Record<string, Action>>) {
  const answer = async (request: IncomingMessage): Promise<object> => {
    const name = String(request.headers['x-amz-target']).replace(/^.*\./, '');
    if (!Object.hasOwn(actions, name)) throw serviceError('UnknownOperationException', `${name} is not emulated.`);
    return actions[name](Object(await json(request)));
  };
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request).then(
      (result) => [200, result] as const,
      ({ name, message }: Error) => [400, { __type: name, message }] as const,
    );
    response.writeHead(status, { 'content-type': 'application/x-amz-json-1.0' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    async close(): Promise<void> {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

/** Secrets Manager, with these secrets in it. */
export function secretActions(secrets: ReadonlyMap<string, string>): Record<string, Action> {
  return {
    GetSecretValue: ({ SecretId = '' }) => {
      if (secrets.has(SecretId)) return { Name: SecretId, SecretString: secrets.get(SecretId) };
      throw serviceError('ResourceNotFoundException', "Secrets Manager can't find the specified secret.");
    },
  };
}
