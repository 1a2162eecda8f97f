import { backoffMs } from '../util/backoff.js';
import type { Clock, Timer } from '../util/clock.js';
import { type Release, Semaphore } from '../util/semaphore.js';
import { MAX_SHARED_WAIT_MS, retryAfterMsOf } from './api-error.js';

const CONCURRENCY = 8;
/** A write that takes longer is left to finish, but no longer holds a place. */
const SLOW_WRITE_MS = 500;
const MAX_BACKOFF_MS = 4000;
const RETRY_SPACING_MS = 500;

export interface Writable {
  readonly noRetryBefore: number;
  /** Sends whatever is newest. */
  flush(): Promise<void>;
}

interface Entry {
  dueAt: number;
  failures: number;
  inFlight: boolean;
  /** When to flush again, if that was asked for during a flush. */
  againAt?: number | undefined;
}

/**
 * Runs the writes of every pod, one at a time for each. A stuck write blocks no other. While writes fail, the whole
 * node retries twice a second, and the first success releases the rest. A pod whose write was answered with
 * Retry-After waits all of that time, whatever happens to the others.
 */
export class WriteQueue {
  readonly #clock: Clock;
  readonly #entries = new Map<Writable, Entry>();
  readonly #places = new Semaphore(CONCURRENCY);
  /** Zero while writes succeed. */
  #retriesPausedUntil = 0;
  #timer: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#entries.size;
  }

  add(item: Writable, dueAt: number): void {
    const entry = this.#entries.get(item);
    if (!entry) this.#entries.set(item, { dueAt, failures: 0, inFlight: false });
    else if (entry.inFlight) entry.againAt = Math.min(entry.againAt ?? dueAt, dueAt);
    else if (entry.failures === 0) entry.dueAt = Math.min(entry.dueAt, dueAt);
    this.#wake(0);
  }

  remove(item: Writable): void {
    this.#entries.delete(item);
    if (this.#entries.size === 0) this.#timer?.cancel();
  }

  #wake(afterMs: number): void {
    this.#timer?.cancel();
    this.#timer = this.#clock.after(afterMs, () => this.#startDueWrites());
  }

  #startDueWrites(): void {
    const now = this.#clock.now();
    let nextAt = Infinity;
    for (const [item, entry] of this.#entries) {
      if (entry.inFlight) continue;
      const dueAt = entry.failures > 0 ? Math.max(entry.dueAt, this.#retriesPausedUntil) : entry.dueAt;
      if (dueAt > now) nextAt = Math.min(nextAt, dueAt);
      const release = dueAt <= now && this.#places.tryAcquire();
      if (release) void this.#run(item, entry, now, release);
    }
    if (nextAt < Infinity) this.#wake(nextAt - now);
  }

  async #run(item: Writable, entry: Entry, now: number, release: Release): Promise<void> {
    entry.inFlight = true;
    if (entry.failures > 0 && this.#retriesPausedUntil > 0) this.#retriesPausedUntil = now + RETRY_SPACING_MS;
    const slow = this.#clock.after(SLOW_WRITE_MS, () => {
      release();
      this.#wake(0);
    });
    let next: Entry | undefined;
    try {
      await item.flush();
      this.#retriesPausedUntil = 0;
      if (entry.againAt !== undefined) next = { dueAt: entry.againAt, failures: 0, inFlight: false };
    } catch (error) {
      next = this.#planRetry(item, entry.failures + 1, now, retryAfterMsOf(error));
    }
    // Going to the back gives every pod its turn.
    if (this.#entries.get(item) === entry) {
      this.#entries.delete(item);
      if (next) this.#entries.set(item, next);
    }
    slow.cancel();
    release();
    this.#wake(0);
  }

  /** Our own delays count from the start of the write, so that slow failures cannot starve the retries. */
  #planRetry({ noRetryBefore }: Writable, failures: number, startedAt: number, askedMs: number): Entry {
    const answeredAt = this.#clock.now();
    if (this.#retriesPausedUntil === 0) this.#retriesPausedUntil = startedAt + RETRY_SPACING_MS;
    if (askedMs > 0) {
      const sharedWaitEnd = answeredAt + Math.min(askedMs, MAX_SHARED_WAIT_MS);
      this.#retriesPausedUntil = Math.max(this.#retriesPausedUntil, sharedWaitEnd);
    }
    const dueAt = Math.max(startedAt + backoffMs(failures, MAX_BACKOFF_MS), answeredAt + askedMs, noRetryBefore);
    return { dueAt, failures, inFlight: false };
  }
}
