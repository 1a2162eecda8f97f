// The HTTP server of both the agent and the webhook. Any pod may be able to reach it, so what a client can cost is bounded.
import { once } from 'node:events';
import type { IncomingMessage, RequestListener, Server, ServerOptions } from 'node:http';
import type { Socket } from 'node:net';

export interface ListenAddress {
  readonly host: string | undefined;
  readonly port: number;
}

export type Answer = [status: number, body: string | Buffer, contentType?: string];

export interface Route {
  /** A route for GET answers HEAD too. */
  readonly method: 'GET' | 'POST';
  answer(request: IncomingMessage): Answer | Promise<Answer>;
}

export interface ServerLimits {
  /** For a whole request to arrive. */
  readonly requestMs: number;
  /** For which a connection may stay open and silent. */
  readonly idleMs: number;
  readonly connections: number;
}

export interface ServeOptions<S extends Server> {
  readonly address: ListenAddress;
  /** By path. */
  readonly routes: ReadonlyMap<string, Route>;
  readonly limits: ServerLimits;
  /** `createServer` of node:http, or one that adds TLS. */
  readonly createServer: (options: ServerOptions, listener: RequestListener) => S;
  /** Hears of a route that threw, and of a failed accept. Neither ends the server. */
  readonly onError: (error: unknown) => void;
}

/** Resolves once it listens. */
export async function serve<S extends Server>(options: ServeOptions<S>): Promise<S> {
  const { address, routes, limits, createServer, onError } = options;
  const timeouts = {
    headersTimeout: limits.requestMs,
    requestTimeout: limits.requestMs,
    connectionsCheckingInterval: limits.requestMs / 5,
    keepAliveTimeout: limits.idleMs,
  };
  const server = createServer(timeouts, (request, response) => {
    const route = routes.get(request.url?.replace(/\?.*/, '') ?? '');
    void answer(route, request, onError).then(([status, body, type = 'text/plain']) => {
      if (status !== 200) response.setHeader('Connection', 'close');
      if (status === 405) response.setHeader('Allow', route?.method === 'POST' ? 'POST' : 'GET, HEAD');
      response.writeHead(status, { 'Content-Type': type, 'Content-Length': Buffer.byteLength(body) }).end(body);
    });
  });
  server.timeout = limits.idleMs;
  evictOldest(server, limits.connections);
  await once(server.listen(address), 'listening');
  return server.on('error', onError);
}

async function answer(
  route: Route | undefined,
  request: IncomingMessage,
  onError: (error: unknown) => void,
): Promise<Answer> {
  if (!route) return [404, 'not found\n'];
  if (route.method !== (request.method === 'HEAD' ? 'GET' : request.method)) return [405, `use ${route.method}\n`];
  try {
    return await route.answer(request);
  } catch (error) {
    onError(error);
    return [500, 'internal error: see the log\n'];
  }
}

/** Refusing the newest connection instead would let idle ones lock kubelet out of /healthz. */
function evictOldest(server: Server, maxConnections: number): void {
  const open = new Set<Socket>();
  server.on('connection', (socket) => {
    open.add(socket.once('close', () => open.delete(socket)));
    for (const oldest of open) {
      if (open.size <= maxConnections) break;
      open.delete(oldest.destroy());
    }
  });
}
