// Every rule of the controller. It does no I/O and reads no clock.
import type { Cluster, NodeRecord, PodRecord } from './cluster-state.js';
import type { PodFacts, ProbeRecord } from './pod-record.js';

/** Between a mark and the pod's removal from service. An agent that works, but is not Ready, takes the mark off. */
const OBJECTION_MS = 5000;

export interface Policy {
  readonly graceMs: number;
  readonly whenUnverified: 'unready' | 'hold';
}

/** What can be done to a condition, the most urgent first. Only `unverify` leaves it True, as it was. */
export const ACTIONS = ['clear-outlived', 'clear-node-down', 'take-out', 'explain-wait', 'unverify', 'note'] as const;
export type Action = (typeof ACTIONS)[number];

export interface Step {
  readonly probe: ProbeRecord;
  readonly action: Action;
}

export interface Write {
  readonly pod: PodFacts;
  /** The most urgent first. */
  readonly steps: readonly Step[];
}

export interface Decision {
  /** The most urgent first. */
  readonly writes: readonly Write[];
  /** By node: the pods that have a condition that says that nothing is checking it, or are due one. */
  readonly unverifiedPods: ReadonlyMap<string, number>;
  /** The Ready nodes that have gated pods and no agent. */
  readonly missingAgents: readonly string[];
  /** So many nodes lack an agent that it is nsprobe's outage, and no pod is taken out. */
  readonly isOutage: boolean;
  /** When an outage last had unverified pods. The next decision is given this. */
  readonly outageAt: number;
}

export function decide(cluster: Cluster, policy: Policy, now: number, outageAt = -Infinity): Decision {
  const { gatedNodes, inDoubt } = survey(cluster, now);
  const lacking = [...gatedNodes].filter(([, node]) => absentSince(node) <= now);
  const isOutage = lacking.length > Math.max(1, gatedNodes.size / 10);
  // Agents come back one by one, and the last node's pods are not to pay for being last.
  const isRecovering = now < outageAt + policy.graceMs;
  const mayTakeOut = policy.whenUnverified === 'unready' && !isOutage && !isRecovering && inDoubt.length > 0;
  const spared = mayTakeOut ? ownersThatCanSpare(cluster, inDoubt, now) : new Set<string>();

  const writes: Write[] = [];
  const unverifiedPods = new Map<string, number>();
  for (const { pod, node } of inDoubt) {
    const { facts } = pod;
    const steps = stepsFor(pod, node, spared.has(facts.owner ?? ''), policy.graceMs, now);
    if (steps.length > 0) writes.push({ pod: facts, steps });
    if (steps.length > 0 || facts.probes.some(({ isMarked }) => isMarked)) {
      unverifiedPods.set(facts.node ?? '', (unverifiedPods.get(facts.node ?? '') ?? 0) + 1);
    }
  }
  writes.sort((a, b) => rankOf(a.steps[0]) - rankOf(b.steps[0]));
  const missingAgents = lacking.filter(([, { downAt }]) => downAt === Infinity).map(([name]) => name);
  return {
    writes,
    unverifiedPods,
    missingAgents,
    isOutage,
    outageAt: isOutage && unverifiedPods.size > 0 ? now : outageAt,
  };
}

interface Placed {
  readonly pod: PodRecord;
  readonly node: NodeRecord;
}

/** Finds the nodes that have gated pods, and the few pods that may need a write. */
function survey({ nodes, pods }: Cluster, now: number): { gatedNodes: Map<string, NodeRecord>; inDoubt: Placed[] } {
  const gatedNodes = new Map<string, NodeRecord>();
  const inDoubt: Placed[] = [];
  for (const pod of pods.values()) {
    const { probes, node: name = '' } = pod.facts;
    const node = probes.length > 0 ? nodes.get(name) : undefined;
    if (!node) continue;
    if (probes.some(({ isGate }) => isGate)) gatedNodes.set(name, node);
    if (absentSince(node) <= now || probes.some(({ isMarked }) => isMarked)) inDoubt.push({ pod, node });
  }
  return { gatedNodes, inDoubt };
}

