import type { Probe } from '../../spec/types.js';

/** Wake-ups cost more than attempts do, so all that is due within one step of this grid shares one. */
export const GRID_MS = 100;
/** Periods of whole seconds settle on this coarser grid: an attempt in a large batch costs less than in a small one. */
const STEADY_GRID_MS = 500;
const FAST_START_MS = 120_000;

/** When one probe's attempts are due: ticks at a fixed rate, and extra attempts between them. Times are monotonic. */
export class Cadence {
  readonly #periodMs: number;
  readonly #delayEndsAt: number;
  #tickAt: number;
  #extraAt = Infinity;

  constructor({ type, periodSeconds, initialDelaySeconds }: Probe, runningSince: number, notBefore: number) {
    // A container's start time is rounded down to the second, which must not bring a stop forward.
    const marginSeconds = type !== 'readiness' && initialDelaySeconds > 0 ? 1 : 0;
    this.#periodMs = periodSeconds * 1000;
    this.#delayEndsAt = runningSince + (initialDelaySeconds + marginSeconds) * 1000;
    this.#tickAt = onGrid(Math.max(this.#delayEndsAt, notBefore));
    if (type !== 'startup') return;
    // The first attempt is an extra one, so that an app has all of failureThreshold times periodSeconds to start.
    this.#extraAt = this.#tickAt;
    this.#tickAt += this.#periodMs;
  }

  get dueAt(): number {
    return Math.min(this.#tickAt, this.#extraAt);
  }

  isTickDue(now: number): boolean {
    return isDue(this.#tickAt, now);
  }

  isPastDelay(now: number): boolean {
    return now >= this.#delayEndsAt;
  }

  isFastStart(now: number): boolean {
    return now < this.#delayEndsAt + FAST_START_MS;
  }

  /** Uses up what is due. Ticks that were missed are skipped, not made up for. */
  begin(now: number): void {
    this.#extraAt = Infinity;
    if (!this.isTickDue(now)) return;
    this.#tickAt += (Math.floor(Math.max(now - this.#tickAt, 0) / this.#periodMs) + 1) * this.#periodMs;
    if (this.#periodMs % 1000 === 0) this.#tickAt = onGrid(this.#tickAt, STEADY_GRID_MS);
  }

  /** The scheduler rounds up, so this aims half a step early to come out at the nearest tick. */
  retryIn(delayMs: number, now: number): void {
    this.#extraAt = now + delayMs - GRID_MS / 2;
  }

  restartPeriod(from: number): void {
    this.#tickAt = onGrid(from - GRID_MS / 2) + this.#periodMs;
  }
}

/** Allows for a timer that fires a moment early. */
export function isDue(at: number, now: number): boolean {
  return now >= at - 1;
}

function onGrid(at: number, gridMs = GRID_MS): number {
  return Math.ceil(at / gridMs) * gridMs;
}
