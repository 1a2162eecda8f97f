import { readdir } from 'node:fs/promises';
import { paced } from '../paced.js';
import { containerOf } from './cgroup.js';
import { readStart, unlessGone } from './proc.js';

/** Half of Node.js's thread pool. */
const READERS = 2;
export const MAX_CGROUP_BYTES = 64 * 1024;

export type ProcessesByContainer = ReadonlyMap<string, readonly number[]>;

/** Sorts the node's processes by container. One scan serves everyone who asked before it began. */
export class Scanner {
  readonly knownContainers: () => ReadonlySet<string>;
  readonly scan: () => Promise<ProcessesByContainer>;

  /** No scan begins before `allKnown` resolves. */
  constructor(knownContainers: () => ReadonlySet<string>, allKnown: Promise<void> = Promise.resolve()) {
    const scan = paced(() => scanOnce(knownContainers()), 1);
    this.knownContainers = knownContainers;
    this.scan = () => allKnown.then(scan);
  }
}

async function scanOnce(known: ReadonlySet<string>): Promise<ProcessesByContainer> {
  const pids = (await readdir('/proc')).map(Number).filter(Number.isInteger);
  const found = new Map<string, number[]>();
  const reader = async (): Promise<void> => {
    for (let pid = pids.pop(); pid !== undefined; pid = pids.pop()) {
      const cgroups = await unlessGone(readStart(`/proc/${pid}/cgroup`, MAX_CGROUP_BYTES));
      const id = containerOf(cgroups ?? '', known);
      if (id === undefined) continue;
      const siblings = found.get(id) ?? [];
      siblings.push(pid);
      found.set(id, siblings);
    }
  };
  await Promise.all(Array.from({ length: READERS }, reader));
  return found;
}
