import { type PodEvent, type PodRef, timestamp } from '../conditions/types.js';
import { ApiError, MAX_SHARED_WAIT_MS, retryAfterMsOf } from '../kube/api-error.js';
import type { RequestClient } from '../kube/api.js';
import { patchConditions } from '../kube/conditions.js';
import type { Clock } from '../util/clock.js';
import { TokenBucket } from '../util/token-bucket.js';
import { changeFor } from './changes.js';
import type { Write } from './rules.js';

/** A full node's pods at once. Each write that lands is followed by one Event. */
const RATE = { burst: 120, perSecond: 25 };
/** So that a pod whose writes fail, or are undone, does not use up the rate. */
const POD_RATE = { burst: 5, perSecond: 0.1 };
/** A namespace whose writes hang, as behind a webhook of its own, holds up no other. */
const IN_FLIGHT = { total: 32, perNamespace: 8 };
const TIMEOUT_MS = 15_000;
const RETRY_MS = 1000;

export const WRITE_RESULTS = ['success', 'conflict', 'gone', 'error'] as const;
export type WriteResult = (typeof WRITE_RESULTS)[number];

export interface WriterParts {
  readonly client: RequestClient;
  readonly clock: Clock;
  readonly onEvent: (pod: PodRef, event: PodEvent) => void;
  readonly onWrite: (result: WriteResult, pod: PodRef, error?: unknown) => void;
}

interface Attempts {
  readonly budget: TokenBucket;
  /** The version of the pod that was written to. It is not written to twice. */
  version: string | undefined;
  /** Infinity while one is in flight. */
  nextAt: number;
}

/**
 * Carries out the newest decision, within the controller's rate. Each write names the version of the pod that it was
 * decided on, so it never lands on top of an agent's verdict or of another controller's write.
 */
export class Writer {
  readonly #parts: WriterParts;
  readonly #budget = new TokenBucket(RATE.burst, RATE.perSecond);
  /** By UID, for the pods that were written to of late. */
  readonly #attempts = new Map<string, Attempts>();
  readonly #inFlight = new Set<PodRef>();
  #waiting: readonly Write[] = [];
  #pausedUntil = 0;

  constructor(parts: WriterParts) {
    this.#parts = parts;
  }

  /** These replace all that have not been sent. */
  want(writes: readonly Write[]): void {
    const now = this.#parts.clock.now();
    for (const [uid, { budget, nextAt }] of this.#attempts) {
      if (nextAt <= now && budget.availableAt(now, POD_RATE.burst) <= now) this.#attempts.delete(uid);
    }
    this.#waiting = writes;
    this.#startWrites();
  }

  #startWrites(): void {
    const now = this.#parts.clock.now();
    let full = this.#fullNamespaces();
    for (const write of this.#waiting) {
      const readyAt = Math.max(this.#pausedUntil, this.#budget.availableAt(now));
      if (this.#inFlight.size >= IN_FLIGHT.total || readyAt > now) return;
      const attempts = full.has(write.pod.namespace) ? undefined : this.#beginAttempt(write, now);
      if (!attempts) continue;
      this.#budget.spend(1, now);
      void this.#send(write, attempts);
      full = this.#fullNamespaces();
    }
  }

  #fullNamespaces(): Set<string> {
    const namespaces = Array.from(this.#inFlight, ({ namespace }) => namespace);
    const isFull = (name: string): boolean =>
      namespaces.filter((each) => each === name).length >= IN_FLIGHT.perNamespace;
    return new Set(namespaces.filter(isFull));
  }

  /** Undefined if it is not this pod's turn. */
  #beginAttempt({ pod }: Write, now: number): Attempts | undefined {
    const last = this.#attempts.get(pod.uid);
    if (last && (last.version === pod.resourceVersion || last.nextAt > now)) return undefined;
    const budget = last?.budget ?? new TokenBucket(POD_RATE.burst, POD_RATE.perSecond);
    if (!budget.take(now)) return undefined;
    const attempts = { budget, version: pod.resourceVersion, nextAt: Infinity };
    this.#attempts.set(pod.uid, attempts);
    return attempts;
  }

  async #send({ pod, steps }: Write, attempts: Attempts): Promise<void> {
    const { client, clock, onEvent, onWrite } = this.#parts;
    const changes = steps.map((step) => changeFor(step, pod.node ?? '', timestamp(clock.wallTime())));
    const conditions = changes.map(({ condition }) => condition);
    let waitMs = 0;
    this.#inFlight.add(pod);
    try {
      const patched = await patchConditions(client, pod, conditions, { timeoutMs: TIMEOUT_MS });
      onWrite(patched ? 'success' : 'gone', pod);
      if (patched && changes[0]) onEvent(pod, changes[0].event);
    } catch (error) {
      const isConflict = error instanceof ApiError && error.status === 409;
      onWrite(isConflict ? 'conflict' : 'error', pod, error);
      if (!isConflict) {
        attempts.version = undefined;
        waitMs = Math.max(RETRY_MS, retryAfterMsOf(error));
        const sharedWaitMs = Math.min(retryAfterMsOf(error), MAX_SHARED_WAIT_MS);
        this.#pausedUntil = Math.max(this.#pausedUntil, clock.now() + sharedWaitMs);
      }
    }
    this.#inFlight.delete(pod);
    attempts.nextAt = clock.now() + waitMs;
    this.#startWrites();
  }
}
