import type { EventReason } from '../conditions/reasons.js';
import type { PodEvent } from '../conditions/types.js';
import type { Clock, Timer } from '../util/clock.js';
import { TokenBucket } from '../util/token-bucket.js';
import { SHARES } from './shares/limits.js';
import type { Resource } from './shares/pod-share.js';

const BURST = 40;
const INTERVAL_MS = 30_000;
const REPEAT_DELAY_WARNING_MS = 30 * 60_000;

/** `key` names the probe, unless the Event is about the whole pod. */
type Send = (key: string | undefined, event: PodEvent) => void;

const DELAYS: Record<Resource, string> = {
  cpu: `they take more than the pod's share of the agent's CPU, ${SHARES.cpuMsPerSecond} ms a second. Lengthen their periods, or make the replies smaller`,
  connections: `they need more than the pod's share of ${SHARES.connectionsPerPod} open connections. Use fewer probes, or shorter timeouts`,
  'large replies': `several of them send and receive over ${SHARES.smallAttemptBytes / 1024} KiB, and those take turns. Make the replies smaller`,
  memory:
    "the node's agent has no room to keep their requests, certificates and secrets, so they take turns. Make those smaller, or use fewer probes",
};

/**
 * One pod's Events, within its rate limit. Past the limit, each probe's newest Event waits for its turn, so that the
 * last word on a probe is never an old one.
 */
export class PodEvents {
  readonly #clock: Clock;
  readonly #send: Send;
  readonly #budget = new TokenBucket(BURST, 1000 / INTERVAL_MS);
  readonly #held = new Map<string, PodEvent>();
  #timer: Timer | undefined;
  #delayWarnedAt = -Infinity;

  constructor(clock: Clock, send: Send) {
    this.#clock = clock;
    this.#send = send;
  }

  raise(key: string, event: PodEvent): void {
    if (event.essential) {
      this.#send(key, event);
      return;
    }
    this.#held.set(key, event);
    this.#sendHeld();
  }

  warnOfDelay(resource: Resource): void {
    const now = this.#clock.now();
    if (now - this.#delayWarnedAt < REPEAT_DELAY_WARNING_MS) return;
    this.#delayWarnedAt = now;
    const message = `this pod's probes are running late, and none fails for that: ${DELAYS[resource]}`;
    this.warnOfPod('ProbeDelayed', message);
  }

  /** The caller's own limit must be stricter than the pod's, which a pod that flaps may have used up. */
  warnOfPod(reason: EventReason, message: string): void {
    this.#send(undefined, { type: 'Warning', reason, message });
  }

  /** For a probe that has been removed. */
  forget(key: string): void {
    this.#held.delete(key);
  }

  close(): void {
    this.#timer?.cancel();
  }

  #sendHeld(): void {
    for (const [key, event] of this.#held) {
      if (!this.#budget.take(this.#clock.now())) break;
      this.#held.delete(key);
      this.#send(key, event);
    }
    if (this.#held.size === 0) return;
    this.#timer ??= this.#clock.after(INTERVAL_MS, () => {
      this.#timer = undefined;
      this.#sendHeld();
    });
  }
}
