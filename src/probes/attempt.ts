import type { Socket } from 'node:net';
import { ConnectError, type Endpoint } from '../pod-transport.js';
import { CLOSED_EARLY, Failure, REFUSED } from './failure.js';
import type { AttemptContext, Prober, Target } from './types.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** How ::1 answers when nothing listens there, or when the pod has no IPv6. */
const NO_FALLBACK = new Set(['ECONNREFUSED', 'EADDRNOTAVAIL', 'EAFNOSUPPORT', 'ENETUNREACH', 'EHOSTUNREACH']);

type Open<T> = (endpoint: Endpoint, timeoutMs: number) => Promise<T>;

/** The connections and the one deadline of an attempt. */
export class Attempt {
  /** Where the first connection went; redirects do not move it. */
  endpoint: Endpoint;
  /** Completes "timed out waiting for". */
  waitingFor = 'a reply';
  private deadline: number;
  private connected = false;

  constructor(
    private readonly target: Target,
    private readonly context: AttemptContext,
  ) {
    this.endpoint = { address: target.address, port: target.port };
    this.deadline = context.clock() + context.timeoutMs;
  }

  get remainingMs(): number {
    return Math.min(Math.ceil(this.deadline - this.context.clock()), LONGEST_TIMER_MS);
  }

  dial(port = this.target.port): Promise<Socket> {
    return this.connect(port, (endpoint, timeoutMs) => this.context.dialer.dial(endpoint, timeoutMs));
  }

  knock(): Promise<void> {
    return this.connect(this.target.port, (endpoint, timeoutMs) => this.context.dialer.knock(endpoint, timeoutMs));
  }

  /** Settles as `work` does, or fails at the deadline. The caller then destroys the socket, which ends the work. */
  async inTime<T>(work: Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        const check = (): void => {
          const { remainingMs } = this;
          if (remainingMs > 0) timer = setTimeout(check, remainingMs);
          else reject(new Failure(`timed out waiting for ${this.waitingFor}`, 'timeout'));
        };
        work.then(resolve, reject);
        check();
      });
    } finally {
      clearTimeout(timer);
    }
  }

  private async connect<T>(port: number, open: Open<T>): Promise<T> {
    const { address, fallbackAddress } = this.target;
    try {
      return await this.connectTo({ address, port }, open);
    } catch (error) {
      if (fallbackAddress === undefined || codeOf(error) !== 'ECONNREFUSED') throw this.explain(error);
      try {
        return await this.connectTo({ address: fallbackAddress, port }, open);
      } catch (second) {
        if (!NO_FALLBACK.has(codeOf(second))) throw this.explain(second);
        if (!this.connected) this.endpoint = { address, port };
        throw this.explain(error);
      }
    }
  }

  /** No timer of ours runs here: only the PodTransport can tell a frozen helper from a dead app. */
  private async connectTo<T>(endpoint: Endpoint, open: Open<T>): Promise<T> {
    if (!this.connected) this.endpoint = endpoint;
    const allowedMs = this.remainingMs;
    if (allowedMs <= 0) throw new ConnectError('ETIMEDOUT');
    try {
      const result = await open(endpoint, allowedMs);
      this.connected = true;
      return result;
    } finally {
      // The PodTransport enforces its timeout, so any other answer that comes after it was held up on our side.
      if (this.remainingMs <= 0) this.deadline = this.context.clock() + allowedMs;
    }
  }

  private explain(error: unknown): unknown {
    if (!(error instanceof ConnectError)) return error;
    if (error.code === 'ETIMEDOUT') return new Failure('timed out connecting', 'timeout');
    if (error.code === 'ECONNREFUSED') return new Failure(REFUSED, this.connected ? 'other' : 'refused');
    // An app that accepts and resets at once may do so before or after the socket reaches us.
    if (error.code === 'ECONNRESET' || error.code === 'EPIPE') return new Failure(CLOSED_EARLY);
    return new Failure(`cannot connect (${error.code})`);
  }
}

function codeOf(error: unknown): string {
  return error instanceof ConnectError ? error.code : '';
}

/** `run` returns the detail of a pass, or throws a Failure. Anything else that it throws is the agent's trouble. */
export function proberOf(target: Target, run: (attempt: Attempt) => Promise<string>): Prober {
  return async (context) => {
    const attempt = new Attempt(target, context);
    try {
      const detail = await run(attempt);
      return { ok: true, endpoint: attempt.endpoint, detail };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return { ok: false, endpoint: attempt.endpoint, kind: error.kind, detail: error.message };
    }
  };
}
