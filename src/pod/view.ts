import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { longRunningContainers } from '../spec/containers.js';
import type { Instant } from '../util/clock.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';
import { hasFinished, isWorkOver, kubeletInterrupts, restartPolicyOf } from './ending.js';

const DEFAULT_GRACE_SECONDS = 30;
/** Far above what a runtime gives. Whoever may write a pod's status chooses its IDs, and they are kept for every pod. */
const MAX_ID_LENGTH = 256;
const MAX_IDS = 512;

export interface ContainerView {
  readonly name: string;
  /** Set while it runs. */
  readonly id: string | undefined;
  /** On the wall clock, to the second. */
  readonly startedAt: number;
  /** The same moment on the monotonic clock, worked out once, so that no step of the wall clock moves it. */
  readonly runningSince: number;
  /** Kubelet's startup probe has passed, or there is none. */
  readonly started: boolean;
  /** Kubelet's own verdict. */
  readonly ready: boolean;
  readonly hasRun: boolean;
  /** It has ended and will not be restarted. */
  readonly finished: boolean;
  /** Its restart policy lets it end for good. */
  readonly mayFinish: boolean;
  /** Kubelet is ending it or has frozen it, though the pod may live on. */
  readonly interrupted: boolean;
}

/** All of a pod's changing state that matters to its probes, but for annotations and conditions. */
export interface PodView {
  readonly podIPs: readonly string[];
  /** Kubelet is ending it: it is being deleted, is past its deadline, or has only its sidecars left. */
  readonly terminating: boolean;
  /** When `activeDeadlineSeconds` runs out, on the wall clock. */
  readonly deadline: number;
  readonly finished: boolean;
  readonly graceSeconds: number;
  readonly hostPID: boolean;
  /** The regular containers and the native sidecars. */
  readonly containers: readonly ContainerView[];
  /** The ID of the relay's container, while that runs. */
  readonly relayId?: string | undefined;
}

/** Given the view before, it bridges what a restarting kubelet forgets for a moment: `started` and the IPs. */
export function viewOf(pod: V1Pod, now: Instant, before?: PodView): PodView {
  const finished = isFinished(pod);
  // By maps, since a pod's author chooses how many containers it has.
  const statuses = new Map(statusesOf(pod).map((status) => [status.name, status]));
  const earlierById = new Map(before?.containers.map((container) => [container.id, container]));
  const isInterrupted = kubeletInterrupts(pod);
  const containers = longRunningContainers(pod.spec).map((container): ContainerView => {
    const status = statuses.get(container.name);
    const running = finished ? undefined : status?.state?.running;
    const id = running && bareId(status?.containerID);
    const earlier = id === undefined ? undefined : earlierById.get(id);
    const startedAt = running?.startedAt ? new Date(running.startedAt).getTime() : 0;
    const runningSince = earlier?.runningSince ?? now.monotonic - Math.max(now.wall - startedAt, 0);
    return {
      name: container.name,
      id,
      startedAt,
      runningSince: id === undefined ? -Infinity : runningSince,
      started: id !== undefined && (!container.startupProbe || status?.started === true || earlier?.started === true),
      ready: status?.ready === true,
      hasRun: hasRun(status),
      finished: hasFinished(container, status, pod),
      mayFinish: restartPolicyOf(container, pod) !== 'Always',
      interrupted: isInterrupted(container),
    };
  });
  const podIPs = podIPsOf(pod);
  const relay = statuses.get(RELAY_CONTAINER);
  const sameSandbox = containers.some(({ id }) => id !== undefined && earlierById.has(id));
  return {
    podIPs: podIPs.length === 0 && sameSandbox && before ? before.podIPs : podIPs,
    terminating: Boolean(pod.metadata?.deletionTimestamp) || now.wall >= deadlineOf(pod) || isWorkOver(pod, statuses),
    deadline: deadlineOf(pod),
    finished,
    graceSeconds: pod.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
    hostPID: pod.spec?.hostPID === true,
    containers,
    relayId: relay?.state?.running && bareId(relay.containerID),
  };
}

/** The view as it will be once kubelet has noticed that these containers have gone. */
export function withStopped(view: PodView, ids: ReadonlySet<string>): PodView {
  const containers = view.containers.map((container) =>
    container.id && ids.has(container.id) ? { ...container, id: undefined, started: false } : container,
  );
  return { ...view, containers };
}

export function isFinished({ status }: V1Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function podIPsOf({ status }: V1Pod): string[] {
  return status?.podIPs?.map(({ ip }) => ip) ?? [];
}

function deadlineOf({ spec, status }: V1Pod): number {
  if (!spec?.activeDeadlineSeconds || !status?.startTime) return Infinity;
  return new Date(status.startTime).getTime() + spec.activeDeadlineSeconds * 1000;
}

function hasRun(status: V1ContainerStatus | undefined): boolean {
  return Boolean(status?.state?.running ?? status?.state?.terminated ?? status?.lastState?.terminated);
}

function statusesOf({ status }: V1Pod): V1ContainerStatus[] {
  const { containerStatuses = [], initContainerStatuses = [], ephemeralContainerStatuses = [] } = status ?? {};
  return [...containerStatuses, ...initContainerStatuses, ...ephemeralContainerStatuses];
}

export function bareId(containerId: string | undefined): string | undefined {
  if (containerId && containerId.length > MAX_ID_LENGTH) return undefined;
  return containerId?.replace(/^.*:\/\//, '') || undefined;
}

export function containerIdsOf(pod: V1Pod): string[] {
  return statusesOf(pod)
    .flatMap(({ containerID }) => bareId(containerID) ?? [])
    .slice(0, MAX_IDS);
}

export function runningIdsIn({ containers }: PodView): string[] {
  return containers.flatMap(({ id }) => id ?? []);
}

/** For a command that looks at a pod once, and so has no use for times. */
export function runningIdsOf(pod: V1Pod): string[] {
  return runningIdsIn(viewOf(pod, { monotonic: 0, wall: 0 }));
}
