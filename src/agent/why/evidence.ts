// What changed in a container between two readings. It does no I/O.
import type { AcceptQueue } from '../../net/pod-transport.js';
import type { CpuCounters, MemoryCounters } from '../../proc/cgroup-counters.js';
import type { Thread } from '../../proc/threads.js';
import type { Usage } from '../../proc/usage.js';

/** What one thread did meanwhile. */
export interface ThreadActivity {
  /** Undefined for one that has started since. */
  readonly stateBefore: string | undefined;
  readonly state: string;
  readonly ranMs: number;
  readonly waitedMs: number;
  /** Its process is the container's first, or comes from it, and was not started by `kubectl exec` or a hook. */
  readonly isOfTheApp: boolean;
  /** It has asked for less CPU than the container's first thread. */
  readonly isBackground: boolean;
}

/** The counters hold differences, and the limits are as they stand now. */
export interface ContainerActivity {
  readonly windowMs: number;
  readonly cpu: CpuCounters | undefined;
  readonly podCpu: CpuCounters | undefined;
  readonly memory: MemoryCounters | undefined;
  readonly wasFrozenThroughout: boolean;
  readonly threads: readonly ThreadActivity[];
}

export interface Evidence {
  /** Undefined if it cannot be read, or the probe follows several containers. */
  readonly container: ContainerActivity | undefined;
  /** The listener's, at this timeout and at the one before. */
  readonly queue: AcceptQueue | undefined;
  readonly queueBefore: AcceptQueue | undefined;
}

export function activityBetween(before: Usage, after: Usage): ContainerActivity {
  return {
    // The longest that it can have been, so that no share of it is overstated.
    windowMs: after.endedAtMs - before.beganAtMs,
    cpu: cpuBetween(before.cpu, after.cpu),
    podCpu: cpuBetween(before.podCpu, after.podCpu),
    memory: memoryBetween(before.memory, after.memory),
    wasFrozenThroughout: before.isFrozen && after.isFrozen,
    threads: threadsBetween(before, after),
  };
}

function cpuBetween(before: CpuCounters | undefined, after: CpuCounters | undefined): CpuCounters | undefined {
  if (!before || !after) return undefined;
  return {
    ...after,
    periods: after.periods - before.periods,
    throttledPeriods: after.throttledPeriods - before.throttledPeriods,
    throttledMs: after.throttledMs - before.throttledMs,
  };
}

function memoryBetween(
  before: MemoryCounters | undefined,
  after: MemoryCounters | undefined,
): MemoryCounters | undefined {
  if (!before || !after) return undefined;
  return {
    ...after,
    refaults: after.refaults - before.refaults,
    majorFaults: after.majorFaults - before.majorFaults,
    stalledMs: after.stalledMs - before.stalledMs,
  };
}

function threadsBetween(before: Usage, after: Usage): ThreadActivity[] {
  const earlier = new Map(before.threads.map((thread) => [thread.id, thread]));
  const ofTheApp = threadsOfTheApp(after);
  const firstNice = after.threads.find(({ id }) => id === after.firstPid)?.nice ?? 0;
  return after.threads.flatMap((thread): ThreadActivity[] => {
    const old = earlier.get(thread.id);
    // Only some threads are read, and an old one's totals say nothing of this time.
    if (!old && thread.startedAtMs < before.beganAtMs) return [];
    const ranMs = thread.ranMs - (old?.ranMs ?? 0);
    const hasWaitedThroughout = old?.state === 'R' && thread.state === 'R' && ranMs === 0;
    const waitedMs = hasWaitedThroughout ? after.beganAtMs - before.endedAtMs : thread.waitedMs - (old?.waitedMs ?? 0);
    const [isOfTheApp, isBackground] = [ofTheApp.has(thread.id), thread.nice > firstNice];
    return [{ stateBefore: old?.state, state: thread.state, ranMs, waitedMs, isOfTheApp, isBackground }];
  });
}

function threadsOfTheApp({ firstPid, threads }: Usage): Set<number> {
  const ids = new Set([firstPid]);
  const childrenOf = (pid: number): Thread[] => threads.filter(({ parentPid }) => parentPid === pid);
  // A Set's loop also visits what is added to it.
  for (const id of ids) for (const child of childrenOf(id)) ids.add(child.id);
  return ids;
}
