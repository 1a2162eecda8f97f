import { readdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { containerOf } from './cgroup.js';
import { readStart, unlessGone } from './proc.js';

/** Half of Node.js's thread pool. */
const READERS = 2;
export const MAX_CGROUP_BYTES = 64 * 1024;

export type ProcessesByContainer = ReadonlyMap<string, readonly number[]>;

/** Sorts the node's processes by container. One scan serves everyone who asked before it began. */
export class Scanner {
  #previous: Promise<unknown> = Promise.resolve();
  #next: Promise<ProcessesByContainer> | undefined;

  constructor(readonly knownContainers: () => ReadonlySet<string>) {}

  scan(): Promise<ProcessesByContainer> {
    if (this.#next) return this.#next;
    let began = 0;
    const scan = this.#previous.then(() => {
      this.#next = undefined;
      began = performance.now();
      return scanOnce(this.knownContainers());
    });
    // Resting as long as the scan took bounds its cost when pods keep coming.
    const rest = (): Promise<void> => sleep(Math.min(performance.now() - began, 500), undefined, { ref: false });
    this.#previous = scan.then(rest, rest);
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
