import { once } from 'node:events';
import { Agent, createServer, type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface Call {
  readonly method: string;
  /** The path and the query, as they were sent. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface Answer {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: Buffer | string;
  /** The connection is dropped after this many bytes of the body. */
  readonly cutAt?: number;
}

export interface Server {
  readonly url: string;
  stop(): Promise<void>;
}

/** An HTTP server on a free port of 127.0.0.1. Where `answer` fails, the connection is dropped. */
export async function serve(answer: (call: Call) => Answer | Promise<Answer>): Promise<Server> {
  const server = createServer(async (incoming, response) => {
    try {
      const { method = '', url = '' } = incoming;
      const call = { method, url, headers: incoming.headers, body: await buffer(incoming) };
      const { status, headers, body = '', cutAt } = await answer(call);
      response.writeHead(status, headers);
      if (cutAt === undefined) response.end(body);
      else response.write(body.slice(0, cutAt), () => response.socket?.end());
    } catch {
      response.destroy();
    }
  });
  // Node would close an idle connection just as a client takes it up again.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: async () => {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

const agent = new Agent({ keepAlive: true });

/** Passes a call on to another server, and gives its whole answer. */
export async function forward(upstream: string, { method, url, headers, body }: Call): Promise<Answer> {
  const { expect, ...kept } = headers;
  const sent = request(upstream, { method, path: url, headers: kept, agent }).end(body);
  const [response] = await once(sent, 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}
