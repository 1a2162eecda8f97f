import { type PlannedProbe, probesIn } from '../spec/types.js';
import type { PodView } from './view.js';

/**
 * The IDs of the running containers whose exit is sure to clear a probe's True. A probe that follows several
 * containers goes on without one that has finished for good, and only kubelet's report of the exit code tells that.
 */
export function containersToWatch(view: PodView, plan: readonly PlannedProbe[]): string[] {
  const groups = probesIn(plan).map(({ containers }) => containers);
  const followed = new Set(groups.flat());
  const followedWithOthers = new Set(groups.filter((names) => names.length > 1).flat());
  return view.containers
    .filter(({ name, mayFinish }) => followed.has(name) && !(mayFinish && followedWithOthers.has(name)))
    .flatMap(({ id }) => id ?? []);
}
