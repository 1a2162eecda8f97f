import { AgentError, type Endpoint } from '../pod-transport.js';
import type { PodRef } from '../kube/conditions.js';
import type { Sandbox } from '../transport/locate.js';
import { PodNetwork } from '../transport/pod-network.js';
import { listenersOf } from '../transport/proc-net.js';
import type { Prober, Verdict } from '../probes/types.js';
import type { Connections } from './connections.js';
import { STALL_MS } from './scheduler.js';
import type { Services } from './services.js';

export interface Timed {
  readonly verdict: Verdict;
  readonly seconds: number;
}

/** Runs attempts in one pod's namespace, so that the agent's own delays never count against the pod. */
export class PodAccess {
  readonly #network: PodNetwork;
  #helperLostMs = 0;
  #helperLostUntil = 0;

  constructor(
    pod: PodRef,
    private readonly services: Services,
    onVanished: () => void,
  ) {
    this.#network = new PodNetwork(services.scanner, {
      onVanished,
      onLost: (error) => services.reportError(error.cause, error, pod),
      onDelay: (ms) => {
        const now = performance.now();
        // Delays that overlap count once.
        this.#helperLostMs += Math.min(ms, now - this.#helperLostUntil);
        this.#helperLostUntil = now;
      },
    });
  }

  update(sandbox: Sandbox | undefined): void {
    this.#network.update(sandbox);
    // Entering now spares the first attempt the wait. If it fails, that attempt reports it.
    if (sandbox) this.#network.enter().catch(() => undefined);
  }

  /** Rejects for the agent's own trouble. */
  async attempt(prober: Prober, timeoutMs: number, connections: Connections): Promise<Timed> {
    const dialer = connections.through(this.#network.helper ?? (await this.#network.enter()));
    const began = performance.now();
    const lostBefore = this.#lostMs(began);
    const verdict = await prober({ dialer, timeoutMs, clock: this.#clock });
    const ended = performance.now();
    connections.forget();
    if (!verdict.ok) {
      // The deadline was put off, but a server that was kept waiting this long may have hung up.
      if (this.#lostMs(ended) - lostBefore > STALL_MS) {
        throw new AgentError('event_loop_stall', 'the agent or its helper was held up during an attempt');
      }
      void this.#network.recheck();
    }
    return { verdict, seconds: (ended - began) / 1000 };
  }

  /** Undefined if they cannot be read now. */
  async listeners(): Promise<Endpoint[] | undefined> {
    const { helper } = this.#network;
    return helper && (await listenersOf(helper.pid).catch(() => undefined));
  }

  #lostMs(now: number): number {
    return this.services.scheduler.lostMs(now) + this.#helperLostMs;
  }

  readonly #clock = (): number => {
    const now = performance.now();
    return now - this.#lostMs(now);
  };
}
