// Every rule from evidence to the likely cause of a timeout. No cause is better than a wrong one.
import type { AcceptQueue } from '../../net/pod-transport.js';
import type { CpuCounters } from '../../proc/cgroup-counters.js';
import type { TimeoutCause } from '../../util/failure-causes.js';
import type { ContainerActivity, Evidence, ThreadActivity } from './evidence.js';

/** A cause that has been named stays while its evidence is this strong, so that a borderline figure causes no writes. */
const STRENGTH_TO_KEEP = 0.5;

export interface Finding {
  readonly cause: TimeoutCause;
  /** The figure and the next step. conditions/figures.ts must know the form of each figure that can drift. */
  readonly sentence: string;
}

/** At a strength of 1, the evidence is just enough to name the cause. */
type Rule = (evidence: Evidence) => { strength: number; sentence: string } | undefined;

/** A cause comes before those that it brings about: a stopped process fills its queue, and paging burns CPU. */
const RULES: Record<TimeoutCause, Rule> = {
  frozen: ({ container }) => {
    if (!container?.wasFrozenThroughout) return undefined;
    return { strength: 1, sentence: 'its cgroup is frozen, so none of its threads can run: resume the container' };
  },

  stopped: ({ container, queue }) => {
    const threads = container?.threads ?? [];
    const stopped = threads.filter((thread) => thread.ranMs === 0 && readingsIn('Tt', thread) === 2);
    // Which process listens is not known. But if the connection was accepted, it was not a stopped one.
    const isTheServer = (queue?.waiting ?? 0) > 0 || stopped.length === threads.length;
    if (!isTheServer || !stopped.some(({ isOfTheApp }) => isOfTheApp)) return undefined;
    const figure = `${stopped.length} of ${threads.length} threads`;
    return {
      strength: 1,
      sentence: `its process is stopped (${figure}), as by SIGSTOP or a debugger: send it SIGCONT, or restart it`,
    };
  },

  memory_pressure: ({ container }) => {
    if (!container?.memory) return undefined;
    const { memory, threads, windowMs } = container;
    // The pod has the same limit and meets it first, so the container's count of hits can stay at zero.
    const isNearLimit = memory.usedBytes >= 0.85 * memory.limitBytes;
    // A page cache that fills the limit is normal, and so is reading a page once. Only waiting for it again is not.
    if (!isNearLimit || !threads.some((thread) => readingsIn('RD', thread) > 0)) return undefined;
    const faultsPerSecond = (Math.min(memory.majorFaults, memory.refaults) / windowMs) * 1000;
    const [byStalls, byFaults] = [memory.stalledMs / windowMs / 0.25, faultsPerSecond / 50];
    const figure =
      byStalls >= Math.min(byFaults, 1)
        ? `waited for memory ${percent(memory.stalledMs, windowMs)} of the time`
        : `had to read pages back in ${Math.round(faultsPerSecond)} times a second`;
    return {
      strength: Math.max(byStalls, byFaults),
      sentence: `it is at its memory limit of ${Math.round(memory.limitBytes / 2 ** 20)}Mi, and ${figure}: raise the limit`,
    };
  },

  cpu_throttled: ({ container }) => {
    if (!container?.cpu) return undefined;
    const { windowMs } = container;
    const cpu = withPodsThrottling(container.cpu, container.podCpu);
    // The kernel counts only periods in which the container ran, so one brief wake-up would be "1 of 1".
    const byPeriods = (cpu.throttledPeriods * cpu.periodMs) / windowMs / 0.5;
    const byTime = cpu.throttledMs / windowMs / 0.25;
    const limit = Number.isInteger(cpu.limitCores) ? cpu.limitCores : `${Math.round(cpu.limitCores * 1000)}m`;
    const figure = `${cpu.throttledPeriods} of ${Math.max(cpu.periods, cpu.throttledPeriods)} periods`;
    return {
      strength: Math.min(byPeriods, byTime),
      sentence: `its CPU limit of ${limit} throttled it in ${figure}: raise the limit or the timeout`,
    };
  },

  cpu_wait: ({ container }) => {
    if (!container) return undefined;
    const { windowMs } = container;
    const waitedMs = longestWaitMs(container);
    return {
      strength: waitedMs / windowMs / 0.5,
      sentence: `it waited for a CPU ${percent(waitedMs, windowMs)} of the time: raise its CPU request, or move work off the node`,
    };
  },

  io_wait: ({ container }) => {
    if (!container) return undefined;
    const { threads, windowMs } = container;
    const idle = threads.filter(({ ranMs, isBackground }) => !isBackground && ranMs < 0.25 * windowMs);
    const readings = Math.max(0, ...idle.map((thread) => readingsIn('D', thread)));
    const figure = `${idle.filter((thread) => readingsIn('D', thread) === readings).length} of ${threads.length} threads`;
    return {
      strength: readings / 2,
      sentence: `it waits on I/O (${figure} in uninterruptible sleep): look at its volumes and the node's disks`,
    };
  },

  accept_queue_full: ({ queue, queueBefore }) => {
    // A connection that was made found room, and may itself have been the last that did.
    if (!queue || !isFull(queue) || (queue.wasConnected && !isFull(queueBefore))) return undefined;
    const figure = `${queue.waiting} connections against a backlog of ${queue.backlog}`;
    return {
      strength: 1,
      sentence: `its accept queue is full, with ${figure}: give it more workers, or find what keeps it from accepting`,
    };
  },
};