/**
 * Those of which at least half of the pods are Ready and verified. A pod that may be taken out is not one of these, so
 * taking out any number, here or by a second controller, leaves the count as it is.
 */
function ownersThatCanSpare({ nodes, pods }: Cluster, inDoubt: readonly Placed[], now: number): Set<string> {
  const margins = new Map(inDoubt.map(({ pod }) => [pod.facts.owner, 0]));
  for (const { facts } of pods.values()) {
    const margin = margins.get(facts.owner);
    if (margin === undefined) continue;
    margins.set(facts.owner, margin + (isVerified(facts, nodes.get(facts.node ?? ''), now) ? 1 : -1));
  }
  return new Set([...margins].flatMap(([owner, margin]) => (owner !== undefined && margin >= 0 ? [owner] : [])));
}

function isVerified({ isReady, probes }: PodFacts, node: NodeRecord | undefined, now: number): boolean {
  if (!isReady || !node || node.downAt <= now) return false;
  const passes = ({ status, reason, isStartupPass, outlived }: ProbeRecord): boolean =>
    status === 'True' && !outlived && (isStartupPass || (reason === 'ProbeSucceeded' && absentSince(node) > now));
  return probes.every((probe) => !probe.isGate || passes(probe));
}

function stepsFor(pod: PodRecord, node: NodeRecord, canBeSpared: boolean, graceMs: number, now: number): Step[] {
  const { probes } = pod.facts;
  const hasNoAgent = absentSince(node) <= now;
  const standsIn = hasNoAgent && !isStillOverruled(pod, node, graceMs, now);
  const isPastGrace = standsIn && now >= Math.max(absentSince(node), pod.placedAt) + graceMs;
  const isReleased = probes.some(({ isGate, reason }) => isGate && reason === 'Released');
  // An agent that has just arrived has a grace of its own, in which to check what was left unverified.
  const outAt = isPastGrace
    ? pod.unverifiedSince + Math.min(OBJECTION_MS, graceMs)
    : Math.max(pod.unverifiedSince, node.changedAt) + graceMs;
  const isDueOut = canBeSpared && !isReleased && now >= outAt;

  const actionFor = ({
    status,
    reason,
    isGate,
    isMarked,
    isStartupPass,
    outlived,
  }: ProbeRecord): Action | undefined => {
    if (status === undefined) return isPastGrace ? 'explain-wait' : undefined;
    if (status === 'False') return isPastGrace && !isMarked ? 'note' : undefined;
    if (reason === 'Released') return undefined;
    if (outlived && hasNoAgent) return 'clear-outlived';
    if (isStartupPass) return undefined;
    if (standsIn && node.downAt <= now) return 'clear-node-down';
    if (isMarked) return isGate && isDueOut ? 'take-out' : undefined;
    return isPastGrace ? 'unverify' : undefined;
  };
  return probes
    .flatMap((probe) => {
      const action = actionFor(probe);
      return action ? [{ probe, action }] : [];
    })
    .sort((a, b) => rankOf(a) - rankOf(b));
}

/**
 * Whoever took a mark off is checking the pod, Ready or not, and to mark it again would be to take turns with them.
 * That holds until something changes on the node, and for one grace at least.
 */
function isStillOverruled({ overruledAt }: PodRecord, node: NodeRecord, graceMs: number, now: number): boolean {
  return overruledAt >= absentSince(node) && (node.changedAt <= overruledAt || now < overruledAt + graceMs);
}

/** On a node that is down, an agent's `Ready` is as stale as any other pod's. */
function absentSince({ agentlessSince, downAt }: NodeRecord): number {
  return Math.min(agentlessSince, downAt);
}

function rankOf(step: Step | undefined): number {
  return step ? ACTIONS.indexOf(step.action) : Infinity;
}
