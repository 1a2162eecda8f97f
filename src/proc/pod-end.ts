import { type Clock, sleep } from '../util/clock.js';
import { hasEnded } from './process.js';
import { oldestFirst, type Scanner } from './scanner.js';

const LOOK_EVERY_MS = 20;

/** Resolves once no process is left in the pod's cgroup, which is seconds before kubelet says so. */
export async function untilPodEnds(podUid: string, scanner: Scanner, clock: Clock, signal: AbortSignal): Promise<void> {
  const isWaiting = (): boolean => !signal.aborted;
  while (isWaiting()) {
    const processes = await oldestFirst((await scanner.scan()).byPod.get(podUid));
    if (processes.length === 0) return;
    for (const process of processes) {
      while (isWaiting() && !(await hasEnded(process))) await sleep(clock, LOOK_EVERY_MS, signal);
    }
  }
}
