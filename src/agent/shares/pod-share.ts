import type { CostMeter } from '../../probes/types.js';
import type { Clock, Timer } from '../../util/clock.js';
import { CpuAccount } from './cpu-account.js';
import { SHARES } from './limits.js';
import type { Borrower, NodeSpare } from './node-spare.js';

/** A shorter wait for a connection or a turn is not worth telling of. */
const NOTABLE_WAIT_MS = 1000;
/** What any attempt costs. Charging it at once keeps a pod that has just repaid a debt from starting all its probes. */
const ATTEMPT_CPU_MS = 0.1;
/** An attempt may prepare this much without a turn: the limit on connections bounds the sum. */
const UNRESERVED_BYTES = 16 * 1024;
/** What an attempt has prepared stays in memory after it, until the garbage is collected. */
const GARBAGE_MS = 2000;

export type Resource = 'cpu' | 'connections' | 'large replies' | 'memory';

export interface Demand {
  /** How many sockets the attempt will have open at once. */
  readonly connections: number;
  /** It is expected to need more than `smallAttemptBytes`. */
  readonly isLarge: boolean;
  /** What it is expected to prepare for itself alone. */
  readonly bytes: number;
}

/** Permission to run one attempt. */
export interface Permit extends CostMeter {
  /** Whether the attempt has needed more than `smallAttemptBytes`. */
  readonly isLarge: boolean;
  /** What the attempt has asked to `reserve`, if that needs a turn. */
  readonly reservedBytes: number;
  /** It may be called twice. */
  release(): void;
}

interface Waiter {
  readonly demand: Demand;
  readonly since: number;
  readonly admit: (permit: Permit) => void;
}

/**
 * Holds one pod to its share of the agent. All waiting is done before an attempt begins, so an attempt that waits holds
 * no memory and loses none of its timeout. Only the pod's own attempts ever wait for it.
 */
export class PodShare implements Borrower {
  readonly #clock: Clock;
  readonly #spare: NodeSpare;
  readonly #onDelay: (resource: Resource) => void;
  readonly #cpu: CpuAccount;
  readonly #waiters = new Set<Waiter>();
  #openConnections = 0;
  /** The one attempt that may be large. */
  #large: Permit | undefined;
  #turnBytes = 0;
  #timer: Timer | undefined;
  #timerAt = Infinity;

  constructor(clock: Clock, spare: NodeSpare, onDelay: (resource: Resource) => void) {
    this.#clock = clock;
    this.#spare = spare;
    this.#onDelay = onDelay;
    this.#cpu = new CpuAccount(spare.cpuBorrowers);
  }

  get openConnections(): number {
    return this.#openConnections;
  }

