/** Allows `burst` at once and `perSecond` from then on. Times are monotonic milliseconds. */
export class TokenBucket {
  readonly #burst: number;
  #perSecond: number;
  #tokens: number;
  #countedAt = 0;

  constructor(burst: number, perSecond: number) {
    this.#burst = burst;
    this.#perSecond = perSecond;
    this.#tokens = burst;
  }

  setRate(perSecond: number, now: number): void {
    this.#refill(now);
    this.#perSecond = perSecond;
  }

  /** Takes one token, if there is a whole one. */
  take(now: number): boolean {
    this.#refill(now);
    if (this.#tokens < 1) return false;
    this.#tokens -= 1;
    return true;
  }

  /** Returns how much it took. */
  takeUpTo(wanted: number, now: number): number {
    this.#refill(now);
    const taken = Math.min(wanted, this.#tokens);
    this.#tokens -= taken;
    return taken;
  }

  /** Takes all of `amount`, on credit if it must. Returns when that will be paid back, which is `now` with no debt. */
  spend(amount: number, now: number): number {
    this.#refill(now);
    this.#tokens -= amount;
    return this.availableAt(now, 0);
  }

  /** The earliest time, from `now` on, at which there are that many tokens. */
  availableAt(now: number, amount = 1): number {
    this.#refill(now);
    return now + (Math.max(amount - this.#tokens, 0) / this.#perSecond) * 1000;
  }

  #refill(now: number): void {
    this.#tokens = Math.min(this.#burst, this.#tokens + ((now - this.#countedAt) / 1000) * this.#perSecond);
    this.#countedAt = now;
  }
}
