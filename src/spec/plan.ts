import type { V1Pod } from '@kubernetes/client-node';
import { missingFamily } from './address.js';
import { isBlank } from './document.js';
import { httpHookOf } from './http-hook.js';
import { LIMITS } from './limits.js';
import { problem } from './problem.js';
import { AnnotationReader } from './reader.js';
import { type PlannedProbe, type PlanOptions, PREFIX, type Probe, type Problem } from './types.js';
import { gateExplainer } from './undefined-gate.js';
import { unsupportedPod, unsupportedStop } from './unsupported.js';

export const DEFAULT_UNSUPPORTED_RUNTIME_CLASSES: readonly string[] = ['gvisor', 'runsc', 'kata'];

type Pod = Pick<V1Pod, 'metadata' | 'spec'>;
type Outcome = Omit<PlannedProbe, 'key' | 'gated'>;

const KEPT_FIRST = 'gated probes are kept first, then by name';

/**
 * Decides what to do about each of a pod's `nsprobe.io/` gates and annotations: gated first, then by name.
 * It never throws, and parses no more annotations than a pod may have probes.
 */
export function planPod(
  pod: Pod,
  options: PlanOptions,
  reader = new AnnotationReader(pod.spec, options.podIPs),
): PlannedProbe[] {
  const annotations = pod.metadata?.annotations ?? {};
  const gates = new Set(pod.spec?.readinessGates?.map((gate) => gate.conditionType).filter(isOurs));
  const isDefined = (key: string): boolean => !isBlank(annotations[key] ?? '');
  const others = Object.keys(annotations)
    .filter((key) => !gates.has(key) && isDefined(key))
    .sort();
  const { served, refused } = withinGateLimit([...gates].sort(), isDefined);
  const keys = [...served, ...others.filter(isOurs)];
  if (keys.length === 0 && !refused) return [];

  const defined = keys.filter(isDefined).length;
  const tooMany = problem(
    'InvalidProbe',
    `the pod has ${defined} probes and may have ${LIMITS.probesPerPod} (${KEPT_FIRST}): remove some`,
  );
  const unsupported = unsupportedPod(pod, options);
  const explainGate = gateExplainer(others);
  const planProbe = probePlanner(pod, options, reader);
  const plan: PlannedProbe[] = refused ? [{ key: refused, gated: true, problem: tooManyGates(gates.size) }] : [];
  let probes = 0;
  let excess = 0;
  for (const key of keys) {
    const gated = gates.has(key);
    const isOver = isDefined(key) && ++probes > LIMITS.probesPerPod;
    // Each entry costs a condition and Events. A gate must have its answer; other keys need not.
    if (isOver && !gated && ++excess > LIMITS.reportedExcess) break;

    if (unsupported) plan.push({ key, gated, problem: unsupported });
    else if (!isDefined(key)) plan.push({ key, gated, problem: explainGate(key, key in annotations) });
    else if (isOver) plan.push({ key, gated, problem: tooMany });
    else plan.push({ key, gated, ...planProbe(key, annotations[key] ?? '') });
  }
  return plan;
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

function tooManyGates(count: number): Problem {
  return problem(
    'InvalidProbe',
    `the pod has ${count} ${PREFIX} readiness gates and may have ${LIMITS.gatesPerPod}: remove those that have no probe`,
  );
}

function isOurs(key: string): boolean {
  return key.startsWith(PREFIX);
}

/** Returns a function that takes probes, one after another, into the pod's budget of attempts, or says why not. */
export function attemptBudget(): (probe: Probe) => Problem | undefined {
  let rate = 0;
  return (probe) => {
    const total = rate + (probe.ipFamily === 'Both' ? 2 : 1) / probe.periodSeconds;
    // The margin is for rounding: fifteen probes every 0.3 s make exactly 50.
    if (total > LIMITS.attemptsPerSecond + 1e-9) return tooFast(total);
    rate = total;
    return undefined;
  };
}

/** Returns a function that plans one annotation after another. */
function probePlanner(
  pod: Pod,
  options: PlanOptions,
  reader: AnnotationReader,
): (key: string, text: string) => Outcome {
  const admit = attemptBudget();

  const withStandIn = (key: string, text: string, invalid: Problem): Outcome => {
    const last = options.lastValid?.get(key);
    const canStandIn = last && !missingFamily(last.ipFamily, options.podIPs) && !admit(last);
    if (canStandIn) return { probe: last, problem: invalid };
    const { type, containers } = reader.intentOf(text);
    return { problem: invalid, containers, ...(type === 'startup' && { wasForStartup: true }) };
  };

  return (key, text) => {
    const parsed = reader.parse(text);
    if ('problem' in parsed) return withStandIn(key, text, parsed.problem);
    const { probe } = parsed;
    const unsupported = unsupportedStop(probe, pod.spec, options);
    if (unsupported) return { problem: unsupported, containers: probe.containers };
    const refusal = admit(probe);
    if (refusal) return withStandIn(key, text, refusal);
    const hook = probe.type === 'readiness' ? undefined : httpHookOf(pod.spec, probe.containers[0]);
    return hook === undefined ? parsed : { probe, httpHook: reader.parse(hook) };
  };
}

function tooFast(total: number): Problem {
  return problem(
    'InvalidProbe',
    `periodSeconds: with this probe the pod would make ${Math.ceil(total * 10) / 10} attempts a second, and may ` +
      `make ${LIMITS.attemptsPerSecond} (ipFamily: Both counts twice; ${KEPT_FIRST}): lengthen a period`,
  );
}
