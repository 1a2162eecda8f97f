import type { V1Container, V1ContainerStatus, V1OwnerReference, V1Pod } from '@kubernetes/client-node';
import { splitMessage } from '../conditions/last-stop.js';
import { readReason } from '../conditions/reasons.js';
import type { Condition, PodRef } from '../conditions/types.js';
import { PREFIX } from '../spec/types.js';

export function refOf({ metadata }: V1Pod): PodRef {
  return { namespace: metadata?.namespace ?? '', name: metadata?.name ?? '', uid: metadata?.uid ?? '' };
}

/** The workload that controls the pod. */
export function ownerOf({ metadata }: V1Pod): V1OwnerReference | undefined {
  return metadata?.ownerReferences?.find(({ controller }) => controller);
}

/** Such as `deployment/web`, as far as the pod itself tells. */
export function workloadOf(pod: V1Pod): string {
  const { kind, name } = ownerOf(pod) ?? { kind: 'Pod', name: refOf(pod).name };
  // A Deployment names its ReplicaSets by the hash that it also gives their pods.
  const suffix = `-${pod.metadata?.labels?.['pod-template-hash'] ?? ''}`;
  const isOfDeployment = kind === 'ReplicaSet' && name.endsWith(suffix);
  return isOfDeployment ? `deployment/${name.slice(0, -suffix.length)}` : `${kind.toLowerCase()}/${name}`;
}

/** It only shows a static pod, whose readiness follows no gate. */
export function isMirror({ metadata }: V1Pod): boolean {
  return metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined;
}

export function allContainers({ spec }: V1Pod): V1Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

/** Of its containers and init containers, by name. */
export function statusesByName({ status }: V1Pod): Map<string, V1ContainerStatus> {
  const { containerStatuses = [], initContainerStatuses = [] } = status ?? {};
  return new Map([...containerStatuses, ...initContainerStatuses].map((each) => [each.name, each]));
}

export function isTrue({ status }: V1Pod, type: string): boolean {
  return status?.conditions?.find((condition) => condition.type === type)?.status === 'True';
}

export function isReady(pod: V1Pod): boolean {
  return isTrue(pod, 'Ready');
}

export function annotationsOf(pod: V1Pod): [string, string][] {
  return Object.entries(pod.metadata?.annotations ?? {}).filter(([key]) => key.startsWith(PREFIX));
}

export function conditionsOf(pod: V1Pod): Condition[] {
  return (pod.status?.conditions ?? [])
    .filter(({ type }) => type.startsWith(PREFIX))
    .map(({ type, status, reason, message = '', lastProbeTime, lastTransitionTime }) => ({
      type,
      status: status === 'True' ? 'True' : 'False',
      reason: readReason(reason),
      ...splitMessage(message),
      lastProbeTime: lastProbeTime ? String(lastProbeTime) : null,
      lastTransitionTime: lastTransitionTime ? String(lastTransitionTime) : null,
    }));
}

export function gatesOf(pod: V1Pod): string[] {
  const types = new Set(pod.spec?.readinessGates?.map((gate) => gate.conditionType));
  return [...types].filter((type) => type.startsWith(PREFIX));
}

/** Whether the pod has an nsprobe.io/ gate, annotation or condition. */
export function usesNsprobe(pod: V1Pod): boolean {
  return gatesOf(pod).length > 0 || annotationsOf(pod).length > 0 || conditionsOf(pod).length > 0;
}
