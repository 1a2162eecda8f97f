import type { Clock } from '../util/clock.js';

/** A tick up to this late is ordinary. */
const ORDINARY_DELAY_MS = 20;
const LONG_STALL_MS = 1000;

/** Adds up the time in which the agent could not react: it was frozen, starved of CPU, or never done working. */
export class StallMeter {
  readonly #clock: Clock;
  readonly #onLongStall: (ms: number) => void;
  #totalMs = 0;
  #tickDueAt = Infinity;
  #lastTickAt: number;
  #idleMsAtLastTick: number;

  constructor(clock: Clock, onLongStall: (ms: number) => void) {
    this.#clock = clock;
    this.#onLongStall = onLongStall;
    this.#lastTickAt = clock.now();
    this.#idleMsAtLastTick = clock.idleMs();
  }

  /** It counts a stall that has only just ended, before the late tick has run. */
  readonly totalMs = (): number => this.#totalMs + this.#lateMs();

  /** For each tick of a steady timer. */
  tick(nextDueAt: number): void {
    const [now, idleMs, lateMs] = [this.#clock.now(), this.#clock.idleMs(), this.#lateMs()];
    const wasNeverIdle = idleMs === this.#idleMsAtLastTick;
    this.#totalMs += wasNeverIdle ? now - this.#lastTickAt : lateMs;
    this.#tickDueAt = nextDueAt;
    this.#lastTickAt = now;
    this.#idleMsAtLastTick = idleMs;
    if (lateMs > LONG_STALL_MS) this.#onLongStall(lateMs);
  }

  #lateMs(): number {
    const lateMs = this.#clock.now() - this.#tickDueAt;
    return lateMs > ORDINARY_DELAY_MS ? lateMs : 0;
  }
}
