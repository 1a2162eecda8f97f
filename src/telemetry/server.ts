import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Server as NetServer, Socket } from 'node:net';
import { paced } from '../util/paced.js';

const TIMEOUT_MS = 5000;
const MAX_CONNECTIONS = 64;
/** Keeps a flood of scrapes to about a tenth of the agent's time. */
const REST_FACTOR = 10;

type Answer = [status: number, body: string | Buffer, contentType?: string];

export interface ListenAddress {
  readonly host: string | undefined;
  readonly port: number;
}

export interface Served {
  readonly ready: boolean;
  readonly metrics: { readonly contentType: string; render(): Promise<string> };
}

/** Serves /metrics, /healthz and /readyz. Any pod may be able to reach it, so all that a client can cost is bounded. */
export async function serve(address: ListenAddress, agent: Served): Promise<Server> {
  const page = paced(async () => Buffer.from(await agent.metrics.render()), REST_FACTOR);
  const limits = { requestTimeout: TIMEOUT_MS, headersTimeout: TIMEOUT_MS, connectionsCheckingInterval: TIMEOUT_MS };
  const routes = new Map<string, () => Answer | Promise<Answer>>([
    // An answer shows that the event loop turns. Restarting the agent would not fix an API server.
    ['/healthz', () => [200, 'ok\n']],
    [
      '/readyz',
      () =>
        agent.ready ? [200, 'ok\n'] : [503, "the node's pods are not listed yet, or the launcher has not answered\n"],
    ],
    ['/metrics', async () => [200, await page(), agent.metrics.contentType]],
  ]);
  const answer = async ({ url = '', method }: IncomingMessage): Promise<Answer> => {
    const route = routes.get(url.replace(/\?.*/, ''));
    if (!route) return [404, 'not found\n'];
    return method === 'GET' || method === 'HEAD' ? route() : [405, 'use GET\n'];
  };
  const server = createServer(limits, (request, response) => {
    void answer(request)
      .catch((): Answer => [500, 'cannot collect the metrics\n'])
      .then(([status, body, type = 'text/plain']) =>
        response
          .writeHead(status, { 'Content-Type': type, 'Content-Length': body.length, Allow: 'GET, HEAD' })
          .end(body),
      );
  });
  server.timeout = 2 * TIMEOUT_MS;
  evictOldest(server);
  await once(server.listen(address), 'listening');
  // A failed accept, for want of descriptors, must not end the agent.
  return server.on('error', () => undefined);
}

/** Refusing the newest connection instead would let idle ones lock kubelet out of /healthz. */
export function evictOldest(server: NetServer, maxConnections = MAX_CONNECTIONS): void {
  const open = new Set<Socket>();
  server.on('connection', (socket) => {
    open.add(socket.once('close', () => open.delete(socket)));
    for (const oldest of open) {
      if (open.size <= maxConnections) break;
      open.delete(oldest.destroy());
    }
  });
}