/** `held` is what was found before, for the same run of timeouts. It is given back as it is while its cause holds. */
export function findCause(evidence: Evidence, held: Finding | undefined): Finding | undefined {
  for (const [cause, rule] of Object.entries(RULES) as [TimeoutCause, Rule][]) {
    const { strength = 0, sentence = '' } = rule(evidence) ?? {};
    if (cause === held?.cause && strength >= STRENGTH_TO_KEEP) return held;
    if (strength >= 1) return { cause, sentence };
  }
  return undefined;
}

/**
 * A container that is alone in its pod has its limit twice, and the kernel may throttle it under either. A sibling
 * can use up the pod's limit too, so only the periods in which the container ran count.
 */
function withPodsThrottling(cpu: CpuCounters, podCpu: CpuCounters | undefined): CpuCounters {
  if (podCpu?.limitCores !== cpu.limitCores) return cpu;
  return {
    ...cpu,
    throttledPeriods: Math.max(cpu.throttledPeriods, Math.min(podCpu.throttledPeriods, cpu.periods)),
    throttledMs: Math.max(cpu.throttledMs, podCpu.throttledMs),
  };
}

/** Of a thread that wanted a CPU nearly all the time, and still does. One that also slept was slow for another reason. */
function longestWaitMs({ threads, windowMs, cpu, podCpu }: ContainerActivity): number {
  const eager = threads.filter(
    ({ state, ranMs, waitedMs, isBackground }) => state === 'R' && !isBackground && ranMs + waitedMs >= 0.7 * windowMs,
  );
  // The kernel counts being throttled as waiting.
  const throttledMs = (cpu?.throttledMs ?? 0) + (podCpu?.throttledMs ?? 0);
  return Math.max(0, ...eager.map(({ waitedMs }) => Math.min(waitedMs, windowMs) - throttledMs));
}

/** In how many of the two readings the thread had one of these states. */
function readingsIn(states: string, { stateBefore, state }: ThreadActivity): number {
  return [stateBefore, state].filter((each) => each !== undefined && states.includes(each)).length;
}

/** Linux lets in one more than the backlog. */
function isFull(queue: AcceptQueue | undefined): boolean {
  return queue !== undefined && queue.waiting > queue.backlog;
}

function percent(part: number, whole: number): string {
  return `${Math.min(Math.round((100 * part) / whole), 100)}%`;
}
