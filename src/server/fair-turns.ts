import type { Clock, Timer } from '../util/clock.js';
import { TokenBucket } from '../util/token-bucket.js';
import type { Share } from './limits.js';

/** How many seconds' worth of its share an address can save up. */
const BURST_SECONDS = 2;
/** Stands for what a turn causes but cannot measure: the read before it, and the write after it. */
const OVERHEAD_MS = 0.1;
const LONG_TURN_MS = 50;
const MAX_ACCOUNTS = 1024;

type Work = () => void;

/**
 * Shares CPU time among client addresses. One piece of work runs in each turn of the event loop, for the address that
 * has lately used the least. An address that has used up its share waits.
 */
export class FairTurns {
  readonly #share: Share;
  readonly #clock: Clock;
  readonly #total: TokenBucket;
  /** Least recently charged first. They outlive connections, so that reconnecting clears no debt. */
  readonly #accounts = new Map<string, TokenBucket>();
  readonly #queues = new Map<string, Set<Work>>();
  #isScheduled = false;
  #rest: Timer | undefined;

  constructor(share: Share, clock: Clock) {
    this.#share = share;
    this.#clock = clock;
    this.#total = bucketOf(share.total);
  }

  /** `work` must not throw. Work that is waiting already keeps its place, and runs once. */
  add(source: string, work: Work): void {
    const queue = this.#queues.get(source);
    if (queue) {
      queue.add(work);
      return;
    }
    this.#queues.set(source, new Set([work]));
    this.#schedule();
  }

  remove(source: string, work: Work): void {
    const queue = this.#queues.get(source);
    queue?.delete(work);
    if (queue?.size === 0) this.#queues.delete(source);
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    this.#rest?.cancel();
    setImmediate(() => {
      this.#isScheduled = false;
      this.#runNext();
    });
  }

  #runNext(): void {
    const now = this.#clock.now();
    const source = this.#lightestSource(now);
    if (source === undefined) return;
    const account = this.#accounts.get(source) ?? bucketOf(this.#share.perSource);
    const paidAt = Math.max(account.availableAt(now, 0), this.#total.availableAt(now, 0));
    if (paidAt > now) {
      this.#rest = this.#clock.after(paidAt - now, () => this.#schedule());
      return;
    }
    const [work] = this.#queues.get(source) ?? [];
    if (!work) return;
    this.remove(source, work);
    this.#sendToBack(source);
    this.#charge(source, account, this.#costOf(work));
    if (this.#queues.size > 0) this.#schedule();
  }

  /** Where the event loop turns slowly, even a flood's account is full again by its next turn, so the order decides. */
  #sendToBack(source: string): void {
    const queue = this.#queues.get(source);
    if (queue && this.#queues.delete(source)) this.#queues.set(source, queue);
  }

  /**
   * On a starved node, any turn may be held up, so a short one costs only its CPU time. A long one costs all the time
   * for which it kept the others waiting. Otherwise it would be paid for before it ended.
   */
  #costOf(work: Work): number {
    const [began, cpuBefore] = [this.#clock.now(), this.#clock.cpuMs()];
    work();
    const cpuMs = this.#clock.cpuMs() - cpuBefore;
    return OVERHEAD_MS + (cpuMs > LONG_TURN_MS ? this.#clock.now() - began : cpuMs);
  }

  /** Of those that wait, the one whose account will be full the soonest. */
  #lightestSource(now: number): string | undefined {
    let lightest: { source: string; fullAt: number } | undefined;
    for (const source of this.#queues.keys()) {
      const fullAt = this.#accounts.get(source)?.availableAt(now, this.#share.perSource * BURST_SECONDS) ?? now;
      if (!lightest || fullAt < lightest.fullAt) lightest = { source, fullAt };
    }
    return lightest?.source;
  }

  #charge(source: string, account: TokenBucket, ms: number): void {
    const now = this.#clock.now();
    account.spend(ms, now);
    // One long turn must not put every other address in debt too.
    this.#total.spend(Math.min(ms, this.#share.perSource * BURST_SECONDS), now);
    this.#accounts.delete(source);
    this.#accounts.set(source, account);
    const [oldest] = this.#accounts.keys();
    if (oldest !== undefined && this.#accounts.size > MAX_ACCOUNTS) this.#accounts.delete(oldest);
  }
}

function bucketOf(msPerSecond: number): TokenBucket {
  return new TokenBucket(msPerSecond * BURST_SECONDS, msPerSecond);
}
