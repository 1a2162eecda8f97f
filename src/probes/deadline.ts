import type { Clock, Timer } from '../util/clock.js';

/**
 * When an attempt times out. The app gets its whole timeout, and no more than that on a busy node: the deadline is
 * put off only for time in which the app may have been waiting for the agent. A stall of the agent while the app holds
 * the request costs the app nothing, so it puts nothing off.
 */
export class Deadline {
  readonly #clock: Clock;
  readonly #stalledMs: () => number;
  #at: number;
  #stalledMsSeen: number;
  #heldUpMs = 0;
  #timer: Timer | undefined;
  #lastLook: NodeJS.Immediate | undefined;

  /** `stalledMs` gives the total time for which the agent has been unable to react. */
  constructor(timeoutMs: number, clock: Clock, stalledMs: () => number) {
    this.#clock = clock;
    this.#stalledMs = stalledMs;
    this.#at = clock.now() + timeoutMs;
    this.#stalledMsSeen = stalledMs();
  }

  get remainingMs(): number {
    return this.#at - this.#clock.now();
  }

  /** How long the agent may have kept the app waiting. */
  get heldUpMs(): number {
    return this.#heldUpMs;
  }

  /** For whenever the app may have been waiting for the agent until now. */
  allowForStalls(): void {
    const stalledMs = this.#stalledMs();
    this.#putOff(stalledMs - this.#stalledMsSeen);
    this.#stalledMsSeen = stalledMs;
  }

  /** For a wait that was measured exactly, and so covers any stall within it. */
  allowForWait(waitMs: number): void {
    this.#putOff(waitMs);
    this.#stalledMsSeen = this.#stalledMs();
  }

  /** Calls `task` once the time is up and whatever the app sent before then has been read. */
  onExpiry(task: () => void): void {
    const check = (): void => {
      if (this.remainingMs > 0) this.onExpiry(task);
      else task();
    };
    this.cancel();
    this.#timer = this.#clock.after(this.remainingMs, () => {
      if (this.remainingMs > 0) this.onExpiry(task);
      // Timers run before sockets are read. One turn reads them, and a second passes the bytes up through TLS.
      else this.#lastLook = setImmediate(() => (this.#lastLook = setImmediate(check)));
    });
  }

  cancel(): void {
    this.#timer?.cancel();
    clearImmediate(this.#lastLook);
  }

  #putOff(ms: number): void {
    if (ms <= 0) return;
    this.#at += ms;
    this.#heldUpMs += ms;
  }
}
