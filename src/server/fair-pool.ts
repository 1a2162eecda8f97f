import type { Release } from '../util/semaphore.js';
import type { Share } from './limits.js';

export interface Claim {
  /** The client's address. */
  readonly source: string;
  readonly amount: number;
  /** The claim has been taken away to make room, so its holder must let go of what it stood for. */
  onEvicted(): void;
}

interface Holdings {
  amount: number;
  /** Oldest first. */
  readonly claims: Set<Claim>;
}

/**
 * Connections or bytes, shared among client addresses. When it is full, the address that holds the most gives way.
 * Refusing the newcomer instead would let a flood lock everyone else out.
 */
export class FairPool {
  readonly #share: Share;
  readonly #bySource = new Map<string, Holdings>();
  readonly #waiting = new Map<Claim, () => void>();
  #total = 0;

  constructor(share: Share) {
    this.#share = share;
  }

  /** Always succeeds. An address that is past its share loses its own oldest claims. */
  seize(claim: Claim): Release {
    while (!this.#isWithinShare(claim)) this.#evictFrom(this.#bySource.get(claim.source));
    while (this.#total > 0 && this.#total + claim.amount > this.#share.total) this.#evictFrom(this.#largestHolder());
    const holdings = this.#bySource.get(claim.source) ?? { amount: 0, claims: new Set() };
    this.#bySource.set(claim.source, holdings);
    holdings.claims.add(claim);
    holdings.amount += claim.amount;
    this.#total += claim.amount;
    return () => this.#release(claim);
  }

  /** Like `seize`, but an address that is past its share waits. `onGranted` is called later, and never at once. */
  request(claim: Claim, onGranted: () => void): Release {
    this.#waiting.set(claim, onGranted);
    this.#grantSoon();
    return () => this.#release(claim);
  }

  /** Makes a claim the last of its address to be evicted. */
  renew(claim: Claim): void {
    const claims = this.#bySource.get(claim.source)?.claims;
    if (claims?.delete(claim)) claims.add(claim);
  }

  /** A claim that is larger than the share is allowed, alone. */
  #isWithinShare({ source, amount }: Claim): boolean {
    const holdings = this.#bySource.get(source);
    return !holdings || holdings.amount + amount <= this.#share.perSource;
  }

  #largestHolder(): Holdings {
    return [...this.#bySource.values()].reduce((largest, each) => (each.amount > largest.amount ? each : largest));
  }

  #evictFrom(holdings: Holdings | undefined): void {
    const [oldest] = holdings?.claims ?? [];
    if (!oldest) return;
    this.#release(oldest);
    oldest.onEvicted();
  }

  #release(claim: Claim): void {
    this.#waiting.delete(claim);
    const holdings = this.#bySource.get(claim.source);
    if (!holdings?.claims.delete(claim)) return;
    holdings.amount -= claim.amount;
    this.#total -= claim.amount;
    if (holdings.claims.size === 0) this.#bySource.delete(claim.source);
    this.#grantSoon();
  }

  /** Not at once, since the caller may be in the middle of an eviction. */
  #grantSoon(): void {
    if (this.#waiting.size === 0) return;
    queueMicrotask(() => {
      for (const [claim, onGranted] of this.#waiting) {
        if (!this.#isWithinShare(claim)) continue;
        this.#waiting.delete(claim);
        this.seize(claim);
        onGranted();
      }
    });
  }
}
