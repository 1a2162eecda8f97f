import { Failure } from '../net/failure.js';
import { type AcceptQueue, ConnectError, type Endpoint, type Purpose } from '../net/pod-transport.js';
import { AgentError } from '../util/agent-error.js';
import { onAbort } from '../util/on-abort.js';
import { explainConnect } from './connect-failure.js';
import { PodConnection } from './pod-connection.js';
import type { AttemptContext, Prober, Target } from './types.js';

/** A server that is kept waiting for longer may hang up on any client. */
const SERVER_PATIENCE_MS = 1000;
const LINGER_MS = 100;

/** One attempt at one address. Its connections share the timeout, and one is open at a time. */
export class Attempt {
  readonly #target: Target;
  readonly #context: AttemptContext;
  readonly #stopListening: () => void;
  #connection: PodConnection | undefined;
  /** The first connection that the app accepted. */
  #reached: Endpoint | undefined;
  /** Of the timeout, when the current connection began. */
  #remainingMs: number;

  constructor(target: Target, context: AttemptContext) {
    this.#target = target;
    this.#context = context;
    this.#remainingMs = context.timeoutMs;
    this.#stopListening = onAbort(context.signal, () => this.#connection?.interrupt(context.signal.reason));
  }

  /** Where the first connection went; redirects do not move it. */
  get endpoint(): Endpoint {
    return this.#reached ?? this.#connection?.endpoint ?? { address: this.#target.address, port: this.#target.port };
  }

  /** Whether the app has accepted a connection before the current one. */
  get hasReconnected(): boolean {
    return this.#reached !== undefined;
  }

  /** How much of the timeout the app has used. */
  get appMs(): number {
    return this.#context.timeoutMs - this.#remainingMs + (this.#connection?.appMs ?? 0);
  }

  get acceptQueue(): AcceptQueue | undefined {
    return this.#connection?.acceptQueue;
  }

  get now(): number {
    return this.#context.clock.now();
  }

  get onReply(): AttemptContext['onReply'] {
    return this.#context.onReply;
  }

  /** `what` completes "timed out waiting for". */
  waitFor(what: string): void {
    if (this.#connection) this.#connection.waitingFor = what;
  }

  /** Whether nsprobe's own delay may be what made the server give up. */
  mayHaveCaused({ kind }: Failure): boolean {
    return kind === 'hung-up' && (this.#connection?.heldUpMs ?? 0) > SERVER_PATIENCE_MS;
  }

  /** Closes the connection before it. A read on the new one fails if the connect does, or when the time is up. */
  connect(port = this.#target.port, purpose: Purpose = 'exchange'): PodConnection {
    this.#context.signal.throwIfAborted();
    const previous = this.#connection;
    if (previous) {
      previous.close();
      if (previous.isConnected) this.#reached ??= previous.endpoint;
      this.#remainingMs -= previous.appMs;
      if (this.#remainingMs <= 0) throw explainConnect(new ConnectError('ETIMEDOUT'), true);
    }
    const hasReachedApp = this.#reached !== undefined;
    const plan = { target: this.#target, port, purpose, timeoutMs: this.#remainingMs, hasReachedApp };
    return (this.#connection = new PodConnection(plan, this.#context));
  }

  /** Gives the server a moment to finish closing. */
  async linger(closed: Promise<unknown>): Promise<void> {
    const lingerMs = Math.min(LINGER_MS, this.#remainingMs - (this.#connection?.appMs ?? 0));
    if (lingerMs <= 0) return;
    await new Promise<void>((resolve) => {
      const timer = this.#context.clock.after(lingerMs, resolve);
      void closed.then(() => {
        timer.cancel();
        resolve();
      });
    });
  }

  end(): void {
    this.#connection?.close();
    this.#stopListening();
  }
}

/** `run` returns the detail of a pass, or throws a Failure. Anything else that it throws is no verdict on the pod. */
export function proberOf(target: Target, run: (attempt: Attempt) => Promise<string>): Prober {
  return async (context) => {
    const attempt = new Attempt(target, context);
    try {
      const detail = await run(attempt);
      return { ok: true, endpoint: attempt.endpoint, detail, appMs: attempt.appMs };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (attempt.mayHaveCaused(error)) {
        throw new AgentError('event_loop_stall', 'the agent or its helper kept a server waiting, and it hung up');
      }
      const { endpoint, acceptQueue } = attempt;
      return { ok: false, endpoint, kind: error.kind, detail: error.message, acceptQueue };
    } finally {
      attempt.end();
    }
  };
}
