import { isDue } from './cadence.js';

/** A True that has gone unchecked for this long becomes `Unverified`. */
export const UNVERIFIED_AFTER_MS = 30_000;

/** Why a probe is not being checked, and since when at the latest. The time may lie ahead. */
export interface Unchecked {
  readonly why: string;
  readonly since: number;
}

/** Measures how long one probe has gone unchecked, whatever the causes have been. Times are monotonic. */
export class UncheckedTimer {
  #since = Infinity;
  #hasRunOut = false;

  /** When `update` next has something new to say. */
  get dueAt(): number {
    return this.#hasRunOut ? Infinity : this.#since + UNVERIFIED_AFTER_MS;
  }

  /** The app has answered, or failed to. */
  reset(): void {
    this.#since = Infinity;
    this.#hasRunOut = false;
  }

  /** Returns the cause once it has lasted too long. */
  update(unchecked: Unchecked | undefined, now: number): string | undefined {
    if (!unchecked) this.reset();
    else this.#since = Math.min(this.#since, unchecked.since);
    this.#hasRunOut = isDue(this.#since + UNVERIFIED_AFTER_MS, now);
    return this.#hasRunOut ? unchecked?.why : undefined;
  }
}
