import type { Socket } from 'node:net';

/** An IP literal, without brackets, and a port. No name is ever resolved. */
export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

/**
 * The only way that probe code reaches a pod. Both calls always settle, and enforce `timeoutMs` themselves.
 * They reject with a ConnectError when the pod is at fault, and with an AgentError when the agent is.
 */
export interface PodTransport {
  /** The socket is already reading and has an `error` listener: use it before the next turn of the event loop. */
  dial(endpoint: Endpoint, timeoutMs: number): Promise<Socket>;
  /** Connects and closes with FIN, which is cheaper than handing a socket over. */
  knock(endpoint: Endpoint, timeoutMs: number): Promise<void>;
}

/** The pod did not accept the connection. `code` is an errno name such as ECONNREFUSED or ETIMEDOUT. */
export class ConnectError extends Error {
  constructor(readonly code: string) {
    super(code);
  }
}

/** The values of the `cause` label of nsprobe_agent_errors_total. */
export const AGENT_ERROR_CAUSES = [
  'helper_spawn',
  'helper_exited',
  'helper_unresponsive',
  'resources',
  'event_loop_stall',
  'namespace',
  'watch',
  'event',
  'cri',
  'internal',
] as const;
export type AgentErrorCause = (typeof AGENT_ERROR_CAUSES)[number];

/** The agent's own trouble, which says nothing about the pod. */
export class AgentError extends Error {
  constructor(
    override readonly cause: AgentErrorCause,
    message: string,
  ) {
    super(message);
  }
}

export function formatEndpoint({ address, port }: Endpoint): string {
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}
