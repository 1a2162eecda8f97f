// What the node knows of a container's CPU, memory and threads at one moment.
import { uptime } from 'node:os';
import { Semaphore } from '../util/semaphore.js';
import {
  type CpuCounters,
  cpuCountersOf,
  isFrozen,
  type MemoryCounters,
  memoryCountersOf,
  threadIdsOf,
} from './cgroup-counters.js';
import type { CgroupFolder, CgroupTree, Controller } from './cgroup-tree.js';
import { cgroupsOf, type Scanner } from './scanner.js';
import { type Thread, threadOf } from './threads.js';

/** Of the oldest, and as many of the newest. A pod chooses how many it has. */
const THREADS_AT_EACH_END = 32;
/** As many as a pod can have probes. */
const MAX_CONTAINERS_KEPT = 16;
/** On the whole node. Each holds a descriptor for each of its threads. */
const readers = new Semaphore(8);

export interface Usage {
  /** When the reading began and ended, in ms since boot. On a starved node the two are far apart. */
  readonly beganAtMs: number;
  readonly endedAtMs: number;
  readonly cpu: CpuCounters | undefined;
  readonly podCpu: CpuCounters | undefined;
  readonly memory: MemoryCounters | undefined;
  readonly isFrozen: boolean;
  readonly firstPid: number;
  readonly threads: readonly Thread[];
}

interface Place extends Record<Controller, CgroupFolder | undefined> {
  readonly firstPid: number;
}

/** Reads one pod's containers, one at a time. So a pod that makes a read hang holds up no other pod's. */
export class UsageReader {
  readonly #podUid: string;
  readonly #scanner: Pick<Scanner, 'firstProcessOf'>;
  readonly #tree: CgroupTree;
  readonly #turn = new Semaphore(1);
  /** By container ID. A failed search is kept too, since it may have read every process of the node. */
  readonly #places = new Map<string, Place | undefined>();
  readonly #readings = new Map<string, Promise<Usage | undefined>>();

  constructor(podUid: string, scanner: Pick<Scanner, 'firstProcessOf'>, tree: CgroupTree) {
    this.#podUid = podUid;
    this.#scanner = scanner;
    this.#tree = tree;
  }

  /** One reading serves all who ask while it lasts. Undefined if the container's cgroup is not found. Never rejects. */
  read(containerId: string): Promise<Usage | undefined> {
    const reading =
      this.#readings.get(containerId) ??
      this.#turn
        .run(() => this.#read(containerId))
        .catch(() => undefined)
        .finally(() => this.#readings.delete(containerId));
    this.#readings.set(containerId, reading);
    return reading;
  }

  async #read(containerId: string): Promise<Usage | undefined> {
    if (!this.#places.has(containerId)) {
      if (this.#places.size >= MAX_CONTAINERS_KEPT) this.#places.clear();
      this.#places.set(containerId, await this.#find(containerId));
    }
    const place = this.#places.get(containerId);
    return place && readers.run(() => usageAt(place));
  }

  async #find(containerId: string): Promise<Place | undefined> {
    const first = await this.#scanner.firstProcessOf({ podUid: this.#podUid, containerId });
    if (!first) return undefined;
    const cgroups = await cgroupsOf(first.pid);
    const controllers = ['cpu', 'memory', 'freezer'] as const;
    const [cpu, memory, freezer] = await Promise.all(
      controllers.map((controller) => this.#tree.folderOf(cgroups, containerId, controller)),
    );
    return { firstPid: first.pid, cpu, memory, freezer };
  }
}

async function usageAt(place: Place): Promise<Usage | undefined> {
  if (!place.cpu) return undefined;
  const beganAtMs = uptime() * 1000;
  const [cpu, podCpu, memory, frozen, threads] = await Promise.all([
    cpuCountersOf(place.cpu.path, place.cpu.isV2),
    cpuCountersOf(place.cpu.podPath, place.cpu.isV2),
    place.memory && memoryCountersOf(place.memory),
    place.freezer !== undefined && isFrozen(place.freezer),
    someThreadsIn(place.cpu, place.firstPid),
  ]);
  const { firstPid } = place;
  return { beganAtMs, endedAtMs: uptime() * 1000, cpu, podCpu, memory, isFrozen: frozen, firstPid, threads };
}

async function someThreadsIn(folder: CgroupFolder, firstPid: number): Promise<Thread[]> {
  const all = await threadIdsOf(folder);
  const first = all.filter((id) => id === firstPid);
  const ids = new Set([...first, ...all.slice(0, THREADS_AT_EACH_END), ...all.slice(-THREADS_AT_EACH_END)]);
  return (await Promise.all([...ids].map(threadOf))).filter((thread) => thread !== undefined);
}
