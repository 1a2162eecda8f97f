import type { ContainerView, PodView } from './view.js';

/** The containers that one probe follows, taken together. */
export interface Run {
  readonly containers: readonly ContainerView[];
  readonly podIP: string | undefined;
  /** The name of one that is not running, if there is one. */
  readonly stopped: string | undefined;
  /** The latest start. */
  readonly startedAt: number;
  /** All are running and past kubelet's startup probe, and the pod has an IP. */
  readonly started: boolean;
}

/** With no names, it follows every container. */
export function runOf(view: PodView, names: readonly string[] | undefined): Run {
  const followed = view.containers.filter(({ name }) => names?.includes(name) ?? true);
  const unfinished = followed.filter(({ finished }) => !finished);
  const containers = unfinished.length > 0 ? unfinished : followed;
  return {
    containers,
    podIP: view.podIPs[0],
    stopped: containers.find(({ id }) => id === undefined)?.name,
    startedAt: Math.max(...containers.map(({ startedAt }) => startedAt)),
    started: view.podIPs.length > 0 && containers.every(({ started }) => started),
  };
}

/** The name of a container that is no longer the one it was. A new pod IP counts for all of them. */
export function replacedIn(before: Run, now: Run): string | undefined {
  const moved = before.podIP !== undefined && before.podIP !== now.podIP;
  return now.containers.find(
    ({ name, id }) => moved || before.containers.some((old) => old.name === name && old.id && old.id !== id),
  )?.name;
}
