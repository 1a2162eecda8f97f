import type { Limits } from './exchange.js';

/** Short enough that a write lost to an outage is sent again within 10 s of the recovery. */
const OVERDUE_MS = 7000;
/** The API server's own default limit for a request. */
const GIVE_UP_MS = 60_000;

/**
 * Sends one pod's writes. A write with no answer may be lost or only slow, and the API server drops one whose client
 * hangs up. So an overdue write fails, to be tried again, but one at a time is left to run on beside the retries.
 */
export class PatientSender {
  #runningOn: AbortController | undefined;

  constructor(private readonly isStillNeeded: () => boolean) {}

  send<T>(write: (limits: Limits) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    return new Promise<T>((resolve, reject) => {
      const timer = setTimeout(() => {
        reject(new Error(`no answer from the API server in ${OVERDUE_MS / 1000} s`));
        if (!this.#runningOn && this.isStillNeeded()) this.#runningOn = controller;
        else controller.abort();
      }, OVERDUE_MS);
      void write({ timeoutMs: GIVE_UP_MS, signal: controller.signal })
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          if (this.#runningOn === controller) this.#runningOn = undefined;
        });
    });
  }

  /** Ends the write that runs on if it is no longer needed, so that it cannot land on top of a newer one. */
  review(): void {
    if (!this.isStillNeeded()) this.#runningOn?.abort();
  }
}
