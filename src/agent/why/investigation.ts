import type { AcceptQueue } from '../../net/pod-transport.js';
import type { Usage } from '../../proc/usage.js';
import { type Clock, sleep } from '../../util/clock.js';
import { findCause, type Finding } from './causes.js';
import { activityBetween, type ContainerActivity } from './evidence.js';

/** Four periods of a CPU limit. Over less, the counters say little. */
const MIN_WINDOW_MS = 400;
/** How long a verdict waits for its cause, at most. */
const PATIENCE_MS = 1000;
/** The gap between two looks doubles from the first of these to the second. */
const GAP_MS = { first: 1000, longest: 30_000 };

/** Gives undefined if the container cannot be read, or the pod's share has no room for that. Never rejects. */
export type ReadUsage = () => Promise<Usage | undefined>;

/**
 * Finds the cause of one run of timeouts. A look is two readings of the container: one as an attempt begins, and one
 * when that has timed out too. So it covers just the time in which the app failed to answer.
 */
export class Investigation {
  readonly #read: ReadUsage;
  readonly #clock: Clock;
  #finding: Finding | undefined;
  #baseline: Promise<Usage | undefined> | undefined;
  #looking: Promise<void> | undefined;
  #hasLooked = false;
  #nextLookAt = -Infinity;
  #gapMs = GAP_MS.first;
  #queue: AcceptQueue | undefined;
  #queueBefore: AcceptQueue | undefined;

  /** `symptom` is how the attempts time out. */
  constructor(
    readonly symptom: string,
    read: ReadUsage,
    clock: Clock,
  ) {
    this.#read = read;
    this.#clock = clock;
  }

  /** The attempt does not wait for the reading. `isShown` says that its failure may be written. */
  onAttemptBegan(isShown: boolean): void {
    const isLastChance = isShown && !this.#finding && this.#gapMs < GAP_MS.longest / 4;
    if (!this.#looking && (isLastChance || this.#clock.now() >= this.#nextLookAt)) this.#baseline ??= this.#read();
  }

  /** It waits for a look only if the failure may be written with no cause, since a later write would be one too many. */
  async onTimeout(queue: AcceptQueue | undefined, isShown: boolean): Promise<Finding | undefined> {
    [this.#queueBefore, this.#queue] = [this.#queue, queue];
    // With no attempt to look at yet, the moments after this one must do.
    if (isShown && !this.#hasLooked && !this.#looking) this.#baseline ??= this.#read();
    const baseline = this.#baseline;
    this.#baseline = undefined;
    if (baseline) this.#looking = this.#look(baseline).finally(() => (this.#looking = undefined));
    if (isShown && !this.#finding && this.#looking) {
      const done = new AbortController();
      await Promise.race([this.#looking, sleep(this.#clock, PATIENCE_MS, done.signal)]);
      done.abort();
    }
    return this.#finding;
  }

  async #look(baseline: Promise<Usage | undefined>): Promise<void> {
    const container = await this.#activitySince(await baseline);
    this.#finding = findCause({ container, queue: this.#queue, queueBefore: this.#queueBefore }, this.#finding);
    this.#hasLooked = true;
    this.#nextLookAt = this.#clock.now() + this.#gapMs;
    this.#gapMs = Math.min(2 * this.#gapMs, GAP_MS.longest);
  }

  async #activitySince(before: Usage | undefined): Promise<ContainerActivity | undefined> {
    let after = before && (await this.#read());
    if (!before || !after) return undefined;
    const shortMs = MIN_WINDOW_MS - (after.beganAtMs - before.endedAtMs);
    if (shortMs > 0) {
      // There is nothing to measure in an app that only sleeps, and its verdict should not wait.
      if (isAsleep(before) && isAsleep(after)) return undefined;
      await sleep(this.#clock, Math.min(shortMs, MIN_WINDOW_MS));
      after = await this.#read();
    }
    return after && activityBetween(before, after);
  }
}

function isAsleep({ threads, isFrozen }: Usage): boolean {
  return !isFrozen && threads.every(({ state }) => state === 'S');
}
