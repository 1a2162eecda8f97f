import type { V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { DEFAULT_UNSUPPORTED_RUNTIME_CLASSES, planPod } from '../../../src/spec/plan.js';
import { type PlanOptions, PREFIX, probeOf } from '../../../src/spec/types.js';

export const DUAL_STACK = ['10.0.0.5', 'fd00::5'];

/** A pod with one container, `app`, whose port 8080 is named `http`. Names get the prefix. */
export function podWith(probes: Record<string, string>, gates: string[] = [], spec: Partial<V1PodSpec> = {}): V1Pod {
  return {
    metadata: { annotations: Object.fromEntries(Object.entries(probes).map(([name, text]) => [PREFIX + name, text])) },
    spec: {
      containers: [{ name: 'app', ports: [{ name: 'http', containerPort: 8080 }] }],
      readinessGates: gates.map((name) => ({ conditionType: PREFIX + name })),
      ...spec,
    },
  };
}

export function plan(pod: V1Pod, options: Partial<PlanOptions> = {}) {
  const entries = planPod(pod, {
    podIPs: DUAL_STACK,
    unsupportedRuntimeClasses: DEFAULT_UNSUPPORTED_RUNTIME_CLASSES,
    canStopContainers: true,
    ...options,
  });
  return entries.map((entry) => ({ ...entry, probe: probeOf(entry) }));
}

export function planOne(text: string, spec: Partial<V1PodSpec> = {}, options: Partial<PlanOptions> = {}) {
  return plan(podWith({ ready: text }, ['ready'], spec), options)[0]!;
}
