import type { V1Container, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { Condition, PodRef } from '../kube/conditions.js';
import { longRunningContainers } from '../spec/containers.js';
import { PREFIX } from '../spec/types.js';

const DEFAULT_GRACE_SECONDS = 30;

export interface ContainerView {
  readonly name: string;
  /** Set while it runs. */
  readonly id: string | undefined;
  readonly startedAt: number;
  /** Kubelet's startup probe has passed, or there is none. */
  readonly started: boolean;
  readonly hasRun: boolean;
  /** It has ended and will not be restarted. */
  readonly finished: boolean;
}

/** All of a pod's changing state that matters to its probes, but for annotations and conditions. */
export interface PodView {
  readonly podIPs: readonly string[];
  readonly terminating: boolean;
  readonly finished: boolean;
  readonly graceSeconds: number;
  /** The regular containers and the native sidecars. */
  readonly containers: readonly ContainerView[];
}

/** Given the view before, it bridges what a restarting kubelet forgets for a moment: `started` and the IPs. */
export function viewOf(pod: V1Pod, before?: PodView): PodView {
  const finished = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
  const statuses = statusesOf(pod);
  const containers = longRunningContainers(pod.spec).map((container): ContainerView => {
    const status = statuses.find(({ name }) => name === container.name);
    const running = finished ? undefined : status?.state?.running;
    const id = running && bareId(status?.containerID);
    const startedBefore = before?.containers.some((earlier) => earlier.id === id && earlier.started) ?? false;
    return {
      name: container.name,
      id,
      startedAt: running?.startedAt ? new Date(running.startedAt).getTime() : 0,
      started: id !== undefined && (!container.startupProbe || status?.started === true || startedBefore),
      hasRun: hasRun(status),
      finished: hasFinished(container, status, pod.spec?.restartPolicy),
    };
  });
  const podIPs = pod.status?.podIPs?.map(({ ip }) => ip) ?? [];
  const sameSandbox = containers.some(({ id }) => id && before?.containers.some((earlier) => earlier.id === id));
  return {
    podIPs: podIPs.length === 0 && sameSandbox && before ? before.podIPs : podIPs,
    terminating: Boolean(pod.metadata?.deletionTimestamp),
    finished,
    graceSeconds: pod.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
    containers,
  };
}

function hasRun(status: V1ContainerStatus | undefined): boolean {
  return Boolean(status?.state?.running ?? status?.state?.terminated ?? status?.lastState?.terminated);
}

function hasFinished(container: V1Container, status: V1ContainerStatus | undefined, podPolicy = 'Always'): boolean {
  const ended = status?.state?.terminated;
  if (!ended || container.restartPolicyRules?.length) return false;
  const policy = container.restartPolicy ?? podPolicy;
  return policy === 'Never' || (policy === 'OnFailure' && ended.exitCode === 0);
}

function statusesOf({ status }: V1Pod): V1ContainerStatus[] {
  const { containerStatuses = [], initContainerStatuses = [], ephemeralContainerStatuses = [] } = status ?? {};
  return [...containerStatuses, ...initContainerStatuses, ...ephemeralContainerStatuses];
}

function bareId(containerId: string | undefined): string | undefined {
  return containerId?.replace(/^.*:\/\//, '') || undefined;
}

export function containerIdsOf(pod: V1Pod): string[] {
  return statusesOf(pod).flatMap(({ containerID }) => bareId(containerID) ?? []);
}

export function runningIdsOf({ containers }: PodView): string[] {
  return containers.flatMap(({ id }) => id ?? []);
}

export function refOf({ metadata }: V1Pod): PodRef {
  return { namespace: metadata?.namespace ?? '', name: metadata?.name ?? '', uid: metadata?.uid ?? '' };
}

export function annotationsOf(pod: V1Pod): [string, string][] {
  return Object.entries(pod.metadata?.annotations ?? {}).filter(([key]) => key.startsWith(PREFIX));
}

export function conditionsOf(pod: V1Pod): Condition[] {
  return (pod.status?.conditions ?? [])
    .filter(({ type }) => type.startsWith(PREFIX))
    .map(({ type, status, reason = '', message = '', lastProbeTime, lastTransitionTime }) => ({
      type,
      status: status === 'True' ? 'True' : 'False',
      reason,
      message,
      lastProbeTime: lastProbeTime ? String(lastProbeTime) : null,
      lastTransitionTime: lastTransitionTime ? String(lastTransitionTime) : null,
    }));
}

export function concernsUs(pod: V1Pod): boolean {
  const gated = pod.spec?.readinessGates?.some(({ conditionType }) => conditionType.startsWith(PREFIX)) ?? false;
  return gated || annotationsOf(pod).length > 0 || conditionsOf(pod).length > 0;
}
