import { TokenBucket } from '../../util/token-bucket.js';
import { SHARES } from './limits.js';

/** A pod's attempts go on while its debt would be repaid within this time. */
const CREDIT_MS = 1000;

/** The pods that are using more CPU than their own share, and so divide the node's spare. */
export class CpuBorrowers {
  readonly #until = new Map<CpuAccount, number>();

  /** It can include some that have repaid, until any pod next borrows. */
  get size(): number {
    return this.#until.size;
  }

  /** How many there are, with this one. */
  count(account: CpuAccount, now: number): number {
    for (const [other, until] of this.#until) if (until <= now) this.#until.delete(other);
    return this.#until.size + (this.#until.has(account) ? 0 : 1);
  }

  /** It stays counted a little past its debt, or pods that borrow little but often would each get the whole spare. */
  add(account: CpuAccount, repaidAt: number): void {
    this.#until.set(account, repaidAt + CREDIT_MS);
  }

  remove(account: CpuAccount): void {
    this.#until.delete(account);
  }
}

/**
 * The CPU time that one pod has cost. What its own share does not cover is a debt, which it repays by waiting. Times are
 * those of `NodeSpare.earningTimeAt`.
 */
export class CpuAccount {
  readonly #borrowers: CpuBorrowers;
  readonly #own = new TokenBucket(SHARES.cpuBurstMs, SHARES.cpuMsPerSecond);
  #repaidAt = -Infinity;

  constructor(borrowers: CpuBorrowers) {
    this.#borrowers = borrowers;
  }

  /** When the pod's next attempt may begin. */
  get resumesAt(): number {
    return this.#repaidAt - CREDIT_MS;
  }

  isInDebt(now: number): boolean {
    return now < this.#repaidAt;
  }

  hasSaved(cpuMs: number, now: number): boolean {
    return this.#own.availableAt(now, cpuMs) <= now;
  }

  charge(cpuMs: number, now: number): void {
    const borrowedMs = cpuMs - this.#own.takeUpTo(cpuMs, now);
    if (borrowedMs <= 0) return;
    const msPerSecond = SHARES.spareCpuMsPerSecond / this.#borrowers.count(this, now);
    this.#repaidAt = Math.max(this.#repaidAt, now) + (borrowedMs / msPerSecond) * 1000;
    this.#borrowers.add(this, this.#repaidAt);
  }

  close(): void {
    this.#borrowers.remove(this);
  }
}
