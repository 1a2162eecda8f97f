import { GRID_MS } from './scheduler.js';

const FAST_START_MS = 120_000;
/** Periods of whole seconds settle on this coarser grid: an attempt in a large batch costs less than in a small one. */
const STEADY_GRID_MS = 500;
export const AFTER_REFUSAL_MS = 100;
export const AFTER_FAILURE_MS = 1000;

/** When one probe's attempts are due: ticks at a fixed rate, and extra attempts between them. Times are monotonic. */
export class Cadence {
  #tickAt: number;
  #extraAt = Infinity;
  readonly #fastUntil: number;

  constructor(
    private readonly periodMs: number,
    delayEndsAt: number,
    notBefore: number,
  ) {
    this.#tickAt = onGrid(Math.max(delayEndsAt, notBefore));
    this.#fastUntil = delayEndsAt + FAST_START_MS;
  }

  get dueAt(): number {
    return Math.min(this.#tickAt, this.#extraAt);
  }

  isTickDue(now: number): boolean {
    return now >= this.#tickAt - 1;
  }

  isFastStart(now: number): boolean {
    return now < this.#fastUntil;
  }

  /** Uses up what is due. Ticks that were missed are skipped, not made up for. */
  begin(now: number): void {
    this.#extraAt = Infinity;
    if (!this.isTickDue(now)) return;
    this.#tickAt += (Math.floor(Math.max(now - this.#tickAt, 0) / this.periodMs) + 1) * this.periodMs;
    if (this.periodMs % 1000 === 0) this.#tickAt = onGrid(this.#tickAt, STEADY_GRID_MS);
  }

  /** The scheduler rounds up, so this aims half a step early to come out at the nearest tick. */
  retryIn(delayMs: number, now: number): void {
    this.#extraAt = now + delayMs - GRID_MS / 2;
  }

  restartPeriod(from: number): void {
    this.#tickAt = onGrid(from - GRID_MS / 2) + this.periodMs;
  }
}

function onGrid(at: number, gridMs = GRID_MS): number {
  return Math.ceil(at / gridMs) * gridMs;
}