  /** Waits until there is room. Gives undefined if `signal` aborts first. */
  admit(demand: Demand, signal: AbortSignal): Promise<Permit | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    if (this.#waiters.size === 0 && !this.#shortOf(demand)) return Promise.resolve(this.#grant(demand));
    return new Promise((resolve) => {
      const settle = (permit?: Permit): void => {
        this.#waiters.delete(waiter);
        signal.removeEventListener('abort', giveUp);
        resolve(permit);
      };
      const giveUp = (): void => settle();
      const waiter = { demand, since: this.#clock.now(), admit: settle };
      signal.addEventListener('abort', giveUp);
      this.#waiters.add(waiter);
      this.admitWaiting();
    });
  }

  /** An extra attempt never waits, and never makes a scheduled one wait. */
  admitExtra(demand: Demand): Permit | undefined {
    const now = this.#earningTime();
    const hasRoom = this.#waiters.size === 0 && !this.#cpu.isInDebt(now) && !this.#shortOf(demand);
    return hasRoom && this.#spare.extraAttempts.take(now) ? this.#grant(demand) : undefined;
  }

  admitWaiting(): void {
    const now = this.#clock.now();
    let lookAgainAt = Infinity;
    for (const { demand, since, admit } of this.#waiters) {
      const resource = this.#shortOf(demand);
      if (!resource) {
        admit(this.#grant(demand));
        continue;
      }
      const notableAt = resource === 'cpu' ? since : since + NOTABLE_WAIT_MS;
      if (now >= notableAt) this.#onDelay(resource);
      else lookAgainAt = Math.min(lookAgainAt, notableAt);
      if (resource === 'cpu') lookAgainAt = now + Math.ceil(this.#cpu.resumesAt - this.#earningTime());
      // Attempts begin in the order in which they came, except that small ones pass a large one.
      if (resource === 'cpu' || resource === 'connections') break;
    }
    if (this.#waiters.size > 0) this.#spare.waiting.add(this);
    else this.#spare.waiting.delete(this);
    this.#wakeAt(lookAgainAt);
  }

  /** For work on the pod's behalf outside an attempt. */
  addCpu(ms: number): void {
    this.#cpu.charge(ms, this.#earningTime());
  }

  /** Whether work that can be left out would fit in the pod's own share, and so delay no attempt. */
  canSpareCpu(ms: number): boolean {
    return this.#cpu.hasSaved(ms, this.#earningTime());
  }

  /** The signals of its waiting attempts must have aborted. */
  close(): void {
    this.admitWaiting();
    this.#cpu.close();
  }

  #earningTime(): number {
    return this.#spare.earningTimeAt(this.#clock.now());
  }

  #shortOf({ connections, isLarge, bytes }: Demand): Resource | undefined {
    if (this.#earningTime() < this.#cpu.resumesAt) return 'cpu';
    if (isLarge && this.#large) return 'large replies';
    const { freeTurnBytes, totalTurnBytes } = this.#spare;
    const hasHadItsTurn = this.#turnBytes > totalTurnBytes / 8;
    if (bytes > 0 && (hasHadItsTurn || Math.min(bytes, totalTurnBytes) > freeTurnBytes)) return 'memory';
    const toBorrow = borrowedFor(this.#openConnections + connections) - borrowedFor(this.#openConnections);
    return toBorrow > this.#spare.connections ? 'connections' : undefined;
  }

  #grant(demand: Demand): Permit {
    let bytes = 0;
    let askedBytes = 0;
    let isReleased = false;
    const permit = {
      isLarge: false,
      reservedBytes: 0,
      addCpu: (ms: number): void => this.addCpu(ms),
      addBytes: (count: number): boolean => {
        bytes += count;
        permit.isLarge = bytes > SHARES.smallAttemptBytes * demand.connections;
        if (permit.isLarge && !isReleased) this.#large ??= permit;
        return !permit.isLarge || this.#large === permit;
      },
      reserve: (count: number): boolean => {
        askedBytes += count;
        permit.reservedBytes = askedBytes > UNRESERVED_BYTES ? askedBytes : 0;
        return permit.reservedBytes <= demand.bytes;
      },
      release: (): void => {
        if (isReleased) return;
        isReleased = true;
        if (this.#large === permit) this.#large = undefined;
        const hadBorrowed = borrowedFor(this.#openConnections) > 0;
        this.#changeConnections(-demand.connections);
        if (demand.bytes > 0) this.#clock.after(GARBAGE_MS, () => this.#endTurn(demand.bytes));
        if (hadBorrowed) this.#spare.offerToWaiting();
        else if (this.#waiters.size > 0) this.admitWaiting();
      },
    };
    if (demand.isLarge) this.#large = permit;
    if (demand.bytes > 0) this.#beginTurn(demand.bytes);
    this.#changeConnections(demand.connections);
    this.addCpu(ATTEMPT_CPU_MS);
    return permit;
  }

  #beginTurn(bytes: number): void {
    this.#turnBytes += bytes;
    this.#spare.freeTurnBytes -= bytes;
    // If it has more attempts waiting, it joins the queue again at the back.
    this.#spare.waiting.delete(this);
  }

  #endTurn(bytes: number): void {
    this.#turnBytes -= bytes;
    this.#spare.freeTurnBytes += bytes;
    this.#spare.offerToWaiting();
  }

  #changeConnections(change: number): void {
    this.#spare.connections -= borrowedFor(this.#openConnections + change) - borrowedFor(this.#openConnections);
    this.#openConnections += change;
  }

  #wakeAt(at: number): void {
    if (at === this.#timerAt) return;
    this.#timer?.cancel();
    this.#timerAt = at;
    if (at === Infinity) return;
    this.#timer = this.#clock.after(at - this.#clock.now(), () => {
      this.#timerAt = Infinity;
      this.admitWaiting();
    });
  }
}

function borrowedFor(openConnections: number): number {
  return Math.max(openConnections - SHARES.connectionsPerPod, 0);
}
