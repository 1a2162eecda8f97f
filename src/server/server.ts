// The HTTP server of both the agent and the webhook. Any pod may be able to reach it, so what a client can cost is
// bounded. node:http cannot do that: it parses every pipelined request that has arrived before a handler can refuse one.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import type { Clock } from '../util/clock.js';
import { BodyGarbage } from './body-garbage.js';
import { Connection, type ServerParts } from './connection.js';
import { FairPool } from './fair-pool.js';
import { FairTurns } from './fair-turns.js';
import { LARGE_ANSWER_SHARE, type ServerLimits, SMALL_BODY_SHARE } from './limits.js';
import type { Route } from './route.js';

export interface ListenAddress {
  readonly host: string | undefined;
  readonly port: number;
}

export interface ServeOptions {
  readonly address: ListenAddress;
  /** The descriptors of sockets that listen at that address already. */
  readonly inherited?: readonly number[] | undefined;
  /** By path. */
  readonly routes: ReadonlyMap<string, Route>;
  readonly limits: ServerLimits;
  readonly clock: Clock;
  /** For HTTPS. It is asked for each connection. */
  readonly secureContext?: () => SecureContext;
  /** Hears of a route that threw, and of a failed accept. Neither ends the server. */
  readonly onError: (error: unknown) => void;
}

export interface Server {
  address(): AddressInfo;
  /** Resolves once the requests that have begun are answered. */
  close(): Promise<void>;
}

/** Resolves once it listens. */
export async function serve(options: ServeOptions): Promise<Server> {
  const parts = partsFor(options);
  const open = new Set<Connection>();
  // With this high-water mark, Node.js reads one piece from a socket and leaves the rest in the kernel.
  const socketOptions = { highWaterMark: 1, pauseOnConnect: true, allowHalfOpen: true, noDelay: true };
  const accept = (socket: Socket): void => {
    const source = socket.remoteAddress;
    // The client has gone already.
    if (source === undefined) return void socket.destroy();
    const connection: Connection = new Connection(socket, source, parts, () => open.delete(connection));
    open.add(connection);
  };
  // Each inherited socket is the queue of a few addresses. A short one is soon through, even if one of them floods.
  const backlog = options.limits.connections.perSource;
  const listeners = options.inherited?.map((fd) => createServer(socketOptions, accept).listen({ fd }, backlog)) ?? [
    createServer(socketOptions, accept).listen(options.address),
  ];
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  for (const listener of listeners) listener.on('error', options.onError);
  return {
    address: () => listeners[0]?.address() as AddressInfo,
    close: async () => {
      const closed = listeners.map((listener) => new Promise((resolve) => listener.close(resolve)));
      for (const connection of open) connection.finish();
      await Promise.all(closed);
    },
  };
}

function partsFor({ routes, limits, clock, secureContext, onError }: ServeOptions): ServerParts {
  const largestBody = Math.max(...[...routes.values()].map(({ maxBodyBytes = 0 }) => maxBodyBytes));
  const pools = {
    connections: new FairPool(limits.connections),
    smallBodies: new FairPool(SMALL_BODY_SHARE),
    // Whatever one address holds, the largest body of another still fits.
    largeBodies: new FairPool({ perSource: largestBody, total: 2 * largestBody }),
    largeAnswers: new FairPool(LARGE_ANSWER_SHARE),
  };
  const turns = new FairTurns(limits.cpuMs, clock);
  const garbage = new BodyGarbage();
  return { routes, limits, clock, turns, pools, garbage, secureContext: () => secureContext?.(), onError };
}
