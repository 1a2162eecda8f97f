import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

const TIMEOUT_MS = 5000;
const MAX_CONNECTIONS = 64;
/** A page is served again for twenty times as long as it took to make, so scrapes take a twentieth of the agent. */
const REUSE_FACTOR = 20;
const MAX_REUSE_MS = 1000;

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
  const page = reusing(async () => Buffer.from(await agent.metrics.render()));
  const limits = { requestTimeout: TIMEOUT_MS, headersTimeout: TIMEOUT_MS, connectionsCheckingInterval: TIMEOUT_MS };
  const server = createServer(limits, (request, response) => {
    const path = request.url?.split('?')[0];
    if (path !== '/metrics' && path !== '/healthz' && path !== '/readyz') return send(response, 404, 'not found\n');
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      return send(response.setHeader('Allow', 'GET, HEAD'), 405, 'use GET\n');
    }
    // An answer shows that the event loop turns. Restarting the agent would not mend an API server.
    if (path === '/healthz') return send(response, 200, 'ok\n');
    if (path === '/readyz') {
      return agent.ready ? send(response, 200, 'ok\n') : send(response, 503, "the node's pods are not listed yet\n");
    }
    page().then(
      (body) => send(response, 200, body, agent.metrics.contentType),
      () => send(response, 500, 'cannot collect the metrics\n'),
    );
  });
  server.timeout = 2 * TIMEOUT_MS;
  evictOldest(server);
  await once(server.listen(address), 'listening');
  // A failed accept, for want of descriptors, must not end the agent.
  return server.on('error', () => undefined);
}

/** Refusing the newest connection instead would let idle ones lock kubelet out of /healthz. */
function evictOldest(server: Server): void {
  const open = new Set<Socket>();
  server.on('connection', (socket) => {
    open.add(socket.once('close', () => open.delete(socket)));
    for (const oldest of open) {
      if (open.size <= MAX_CONNECTIONS) break;
      open.delete(oldest.destroy());
    }
  });
}

function reusing<T>(make: () => Promise<T>): () => Promise<T> {
  let latest: Promise<T> | undefined;
  let freshUntil = 0;
  return () => {
    const began = performance.now();
    if (latest && began < freshUntil) return latest;
    freshUntil = Infinity;
    return (latest = make().finally(() => {
      freshUntil = began + Math.min((performance.now() - began) * REUSE_FACTOR, MAX_REUSE_MS);
    }));
  };
}

function send(response: ServerResponse, status: number, body: string | Buffer, type = 'text/plain'): void {
  response.writeHead(status, { 'Content-Type': type, 'Content-Length': body.length }).end(body);
}
