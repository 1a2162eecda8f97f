import type { Clock } from '../util/clock.js';
import type { RequestLimits } from './api.js';

/** Short enough that a write lost to an outage is sent again within 10 s of the recovery. */
const OVERDUE_MS = 7000;
/** The API server's own default limit for a request. */
const GIVE_UP_MS = 60_000;

/**
 * Sends one pod's writes. A write with no answer may be lost or only slow, and the API server drops one whose client
 * hangs up. So an overdue write fails, to be tried again, but one at a time is left open beside the retries.
 */
export class SlowWriteSender {
  readonly #clock: Clock;
  readonly #isStillNeeded: () => boolean;
  #leftOpen: AbortController | undefined;

  constructor(clock: Clock, isStillNeeded: () => boolean) {
    this.#clock = clock;
    this.#isStillNeeded = isStillNeeded;
  }

  send<T>(write: (limits: RequestLimits) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    return new Promise<T>((resolve, reject) => {
      const overdue = this.#clock.after(OVERDUE_MS, () => {
        reject(new Error(`no answer from the API server in ${OVERDUE_MS / 1000} s`));
        if (!this.#leftOpen && this.#isStillNeeded()) this.#leftOpen = controller;
        else controller.abort();
      });
      void write({ timeoutMs: GIVE_UP_MS, signal: controller.signal })
        .then(resolve, reject)
        .finally(() => {
          overdue.cancel();
          if (this.#leftOpen === controller) this.#leftOpen = undefined;
        });
    });
  }

  /** Ends the write that was left open, so that it cannot land on top of a newer one. */
  abortIfUnneeded(): void {
    if (!this.#isStillNeeded()) this.#leftOpen?.abort();
  }
}
