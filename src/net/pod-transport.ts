/** An IP literal, without brackets, and a port. No name is ever resolved. */
export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

/**
 * - `exchange`: the app itself must accept the connection, since its reply is judged.
 * - `send`: the app need only listen, so NAT may send the connection to a proxy.
 * - `knock`: as `send`, but the connection is closed with FIN as soon as it is made.
 */
export type Purpose = 'exchange' | 'send' | 'knock';

export interface StreamRequest {
  readonly endpoint: Endpoint;
  /** The app's own time. It does not run while the app may be waiting for nsprobe. */
  readonly timeoutMs: number;
  readonly purpose: Purpose;
  /** An exchange otherwise hears of its connect only with the reply, which saves waking the agent. */
  readonly hearsConnectAtOnce?: boolean;
}

/** None of these is called before `open` has returned, after `close`, or after `onEnd` or `onError`. */
export interface StreamListener {
  onConnected(): void;
  /** The chunk is the listener's to keep. */
  onData(chunk: Buffer): void;
  /** The app has closed or reset the connection. */
  onEnd(): void;
  /** The app has had its time, and all that it sent within that has been handed over. */
  onTimeout(): void;
  /** A ConnectError if the pod is at fault, and an AgentError if the agent is. */
  onError(error: Error): void;
}

/** The connections that a listener has not accepted yet, at the moment of a timeout. */
export interface AcceptQueue {
  readonly waiting: number;
  readonly backlog: number;
  /** The connection that timed out had been made. */
  readonly wasConnected: boolean;
}

/** One TCP connection to an app. Bytes that are written before it is made leave as soon as it is. */
export interface PodStream {
  /** How much of its timeout the app had used when it was last heard from. */
  readonly appMs: number;
  /** How long nsprobe may have kept the app waiting. */
  readonly heldUpMs: number;
  /** Set by a timeout, if the transport can tell. */
  readonly acceptQueue?: AcceptQueue | undefined;
  write(bytes: Uint8Array): void;
  /** Sends FIN after the bytes, and goes on reading. */
  finish(): void;
  close(): void;
}

/** The only way that probe code reaches a pod. Every stream comes to an end, a timeout or an error by itself. */
export interface PodTransport {
  open(request: StreamRequest, listener: StreamListener): PodStream;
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
