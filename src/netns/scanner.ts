import { readdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { containerOf } from './cgroup.js';
import { readStart, unlessGone } from './proc.js';

/** Half of Node.js's thread pool. */
const READERS = 2;
const MAX_REST_MS = 500;
export const MAX_CGROUP_BYTES = 64 * 1024;

export type ProcessesByContainer = ReadonlyMap<string, readonly number[]>;

/** Sorts the node's processes by container. One scan serves everyone who asked before it began. */
export class Scanner {
  #previous: Promise<unknown> = Promise.resolve();
  #next: Promise<ProcessesByContainer> | undefined;
  #restsUntil = 0;

  constructor(readonly knownContainers: () => ReadonlySet<string>) {}

  scan(): Promise<ProcessesByContainer> {
    if (this.#next) return this.#next;
    const scan = this.#previous.then(async () => {
      const restMs = this.#restsUntil - performance.now();
      if (restMs > 0) await sleep(restMs);
      this.#next = undefined;
      const began = performance.now();
      try {
        return await scanOnce(this.knownContainers());
      } finally {
        // Resting as long as the scan took bounds its cost when pods keep coming.
        const ended = performance.now();
        this.#restsUntil = ended + Math.min(ended - began, MAX_REST_MS);
      }
    });
    this.#previous = scan.catch(() => undefined);
    return (this.#next = scan);
  }
}

async function scanOnce(known: ReadonlySet<string>): Promise<ProcessesByContainer> {
  const pids = (await readdir('/proc')).map(Number).filter(Number.isInteger);
  const found = new Map<string, number[]>();
  const reader = async (): Promise<void> => {
    for (let pid = pids.pop(); pid !== undefined; pid = pids.pop()) {
      const cgroups = await unlessGone(readStart(`/proc/${pid}/cgroup`, MAX_CGROUP_BYTES));
      const id = containerOf(cgroups ?? '', known);
      if (id !== undefined && !found.get(id)?.push(pid)) found.set(id, [pid]);
    }
  };
  await Promise.all(Array.from({ length: READERS }, reader));
  return found;
}
