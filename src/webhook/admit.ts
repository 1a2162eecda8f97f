// What the webhook answers for a pod. It is pure, and a second call on the result changes nothing.
import type { V1Pod } from '@kubernetes/client-node';
import { isTakeoverMode, TAKEOVER_LABEL, type TakeoverMode, wrongMode } from '../migrate/takeover-label.js';
import { annotationsOf } from '../pod/metadata.js';
import { isBlank } from '../spec/document.js';
import { planPod } from '../spec/plan.js';
import { AnnotationReader } from '../spec/reader.js';
import { unsupportedPod } from '../spec/unsupported.js';
import { isDebugCopy, withoutMovedProbes } from '../takeover/debug-copy.js';
import { withGates } from '../takeover/edits.js';
import { PLAN_KEY } from '../takeover/plan-annotation.js';
import { reapplied } from '../takeover/reapply.js';
import type { Moved, Stayed } from '../takeover/record.js';
import { withRelay } from '../takeover/relay-sidecar.js';
import { isSurelyForWindows, labelFor, takeOverPod, type TakeoverOptions } from '../takeover/take-over.js';
import { type Operation, patchBetween } from './patch.js';

export interface AdmitOptions extends TakeoverOptions {
  readonly ownNamespace: string;
}

export interface Decision {
  readonly patch: Operation[];
  readonly warnings: string[];
}

/** For a new pod. */
export type Admitter = (pod: V1Pod, options: AdmitOptions, isDryRun?: boolean) => Decision;

/** Moves kubelet's probes as the pod's label says, or else as its namespace's does. */
export function takeOver(namespacesLabel: TakeoverMode): Admitter {
  return (pod, options, isDryRun) => {
    if (isDebugCopy(pod)) return { patch: patchBetween(pod, withoutMovedProbes(pod)), warnings: [] };
    const reader = new AnnotationReader(pod.spec);
    const warnings = problemsOf(pod, options, reader);
    const planned = isDryRun ? pod.metadata?.annotations?.[PLAN_KEY] : undefined;
    const value = pod.metadata?.labels?.[TAKEOVER_LABEL] ?? planned ?? namespacesLabel;
    if (!isTakeoverMode(value)) warnings.push(`the label ${TAKEOVER_LABEL} ${wrongMode(value)}`);
    const label = labelFor(pod, value);
    if (!label) return { patch: [], warnings };

    const { pod: after, moved, stayed } = takeOverPod(pod, label, options, reader);
    // A pod with no probes needs no record, but by the record `plan` knows that the webhook answered.
    if (moved.length + stayed.length === 0 && planned === undefined) return { patch: [], warnings };
    const reasons = stayed.map((probe) => `${subjectOf(probe)} stays with kubelet: ${probe.why}`);
    return { patch: patchBetween(pod, after), warnings: [...warnings, ...reasons] };
  };
}

/** Lets a pod that was taken over be applied again from its manifest. */
export function admitUpdate(update: V1Pod, live: V1Pod): Decision {
  const { pod, edited } = reapplied(update, live);
  return {
    patch: patchBetween(update, pod),
    warnings: edited.map((probe) => `${subjectOf(probe)} has moved: edit ${probe.to}, or delete the pod first`),
  };
}

/** Only warns of what the agent will find wrong. */
export const check: Admitter = (pod, options) => ({ patch: [], warnings: problemsOf(pod, options) });

/** Gives a sandboxed pod that has probes of its own the sidecar that they need. */
export const injectRelay: Admitter = (pod, options) => {
  const hasProbes = annotationsOf(pod).some(([, text]) => !isBlank(text));
  return { patch: hasProbes ? patchBetween(pod, withRelay(pod, options)) : [], warnings: [] };
};

/** Does what the chart's MutatingAdmissionPolicy does, where the cluster lacks that API. */
export const injectGates: Admitter = (pod, { plan }) => {
  if (isSurelyForWindows(pod) || unsupportedPod(pod, plan)) return { patch: [], warnings: [] };
  const reader = new AnnotationReader(pod.spec);
  const isForReadiness = (key: string): boolean =>
    (reader.intentOf(pod.metadata?.annotations?.[key] ?? '').type ?? 'readiness') === 'readiness';
  const missing = planPod(pod, plan, reader).flatMap(({ key, gated }) => (!gated && isForReadiness(key) ? key : []));
  return { patch: patchBetween(pod, withGates(pod, missing)), warnings: [] };
};

function problemsOf(pod: V1Pod, { plan }: AdmitOptions, reader?: AnnotationReader): string[] {
  return planPod(pod, plan, reader).flatMap(({ key, problem }) => (problem ? `${key}: ${problem.message}` : []));
}

function subjectOf({ type, container }: Moved | Stayed): string {
  return `the ${type}Probe of container ${container}`;
}
