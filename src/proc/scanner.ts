import { readdir, readFile } from 'node:fs/promises';
import type { Clock } from '../util/clock.js';
import { paced } from '../util/paced.js';
import { containerOf, type ContainerRef, keyOf, mayHideContainer, podOf } from './cgroup.js';
import { isInit, liveThreadOf, readStart, statOf, type Task, unlessGoneOrHidden } from './process.js';

/** A read takes four turns of the event loop, and a busy agent makes ten turns a second. So many go on at once. */
const READERS = 64;
/** A container that has just started is most often among the first few. */
const FIRST_BATCH = 4;
/** Short searches take half of the time at most, and a new container waits little after a long one. */
const REST = { factor: 1, mostMs: 500 };
const MAX_CGROUP_BYTES = 64 * 1024;
/** How far back a container that has just started is looked for, before every process is read. */
const NEWEST_PROCESSES = 256;

export interface ContainerProcess extends Task {
  /** It is process 1 of the container's PID namespace, so the container ends when it does. */
  readonly isInit: boolean;
}

interface Scan {
  /** By `keyOf`. */
  readonly byContainer: ReadonlyMap<string, readonly number[]>;
  readonly byPod: ReadonlyMap<string, readonly number[]>;
}

/** Finds containers' processes in /proc. One search serves everyone who asked before it began. */
export class Scanner {
  readonly #allKnown: Promise<void>;
  readonly #scanAll: () => Promise<Scan>;
  readonly #scanNewest: () => Promise<Map<string, ContainerProcess>>;
  #wanted = new Set<string>();

  /** No search begins before `allKnown` resolves. */
  constructor(clock: Clock, knownContainers: () => ReadonlySet<string>, allKnown: Promise<void> = Promise.resolve()) {
    const findWanted = (): Promise<Map<string, ContainerProcess>> => {
      const wanted = this.#wanted;
      this.#wanted = new Set();
      return findInits(wanted, knownContainers());
    };
    this.#allKnown = allKnown;
    this.#scanAll = paced(clock, () => scanAll(knownContainers()), REST);
    this.#scanNewest = paced(clock, findWanted, REST);
  }

  /** The first process of a container that has just started, at a cost that no other pod's processes add to. */
  async newInitOf(container: ContainerRef): Promise<ContainerProcess | undefined> {
    await this.#allKnown;
    this.#wanted.add(keyOf(container));
    return (await this.#scanNewest()).get(keyOf(container));
  }

  /** Reads every process of the node. */
  async scan(): Promise<Scan> {
    await this.#allKnown;
    return this.#scanAll();
  }

  async firstProcessOf(container: ContainerRef): Promise<ContainerProcess | undefined> {
    const init = await this.newInitOf(container);
    if (init) return init;
    const [oldest] = await oldestFirst((await this.scan()).byContainer.get(keyOf(container)));
    return oldest && { ...oldest, isInit: (await unlessGoneOrHidden(isInit(oldest.pid))) === true };
  }
}

/** Leaves out those that have ended. */
export async function oldestFirst(pids: readonly number[] = []): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const pid of pids) {
    const stat = await unlessGoneOrHidden(statOf(pid));
    if (stat && !(stat.isZombie && stat.threads <= 1)) tasks.push({ pid, startTime: stat.startTime });
  }
  return tasks.sort((a, b) => a.startTime - b.startTime || a.pid - b.pid);
}

export async function cgroupsOf(pid: number): Promise<string> {
  return (await unlessGoneOrHidden(readStart(`/proc/${pid}/cgroup`, MAX_CGROUP_BYTES))) ?? '';
}

async function allPids(): Promise<number[]> {
  return (await readdir('/proc')).map(Number).filter(Number.isInteger);
}

async function findInits(wanted: Set<string>, known: ReadonlySet<string>): Promise<Map<string, ContainerProcess>> {
  const pids = (await allPids()).sort((a, b) => a - b);
  // PIDs are handed out in a circle, and this file ends with the latest.
  const latest = Number((await readFile('/proc/loadavg', 'latin1')).split(' ').at(-1));
  const oldestToNewest = [...pids.filter((pid) => pid > latest), ...pids.filter((pid) => pid <= latest)];
  const found = new Map<string, ContainerProcess>();
  const look = async (pid: number): Promise<void> => {
    const key = containerKeyIn(await cgroupsOf(pid), known);
    if (key === undefined || !wanted.has(key) || !(await unlessGoneOrHidden(isInit(pid)))) return;
    const [task] = await oldestFirst([pid]);
    if (task) found.set(key, { ...task, isInit: true });
  };
  const newest = oldestToNewest.slice(-NEWEST_PROCESSES).reverse();
  for (let size = FIRST_BATCH; newest.length > 0 && found.size < wanted.size; size = Math.min(2 * size, READERS)) {
    await Promise.all(newest.splice(0, size).map(look));
  }
  return found;
}

async function scanAll(known: ReadonlySet<string>): Promise<Scan> {
  const pids = await allPids();
  const [byContainer, byPod] = [new Map<string, number[]>(), new Map<string, number[]>()];
  const reader = async (): Promise<void> => {
    for (let pid = pids.pop(); pid !== undefined; pid = pids.pop()) {
      const cgroups = await cgroupsOfLiveThread(pid);
      add(byContainer, containerKeyIn(cgroups, known), pid);
      add(byPod, podOf(cgroups), pid);
    }
  };
  await Promise.all(Array.from({ length: READERS }, reader));
  return { byContainer, byPod };
}

function containerKeyIn(cgroups: string, known: ReadonlySet<string>): string | undefined {
  const container = containerOf(cgroups, known);
  return container && keyOf(container);
}

async function cgroupsOfLiveThread(pid: number): Promise<string> {
  const cgroups = await cgroupsOf(pid);
  const thread = mayHideContainer(cgroups) ? await unlessGoneOrHidden(liveThreadOf(pid)) : undefined;
  return thread && thread.pid !== pid ? cgroupsOf(thread.pid) : cgroups;
}

function add(groups: Map<string, number[]>, key: string | undefined, pid: number): void {
  if (key === undefined) return;
  const group = groups.get(key) ?? [];
  group.push(pid);
  groups.set(key, group);
}
