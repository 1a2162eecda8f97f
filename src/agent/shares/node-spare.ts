import { TokenBucket } from '../../util/token-bucket.js';
import { CpuBorrowers } from './cpu-account.js';
import { MEMORY_PARTS, RESTART_INQUIRIES, SHARES } from './limits.js';
import { MemoryLedger } from './memory-ledger.js';

export interface Borrower {
  readonly openConnections: number;
  /** Begins those of its waiting attempts that there is now room for. */
  admitWaiting(): void;
}

/** What the node has beyond its pods' own shares. */
export class NodeSpare {
  readonly cpuBorrowers = new CpuBorrowers();
  readonly extraAttempts = new TokenBucket(SHARES.extraAttemptsPerSecond / 2, SHARES.extraAttemptsPerSecond);
  readonly restartInquiries = new TokenBucket(RESTART_INQUIRIES.node.burst, RESTART_INQUIRIES.node.perSecond);
  /** The pods that have an attempt waiting, for any reason. */
  readonly waiting = new Set<Borrower>();
  readonly records: MemoryLedger;
  readonly cache: MemoryLedger;
  readonly totalTurnBytes: number;
  freeTurnBytes: number;
  connections: number = SHARES.spareConnections;
  readonly #stalledMs: () => number;
  #countedStallsMs = 0;
  #unearnedMs = 0;

  /** `stalledMs` gives the total time for which the agent has been unable to react. */
  constructor(memoryLimit: number, stalledMs: () => number) {
    this.#stalledMs = stalledMs;
    this.records = new MemoryLedger(memoryLimit * MEMORY_PARTS.records);
    this.cache = new MemoryLedger(memoryLimit * MEMORY_PARTS.cache);
    this.totalTurnBytes = this.freeTurnBytes = Math.floor(memoryLimit * MEMORY_PARTS.turns);
  }

  /**
   * The time by which pods earn CPU. A full node's shares add up to more than a core, which the agent may not have. So
   * this runs slowly while the agent is stalled, until the costliest pods wait and the others are on time again.
   */
  earningTimeAt(now: number): number {
    const stalledMs = this.#stalledMs();
    this.#unearnedMs += (stalledMs - this.#countedStallsMs) * (1 - this.#partWhileStalled);
    this.#countedStallsMs = stalledMs;
    return now - this.#unearnedMs;
  }

  /** The pod that has the fewest connections open gets the first offer. */
  offerToWaiting(): void {
    if (this.waiting.size === 0) return;
    for (const pod of [...this.waiting].sort((a, b) => a.openConnections - b.openConnections)) pod.admitWaiting();
  }

  get #partWhileStalled(): number {
    const crowding = Math.max(this.cpuBorrowers.size / SHARES.borrowersWhileStalled, 1);
    return Math.max(SHARES.partWhileStalled / crowding, SHARES.leastPartWhileStalled);
  }
}
