import type { Clock } from '../util/clock.js';

type Range = readonly [min: number, max: number];

/** A healthy watch brings a bookmark about once a minute. */
const SILENCE_MS: Range = [70_000, 85_000];
/** Long, because one API server's restart breaks the watches of thousands of nodes at once. */
const RELIST_AFTER_BREAK_MS: Range = [5 * 60_000, 15 * 60_000];

/** Says when a watch's objects must be listed. Each delay has a random part, so that nodes do not list in step. */
export class ListSchedule {
  readonly #clock: Clock;
  #silentAt = Infinity;
  #neededAt = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Zero or less once a list is due, as it is at first. */
  get dueInMs(): number {
    return Math.min(this.#silentAt, this.#neededAt) - this.#clock.now();
  }

  listed(): void {
    this.#neededAt = Infinity;
    this.restartSilence();
  }

  /**
   * A watch from a version that the server has not reached gets no error, and no events either. So does a sound watch
   * on an idle cluster. Only a list tells the two apart. Time in which no watch will be open does not count.
   */
  restartSilence(noWatchForMs = 0): void {
    this.#silentAt = this.#after(SILENCE_MS) + noWatchForMs;
  }

  /** Events have been missed. */
  listNow(): void {
    this.#neededAt = -Infinity;
  }

  /** Events may have been missed, though that is unlikely. */
  listEventually(): void {
    if (this.#neededAt === Infinity) this.#neededAt = this.#after(RELIST_AFTER_BREAK_MS);
  }

  #after([min, max]: Range): number {
    return this.#clock.now() + min + Math.random() * (max - min);
  }
}
