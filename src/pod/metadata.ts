import type { V1Pod } from '@kubernetes/client-node';
import { readReason } from '../conditions/reasons.js';
import type { Condition, PodRef } from '../conditions/types.js';
import { PREFIX } from '../spec/types.js';

export function refOf({ metadata }: V1Pod): PodRef {
  return { namespace: metadata?.namespace ?? '', name: metadata?.name ?? '', uid: metadata?.uid ?? '' };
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
      message,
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
