import { isBlank } from './document.js';
import { EntryPlanner, type Pod } from './entry-planner.js';
import { looksLikeStartup } from './intent.js';
import { KEPT_FIRST, LIMITS } from './limits.js';
import { problem } from './problem.js';
import { AnnotationReader } from './reader.js';
import { type InvalidProbe, type OwnProbe, type PlanOptions, PREFIX, type Problem } from './types.js';
import { gateExplainer } from './undefined-gate.js';
import { unsupportedPod } from './unsupported.js';

export const DEFAULT_UNSUPPORTED_RUNTIME_CLASSES: readonly string[] = ['gvisor', 'runsc', 'kata'];

/**
 * Decides what to do about each of a pod's `nsprobe.io/` gates and annotations: gated first, then by name.
 * It never throws, and parses no more annotations than a pod may have probes.
 */
export function planPod(pod: Pod, options: PlanOptions, reader = new AnnotationReader(pod.spec, options)): OwnProbe[] {
  const annotations = pod.metadata?.annotations ?? {};
  const gates = new Set(pod.spec?.readinessGates?.map((gate) => gate.conditionType).filter(isOurs));
  const isDefined = (key: string): boolean => !isBlank(annotations[key] ?? '');
  const allKeys = Object.keys(annotations);
  const isUngated = (key: string): boolean => !gates.has(key) && isDefined(key);
  const ourKeys = allKeys.filter(isOurs);
  const { served, refused } = withinGateLimit([...gates].sort(), isDefined);
  const keys = [...served, ...ourKeys.filter(isUngated).sort()];
  if (keys.length === 0 && !refused) return [];

  const defined = keys.filter(isDefined).length;
  const unsupported = unsupportedPod(pod, options);
  const explainGate = gateExplainer(() => allKeys.filter(isUngated).sort());
  const entries = new EntryPlanner(pod, gates, options, reader);
  const plan: OwnProbe[] = refused ? [entries.invalid(refused, tooManyGates(gates.size))] : [];
  let probes = 0;
  let excess = 0;
  for (const key of keys) {
    const isOver = isDefined(key) && ++probes > LIMITS.probesPerPod;
    // Each entry costs a condition and Events. A gate must have its answer; other keys need not.
    if (isOver && !gates.has(key) && ++excess > LIMITS.reportedExcess) break;

    if (unsupported) plan.push(entries.invalid(key, unsupported));
    else if (!isDefined(key)) plan.push(entries.invalid(key, explainGate(key, key in annotations)));
    else if (isOver) plan.push(entries.invalid(key, tooManyProbes(defined)));
    else plan.push(entries.fromAnnotation(key));
  }
  return [
    ...withRemovedProbes(plan, entries, LIMITS.probesPerPod - defined),
    ...startupLeftOut(plan, ourKeys, annotations, entries, defined),
  ];
}

/** A gate whose annotation was removed goes on with its last valid probe, in what room the annotations leave. */
function withRemovedProbes(plan: readonly OwnProbe[], entries: EntryPlanner, places: number): OwnProbe[] {
  let placesLeft = places;
  return plan.map((entry) => {
    const { key, problem } = entry;
    const last = problem?.reason === 'ProbeNotDefined' && placesLeft > 0 && entries.lastValid(key, problem);
    if (last) placesLeft--;
    return last || entry;
  });
}

/** Liveness must wait for a startup probe that is too far past the limits to have an entry. One stands for all. */
function startupLeftOut(
  plan: readonly OwnProbe[],
  ourKeys: readonly string[],
  annotations: Record<string, string>,
  entries: EntryPlanner,
  defined: number,
): InvalidProbe[] {
  if (!plan.some((entry) => entry.kind === 'runnable' && entry.probe.type === 'liveness')) return [];
  const planned = new Set(plan.map(({ key }) => key));
  const key = ourKeys.find((candidate) => {
    const text = annotations[candidate] ?? '';
    return !planned.has(candidate) && !isBlank(text) && looksLikeStartup(candidate, text) !== 'no';
  });
  if (key === undefined) return [];
  return [{ ...entries.invalid(key, tooManyProbes(defined)), intent: { containers: undefined, isStartup: 'maybe' } }];
}

/**
 * A pod past the limit can never be Ready, as it has more gates than it may have probes. Its probes still run, and
 * one more gate is `refused` with the reason. The others get no condition.
 */
function withinGateLimit(gates: string[], isDefined: (key: string) => boolean): { served: string[]; refused?: string } {
  if (gates.length <= LIMITS.gatesPerPod) return { served: gates };
  const served = gates.filter(isDefined).slice(0, LIMITS.probesPerPod);
  return { served, refused: gates.find((key) => !served.includes(key)) };
}

export function tooManyProbes(count: number): Problem {
  return problem(
    'InvalidProbe',
    `the pod has ${count} probes and may have ${LIMITS.probesPerPod} (${KEPT_FIRST}): remove some`,
  );
}

function tooManyGates(count: number): Problem {
  return problem(
    'InvalidProbe',
    `the pod has ${count} ${PREFIX} readiness gates and may have ${LIMITS.gatesPerPod}: remove those that have no probe`,
  );
}

export function isOurs(key: string): boolean {
  return key.startsWith(PREFIX);
}
