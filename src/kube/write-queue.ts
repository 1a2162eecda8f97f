import { backoffMs } from '../backoff.js';
import { ApiError } from './exchange.js';

const CONCURRENCY = 8;
/** A write that takes longer is left to finish, but no longer holds a place. */
const SLOW_WRITE_MS = 500;
const MAX_BACKOFF_MS = 4000;
const RETRY_SPACING_MS = 500;
const MAX_RETRY_AFTER_MS = 5000;

export interface Writable {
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
 * node retries twice a second, and the first success releases the rest.
 */
export class WriteQueue {
  readonly #entries = new Map<Writable, Entry>();
  #places = CONCURRENCY;
  #retriesPausedUntil = 0;
  #timer: NodeJS.Timeout | undefined;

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
  }

  #wake(afterMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#pump(), Math.min(afterMs, 60_000)).unref();
  }

  #pump(): void {
    const now = performance.now();
    let nextAt = Infinity;
    for (const [item, entry] of this.#entries) {
      if (entry.inFlight) continue;
      const dueAt = entry.failures > 0 ? Math.max(entry.dueAt, this.#retriesPausedUntil) : entry.dueAt;
      if (dueAt > now) nextAt = Math.min(nextAt, dueAt);
      else if (this.#places > 0) void this.#run(item, entry, now);
    }
    if (nextAt < Infinity) this.#wake(nextAt - now);
  }

  async #run(item: Writable, entry: Entry, now: number): Promise<void> {
    entry.inFlight = true;
    if (entry.failures > 0 && this.#retriesPausedUntil > 0) this.#retriesPausedUntil = now + RETRY_SPACING_MS;
    const release = this.#takePlace();
    let next: Entry | undefined;
    try {
      await item.flush();
      this.#retriesPausedUntil = 0;
      if (entry.againAt !== undefined) next = { dueAt: entry.againAt, failures: 0, inFlight: false };
    } catch (error) {
      const failures = entry.failures + 1;
      next = { dueAt: now + backoffMs(failures, MAX_BACKOFF_MS), failures, inFlight: false };
      const askedMs = error instanceof ApiError ? Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS) : 0;
      // Counted from the start of this write, so that failures, however many, cannot starve the retries.
      this.#retriesPausedUntil = Math.max(this.#retriesPausedUntil || now + RETRY_SPACING_MS, now + askedMs);
    }
    // Going to the back gives every pod its turn.
    if (this.#entries.get(item) === entry) {
      this.#entries.delete(item);
      if (next) this.#entries.set(item, next);
    }
    release();
    this.#wake(0);
  }

  #takePlace(): () => void {
    this.#places--;
    let held = true;
    const release = (): void => {
      if (!held) return;
      held = false;
      clearTimeout(timer);
      this.#places++;
      this.#wake(0);
    };
    const timer = setTimeout(release, SLOW_WRITE_MS);
    return release;
  }
}
