import type { Socket } from 'node:net';

/** An IP literal, without brackets, and a port. No name is ever resolved. */
export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

export interface Dialed {
  /** It is already reading and has an `error` listener: use it before the next turn of the event loop. */
  readonly socket: Socket;
  /** How long the app took to accept it. The rest of the wait for a dial is the agent's own. */
  readonly connectMs: number;
}

/**
 * The only way that probe code reaches a pod. Both calls always settle, and enforce `timeoutMs` themselves.
 * They reject with a ConnectError when the pod is at fault, and with an AgentError when the agent is.
 */
export interface PodTransport {
  /** A probe that `onlySends` asks no more than that the app listens, so NAT may send its connection to a proxy. */
  dial(endpoint: Endpoint, timeoutMs: number, onlySends?: boolean): Promise<Dialed>;
  /** Connects and closes with FIN, which is cheaper than handing a socket over. It too asks only that the app listens. */
  knock(endpoint: Endpoint, timeoutMs: number): Promise<void>;
}

/**
 * The pod did not accept the connection. `code` is an errno name such as ECONNREFUSED or ETIMEDOUT, or else:
 * - NOT_LOCAL: the pod's namespace does not hold the address, so no connection was tried.
 * - NO_LISTENER: something accepted, but nothing listens at the address and port, so NAT sent the connection elsewhere.
 * - DIVERTED: NAT sent the connection elsewhere, so the reply would not be the app's.
 */
export class ConnectError extends Error {
  constructor(readonly code: string) {
    super(code);
  }
}

export function formatEndpoint({ address, port }: Endpoint): string {
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}
