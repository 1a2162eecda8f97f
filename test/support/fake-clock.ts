import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock, Timer } from '../../src/util/clock.js';

export const T0 = Date.parse('2026-01-01T00:00:00Z');

/** A clock that moves only when a test says so. `now()` starts at 0, and `wallTime()` at T0. */
export class FakeClock implements Clock {
  #now = 0;
  #wallOffset = T0;
  #cpuMs = 0;
  #idleMs = 0;
  /** By the time that each is due, and in the order in which they were set. */
  #timers: { at: number; task: () => void }[] = [];

  now = () => this.#now;
  wallTime = () => this.#now + this.#wallOffset;
  cpuMs = () => this.#cpuMs;
  idleMs = () => this.#idleMs;

  get pendingTimers(): number {
    return this.#timers.length;
  }

  after(delayMs: number, task: () => void): Timer {
    const timer = { at: this.#now + Math.max(delayMs, 0), task };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return { cancel: () => void (this.#timers = this.#timers.filter((other) => other !== timer)) };
  }

  /** Runs each timer at its exact time, and lets promises settle after each. */
  async advance(ms: number): Promise<void> {
    const until = this.#now + ms;
    await nextTurn();
    while (this.#timers[0] && this.#timers[0].at <= Math.max(until, this.#now)) {
      const { at, task } = this.#timers.shift()!;
      this.#idleUntil(at);
      task();
      await nextTurn();
    }
    this.#idleUntil(until);
  }

  /** Time passes and no timer runs, as in a frozen or starved process. */
  stall(ms: number): void {
    this.#now += ms;
  }

  /** A stall that is spent computing. */
  burnCpu(ms: number): void {
    this.#cpuMs += ms;
    this.stall(ms);
  }

  stepWallTime(ms: number): void {
    this.#wallOffset += ms;
  }

  #idleUntil(at: number): void {
    this.#idleMs += Math.max(at - this.#now, 0);
    this.#now = Math.max(at, this.#now);
  }
}
