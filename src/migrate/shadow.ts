// Copies of kubelet's own probes, which run beside them and only report.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { isAgentPod } from '../pod/agent-pod.js';
import { attemptBudget } from '../spec/attempt-budget.js';
import { longRunningContainers } from '../spec/containers.js';
import { LIMITS } from '../spec/limits.js';
import { includesNamespace, type NamespaceGlobs } from '../spec/namespaces.js';
import { AnnotationReader } from '../spec/reader.js';
import { usesRelay } from '../spec/relay.js';
import {
  type OwnProbe,
  type PlanOptions,
  type Probe,
  probesIn,
  type Shadowed,
  type ShadowProbe,
} from '../spec/types.js';
import { unsupportedPod } from '../spec/unsupported.js';
import { annotationFor, PROBE_TYPES } from './annotation.js';
import { probeNamer } from './names.js';
import { PodSoftware } from './software/pod-software.js';
import { Unconvertible } from './unconvertible.js';

/** A startup probe's own threshold is reached only when kubelet kills the container, which is too late to explain. */
const MAX_STARTUP_FAILURES = 3;
/** A pod's memory is reckoned from its probes' text, to which variables may add only this much. */
const MAX_GROWTH = 1024;

export interface ShadowOptions extends PlanOptions {
  readonly shadowNamespaces?: NamespaceGlobs | undefined;
}

export function isShadowed(pod: V1Pod, options: ShadowOptions): boolean {
  const { shadowNamespaces = [] } = options;
  if (shadowNamespaces.length === 0 || !includesNamespace(shadowNamespaces, pod.metadata?.namespace ?? ''))
    return false;
  if (usesRelay(pod.spec, options)) return false;
  // The launcher lets no helper into the agent's own pod.
  return !isAgentPod(pod) && !unsupportedPod(pod, options) && shadowNamesOf(pod).size > 0;
}

/** The keys that the pod's shadows would have, readiness first, but for those that the pod itself uses. */
export function shadowNamesOf({ metadata, spec }: V1Pod): Map<string, Shadowed> {
  const gates = new Set(spec?.readinessGates?.map(({ conditionType }) => conditionType));
  const nameOf = probeNamer(spec, 'shadow-');
  const names = new Map<string, Shadowed>();
  for (const type of PROBE_TYPES) {
    for (const container of longRunningContainers(spec)) {
      const probe = container[`${type}Probe`];
      if (!probe) continue;
      const key = nameOf(type, container.name);
      const isTaken = gates.has(key) || metadata?.annotations?.[key] !== undefined || names.has(key);
      if (!isTaken) names.set(key, { container: container.name, type, ...(probe.exec && { isExec: true }) });
    }
  }
  return names;
}

/** The shadows that fit within the pod's limits beside `own`, its plan. Whatever cannot run is left out. */
export function planShadows(pod: V1Pod, own: readonly OwnProbe[], options: ShadowOptions): ShadowProbe[] {
  if (!isShadowed(pod, options)) return [];
  const refusalOf = attemptBudget();
  for (const probe of probesIn(own)) refusalOf(probe);
  const reader = new AnnotationReader(pod.spec);
  const annotated = own.filter(({ kind, problem }) => kind === 'runnable' || problem.reason !== 'ProbeNotDefined');
  const room = Math.max(LIMITS.probesPerPod - annotated.length, 0);
  const software = new PodSoftware(pod, true);

  return [...shadowNamesOf(pod)].slice(0, room).flatMap(([key, shadowOf]): ShadowProbe[] => {
    const container = reader.containers.named(shadowOf.container);
    const probe = container && copyOf(container, shadowOf.type, software, reader);
    return probe && !refusalOf(probe) ? [{ kind: 'shadow', key, gated: false, probe, shadowOf }] : [];
  });
}

/** The probe that a takeover would run in its place. Nobody asked for a shadow, so it is given no secret. */
function copyOf(
  original: V1Container,
  type: Probe['type'],
  software: PodSoftware,
  reader: AnnotationReader,
): Probe | undefined {
  try {
    const { container, host } = software.adviceOn(original, type);
    const { fields, stricter } = annotationFor(container, type, host);
    const text = JSON.stringify(fields);
    if (stricter.length > 0 || text.length > JSON.stringify(original[`${type}Probe`]).length + MAX_GROWTH)
      return undefined;
    const parsed = reader.parse(text);
    if ('problem' in parsed || parsed.probe.secretsIn) return undefined;
    if (software.divertsPodIp && !parsed.probe.host) return undefined;
    if (type !== 'startup') return parsed.probe;
    // As readiness, it goes on after a pass, while kubelet still fails the container.
    const failureThreshold = Math.min(parsed.probe.failureThreshold, MAX_STARTUP_FAILURES);
    return { ...parsed.probe, type: 'readiness', failureThreshold };
  } catch (error) {
    if (error instanceof Unconvertible) return undefined;
    throw error;
  }
}
