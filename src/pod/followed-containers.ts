import type { ContainerView, PodView } from './view.js';

/** The containers that one probe follows, taken together. */
export interface FollowedContainers {
  readonly containers: readonly ContainerView[];
  readonly podIP: string | undefined;
  /** The name of one that is not running, if there is one. */
  readonly stopped: string | undefined;
  /** The latest start, on the wall clock and on the monotonic one. */
  readonly startedAt: number;
  readonly runningSince: number;
  /** All are running and past kubelet's startup probe, and the pod has an IP. */
  readonly started: boolean;
  /** Kubelet is ending or has frozen one of them. */
  readonly interrupted: boolean;
}

/** A pod can have thousands of containers and dozens of gates, so those that follow the same ones share the result. */
const followedIn = new WeakMap<PodView, Map<readonly string[] | undefined, FollowedContainers>>();
const comparedWith = new WeakMap<FollowedContainers, WeakMap<FollowedContainers, string | undefined>>();

/** With no names, it follows every container. */
export function followedContainers(view: PodView, names: readonly string[] | undefined): FollowedContainers {
  const byNames = followedIn.get(view) ?? new Map<typeof names, FollowedContainers>();
  const followed = byNames.get(names) ?? takeTogether(view, names);
  followedIn.set(view, byNames.set(names, followed));
  return followed;
}

function takeTogether(view: PodView, names: readonly string[] | undefined): FollowedContainers {
  const wanted = names && new Set(names);
  const named = view.containers.filter(({ name }) => wanted?.has(name) ?? true);
  const unfinished = named.filter(({ finished }) => !finished);
  const containers = unfinished.length > 0 ? unfinished : named;
  const latest = (time: 'startedAt' | 'runningSince'): number =>
    containers.reduce((max, container) => Math.max(max, container[time]), -Infinity);
  return {
    containers,
    podIP: view.podIPs[0],
    stopped: containers.find(({ id }) => id === undefined)?.name,
    startedAt: latest('startedAt'),
    runningSince: latest('runningSince'),
    started: view.podIPs.length > 0 && containers.every(({ started }) => started),
    interrupted: containers.some(({ interrupted }) => interrupted),
  };
}

/** The name of a container that is no longer the one it was. A new pod IP counts for all of them. */
export function replacedIn(before: FollowedContainers, now: FollowedContainers): string | undefined {
  const compared = comparedWith.get(now) ?? new WeakMap<FollowedContainers, string | undefined>();
  if (!compared.has(before)) comparedWith.set(now, compared.set(before, firstReplaced(before, now)));
  return compared.get(before);
}

function firstReplaced(before: FollowedContainers, now: FollowedContainers): string | undefined {
  const hasMoved = before.podIP !== undefined && before.podIP !== now.podIP;
  const idsBefore = new Map(before.containers.map(({ name, id }) => [name, id]));
  const isReplaced = ({ name, id }: ContainerView): boolean => (idsBefore.get(name) ?? id) !== id;
  return now.containers.find((container) => hasMoved || isReplaced(container))?.name;
}
