// What becomes of a new pod. It is pure, and a second call on the result changes nothing.
import type { V1Pod } from '@kubernetes/client-node';
import { type MoveOptions, ProbeMover, STRICTER } from '../migrate/move.js';
import { isTakeoverMode, TAKEOVER_LABEL, type TakeoverMode, wrongMode } from '../migrate/takeover-label.js';
import { planPod } from '../spec/plan.js';
import { AnnotationReader } from '../spec/reader.js';
import type { PlanOptions } from '../spec/types.js';
import { unsupportedPod } from '../spec/unsupported.js';
import { printable } from '../util/printable.js';
import { additions, appending, type Operation } from './patch.js';

export interface AdmitOptions {
  /** `canStopContainers` also decides whether liveness and startup probes move. */
  readonly plan: PlanOptions;
  readonly exec: boolean;
  readonly ownNamespace: string;
}

export interface Decision {
  readonly patch: Operation[];
  readonly warnings: string[];
}

export type Admitter = (pod: V1Pod, options: AdmitOptions) => Decision;

/** Moves kubelet's probes as the pod's label says, or else as `fallback` does, which is its namespace's. */
export function takeOver(fallback: TakeoverMode): Admitter {
  return (pod, options) => {
    const reader = new AnnotationReader(pod.spec);
    const decision: Decision = { patch: [], warnings: problemsOf(pod, options, reader) };
    const mode = pod.metadata?.labels?.[TAKEOVER_LABEL] ?? fallback;
    if (!isTakeoverMode(mode)) decision.warnings.push(`the label ${TAKEOVER_LABEL} ${wrongMode(mode)}`);
    else if (mode !== 'disabled') moveProbes(pod, moveOptions(pod, mode, options), reader, decision);
    return decision;
  };
}

/** Only warns of what the agent will find wrong. */
export const check: Admitter = (pod, options) => ({ patch: [], warnings: problemsOf(pod, options) });

/** Does what the chart's MutatingAdmissionPolicy does, where the cluster lacks that API. */
export const injectGates: Admitter = (pod, { plan }) => {
  if (isForWindows(pod) || unsupportedPod(pod, plan)) return { patch: [], warnings: [] };
  const reader = new AnnotationReader(pod.spec);
  const isForReadiness = (key: string): boolean =>
    (reader.intentOf(pod.metadata?.annotations?.[key] ?? '').type ?? 'readiness') === 'readiness';
  const missing = planPod(pod, plan, reader).filter(({ key, gated }) => !gated && isForReadiness(key));
  return {
    patch: additions(
      pod,
      {},
      missing.map(({ key }) => key),
    ),
    warnings: [],
  };
};

function problemsOf(pod: V1Pod, { plan }: AdmitOptions, reader?: AnnotationReader): string[] {
  return planPod(pod, plan, reader).flatMap(({ key, problem }) => (problem ? `${key}: ${problem.message}` : []));
}

function moveOptions(pod: V1Pod, mode: TakeoverMode, { plan, exec }: AdmitOptions): MoveOptions {
  const skip: MoveOptions['skip'] = (type, isExec) => {
    if (isForWindows(pod)) return 'Windows nodes have no agent';
    if (type !== 'readiness' && !plan.canStopContainers) return 'nsprobe may stop no container: set liveness.enabled';
    return isExec && !exec
      ? 'it runs a command: set webhook.exec to move those that call curl and the like'
      : undefined;
  };
  return { skip, host: mode === 'localhost' ? mode : undefined, isUnattended: true, plan };
}

function moveProbes(pod: V1Pod, options: MoveOptions, reader: AnnotationReader, { patch, warnings }: Decision): void {
  const mover = new ProbeMover(pod, options, reader);
  for (const list of ['initContainers', 'containers'] as const) {
    for (const [index, container] of (pod.spec?.[list] ?? []).entries()) {
      for (const [type, { outcome, remarks }] of mover.move(container)) {
        const subject = `the ${type}Probe of container ${printable(container.name, 63)}`;
        if (outcome === 'converted') patch.push({ op: 'remove', path: `/spec/${list}/${index}/${type}Probe` });
        else warnings.push(`${subject} stays with kubelet: ${remarks.join('; ')}`);
        const stricter = remarks.filter((remark) => remark.startsWith(STRICTER));
        warnings.push(...stricter.map((remark) => `${subject} is now ${remark}`));
      }
      const mounts = mover.mounts.get(container) ?? [];
      patch.push(...appending(`/spec/${list}/${index}/volumeMounts`, container.volumeMounts, mounts));
    }
  }
  patch.push(...additions(pod, mover.annotations, mover.gates));
  patch.push(...appending('/spec/volumes', pod.spec?.volumes, mover.volumes));
}

function isForWindows({ spec }: V1Pod): boolean {
  return spec?.os?.name === 'windows' || spec?.nodeSelector?.['kubernetes.io/os'] === 'windows';
}
