import { closedEarly, Failure } from '../net/failure.js';
import { ConnectError, type Endpoint } from '../net/pod-transport.js';
import { AgentError } from '../util/agent-error.js';
import { Deadline } from './deadline.js';
import { PodConnection } from './pod-connection.js';
import type { AttemptContext, Prober, Target } from './types.js';

/** How ::1 answers when nothing listens there, or when the pod has no IPv6. */
const NO_FALLBACK = new Set(['ECONNREFUSED', 'EADDRNOTAVAIL', 'EAFNOSUPPORT', 'ENETUNREACH', 'EHOSTUNREACH']);
/** A server that is kept waiting for longer may hang up on any client. */
const SERVER_PATIENCE_MS = 1000;
/** What opening and closing a connection costs the agent and its helper, where it cannot be measured. */
const CONNECT_CPU_MS = 0.3;
const LINGER_MS = 100;

/** Connects, and tells how long the app took to accept. */
type Open<T> = (endpoint: Endpoint, timeoutMs: number) => Promise<T & { connectMs: number }>;

/** One attempt at one address: its deadline, and its connections, of which one is open at a time. */
export class Attempt {
  /** Where the first connection went; redirects do not move it. */
  endpoint: Endpoint;
  /** Completes "timed out waiting for". */
  waitingFor = 'a reply';
  readonly #target: Target;
  readonly #context: AttemptContext;
  readonly #deadline: Deadline;
  #connection: PodConnection | undefined;
  #hasConnected = false;

  constructor(target: Target, context: AttemptContext) {
    this.endpoint = { address: target.address, port: target.port };
    this.#target = target;
    this.#context = context;
    this.#deadline = new Deadline(context.timeoutMs, context.clock, context.stalledMs);
  }

  get onReply(): AttemptContext['onReply'] {
    return this.#context.onReply;
  }

  /** Whether the agent's own delay may be what made the server give up. */
  mayHaveCaused({ kind }: Failure): boolean {
    return kind === 'hung-up' && this.#deadline.heldUpMs > SERVER_PATIENCE_MS;
  }

  /** Closes the connection before it. A read on the new one fails at the deadline. */
  async connect(port = this.#target.port, onlySends = false): Promise<PodConnection> {
    const { transport, signal } = this.#context;
    this.disconnect();
    const { socket } = await this.#open(port, (endpoint, timeoutMs) => transport.dial(endpoint, timeoutMs, onlySends));
    const connection = new PodConnection(socket, this.#deadline, this.#context);
    this.#connection = connection;
    signal.throwIfAborted();
    signal.addEventListener('abort', this.#onAbort);
    this.waitingFor = 'a reply';
    this.#deadline.onExpiry(() =>
      connection.interrupt(new Failure(`timed out waiting for ${this.waitingFor}`, 'timeout')),
    );
    return connection;
  }

  async knock(): Promise<void> {
    await this.#open(this.#target.port, async (endpoint, timeoutMs) => {
      await this.#context.transport.knock(endpoint, timeoutMs);
      return { connectMs: 0 };
    });
  }

  /** Gives the server a moment to finish closing. */
  async linger(closed: Promise<unknown>): Promise<void> {
    const lingerMs = Math.min(LINGER_MS, this.#deadline.remainingMs);
    if (lingerMs <= 0) return;
    await new Promise<void>((resolve) => {
      const timer = this.#context.clock.after(lingerMs, resolve);
      void closed.then(() => {
        timer.cancel();
        resolve();
      });
    });
  }

  disconnect(): void {
    this.#deadline.cancel();
    if (!this.#connection) return;
    this.#connection.close();
    this.#context.signal.removeEventListener('abort', this.#onAbort);
  }

  readonly #onAbort = (): void => this.#connection?.interrupt(this.#context.signal.reason);

  async #open<T>(port: number, open: Open<T>): Promise<T> {
    const { address, fallbackAddress } = this.#target;
    try {
      return await this.#openAt({ address, port }, open);
    } catch (error) {
      if (fallbackAddress === undefined || codeOf(error) !== 'ECONNREFUSED') throw this.#explain(error);
      try {
        return await this.#openAt({ address: fallbackAddress, port }, open);
      } catch (second) {
        if (!NO_FALLBACK.has(codeOf(second))) throw this.#explain(second);
        if (!this.#hasConnected) this.endpoint = { address, port };
        throw this.#explain(error);
      }
    }
  }

  /** No timer of ours runs here: only the transport can tell a frozen helper from a dead app. */
  async #openAt<T>(endpoint: Endpoint, open: Open<T>): Promise<T> {
    const { clock, meter, signal } = this.#context;
    signal.throwIfAborted();
    if (!this.#hasConnected) this.endpoint = endpoint;
    this.#deadline.allowForStalls();
    const allowedMs = Math.ceil(this.#deadline.remainingMs);
    if (allowedMs <= 0) throw new ConnectError('ETIMEDOUT');
    meter.addCpu(CONNECT_CPU_MS);
    const began = clock.now();
    let appMs = 0;
    try {
      const opened = await open(endpoint, allowedMs);
      this.#hasConnected = true;
      // The transport enforces the timeout, so a connect that seems to have outlasted it was held up on our side.
      if (opened.connectMs < allowedMs) appMs = opened.connectMs;
      return opened;
    } finally {
      this.#deadline.allowForWait(clock.now() - began - appMs);
    }
  }

  #explain(error: unknown): unknown {
    if (!(error instanceof ConnectError)) return error;
    if (error.code === 'ETIMEDOUT') return new Failure('timed out connecting', 'timeout');
    if (error.code === 'ECONNREFUSED') {
      return new Failure('connection refused', this.#hasConnected ? 'bad-answer' : 'refused');
    }
    if (error.code === 'NOT_LOCAL') return new Failure("the pod's network namespace does not hold this address");
    if (error.code === 'DIVERTED') {
      return new Failure(
        'NAT in the pod sent the connection to a proxy, and not to the app: set host: localhost',
        'diverted',
      );
    }
    if (error.code === 'NO_LISTENER') {
      return new Failure(
        'nothing listens here, and NAT in the pod sent the connection to a proxy: set host: localhost',
      );
    }
    // An app that accepts and resets at once may do so before or after the socket reaches us.
    if (error.code === 'ECONNRESET' || error.code === 'EPIPE') return closedEarly();
    return new Failure(`cannot connect (${error.code})`);
  }
}

function codeOf(error: unknown): string {
  return error instanceof ConnectError ? error.code : '';
}

/** `run` returns the detail of a pass, or throws a Failure. Anything else that it throws is no verdict on the pod. */
export function proberOf(target: Target, run: (attempt: Attempt) => Promise<string>): Prober {
  return async (context) => {
    const attempt = new Attempt(target, context);
    try {
      const detail = await run(attempt);
      return { ok: true, endpoint: attempt.endpoint, detail };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (attempt.mayHaveCaused(error)) {
        throw new AgentError('event_loop_stall', 'the agent or its helper kept a server waiting, and it hung up');
      }
      return { ok: false, endpoint: attempt.endpoint, kind: error.kind, detail: error.message };
    } finally {
      attempt.disconnect();
    }
  };
}
