import type { PodEvent } from '../../conditions/types.js';

/** A pass that takes this much of its timeout is near it. */
const NEAR = 2 / 3;
/** So many near passes among the latest make a pattern. One alone is often an app that is warming up. */
const PATTERN = { near: 3, among: 10 };
const REPEAT_WARNING_MS = 30 * 60_000;
/** The slowest pass is remembered for one to two of these, which is longer than any usual scrape interval. */
const SPAN_MS = 150_000;

export function isNearTimeout(usedShare: number): boolean {
  return usedShare >= NEAR;
}

/** How close one probe's passes come to their timeout. */
export class Headroom {
  #passes = 0;
  /** The latest near passes, each with its place in the count. */
  #near: { readonly pass: number; readonly usedShare: number }[] = [];
  #warnedAt = -Infinity;
  #span = -Infinity;
  #slowest = 0;
  #slowestOfSpanBefore = 0;

  /** Several of the latest passes were near the timeout. */
  get isTight(): boolean {
    const oldest = this.#near.at(-PATTERN.near);
    return oldest !== undefined && this.#passes - oldest.pass < PATTERN.among;
  }

  /** The share of its timeout that the slowest recent pass took. Undefined if there has been none lately. */
  slowestAt(now: number): number | undefined {
    const spansSince = Math.floor(now / SPAN_MS) - this.#span;
    if (spansSince > 1) return undefined;
    return spansSince === 1 ? this.#slowest : Math.max(this.#slowest, this.#slowestOfSpanBefore);
  }

  /** Returns a warning, if one is due. */
  recordPass(usedShare: number, timeoutSeconds: number, now: number): PodEvent | undefined {
    this.#noteSlowest(usedShare, now);
    this.#passes++;
    if (!isNearTimeout(usedShare)) return undefined;
    this.#near = [...this.#near, { pass: this.#passes, usedShare }].slice(-PATTERN.near);
    if (!this.isTight || now - this.#warnedAt < REPEAT_WARNING_MS) return undefined;
    this.#warnedAt = now;
    const seconds = Math.max(...this.#near.map((each) => each.usedShare)) * timeoutSeconds;
    const message =
      `it passes, but close to its timeout of ${timeoutSeconds} s, with answers that take up to ` +
      `${Number(seconds.toPrecision(2))} s: raise timeoutSeconds, or find what slows the app`;
    return { type: 'Warning', reason: 'ProbeNearTimeout', message };
  }

  #noteSlowest(usedShare: number, now: number): void {
    const span = Math.floor(now / SPAN_MS);
    if (span !== this.#span) {
      this.#slowestOfSpanBefore = span === this.#span + 1 ? this.#slowest : 0;
      this.#slowest = 0;
      this.#span = span;
    }
    this.#slowest = Math.max(this.#slowest, usedShare);
  }
}
