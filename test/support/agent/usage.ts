// What the node would show of a container that keeps doing one thing, as a function of the time.
import type { Thread } from '../../../src/proc/threads.js';
import type { Usage } from '../../../src/proc/usage.js';

const FIRST_PID = 100;
/** Every total starts from this, so that a rule which reads a total in place of a difference is caught. */
const PAST = 1e9;

/** Each number is a share of the time, or a count for each second. */
export interface Doing {
  threads?: (Partial<Thread> & { runs?: number; waits?: number })[];
  cpu?: { active?: number; throttledPeriods?: number; throttled?: number; limitCores?: number };
  podThrottled?: number;
  memory?: { full?: number; faults?: number; refaults?: number; stalled?: number };
  isFrozen?: boolean;
}

export function usageOf({ threads = [{}], cpu, podThrottled, memory, isFrozen = false }: Doing) {
  return (now: number): Usage => {
    const total = (rate = 0, per = 1) => PAST + Math.round((rate * now) / per);
    const cpuOf = ({ active = 1, throttledPeriods, throttled, limitCores = 0.02 }: NonNullable<Doing['cpu']>) => ({
      limitCores,
      periodMs: 100,
      periods: total(active, 100),
      throttledPeriods: total(throttledPeriods, 100),
      throttledMs: total(throttled),
    });
    return {
      beganAtMs: PAST + now,
      endedAtMs: PAST + now,
      cpu: cpu && cpuOf(cpu),
      podCpu: cpuOf({ throttledPeriods: podThrottled && 1, throttled: podThrottled }),
      memory: memory && {
        limitBytes: 2 ** 25,
        usedBytes: (memory.full ?? 1) * 2 ** 25,
        majorFaults: total(memory.faults, 1000),
        refaults: total(memory.refaults ?? memory.faults, 1000),
        stalledMs: total(memory.stalled),
      },
      isFrozen,
      firstPid: FIRST_PID,
      threads: threads.map(({ runs, waits, ...fields }, index) => ({
        id: FIRST_PID + index,
        parentPid: index === 0 ? 1 : FIRST_PID,
        state: 'S',
        nice: 0,
        startedAtMs: 0,
        ranMs: total(runs),
        waitedMs: total(waits),
        ...fields,
      })),
    };
  };
}

export const throttledIn = (share: number): Doing => ({
  cpu: { throttledPeriods: share, throttled: share },
  threads: [{ state: 'R', runs: 0.02, waits: 0.98 }],
});
