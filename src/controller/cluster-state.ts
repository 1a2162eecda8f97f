import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { hasAgentLabel } from '../pod/agent-pod.js';
import { isMirror, isReady, refOf } from '../pod/metadata.js';
import { runningIdsOf } from '../pod/view.js';
import { factsOf, type PodFacts } from './pod-record.js';

/** A kubelet that restarts calls its node NotReady for a moment, while its pods and its agent run on. */
const NOT_READY_BLIP_MS = 5000;

// Each time is when this process saw something, on its monotonic clock. So no node's clock matters, and a new
// controller gives every node a new grace. Infinity is "not so".

export interface NodeRecord {
  /** From when it counts as NotReady. */
  readonly downAt: number;
  /** Since when it has had no Ready agent. */
  readonly agentlessSince: number;
  /** When its readiness last changed, or an agent of its own started, ended or changed its readiness. */
  readonly changedAt: number;
}

export interface PodRecord {
  readonly facts: PodFacts;
  /** Since when it has been on its node. */
  readonly placedAt: number;
  /** Since when a gate of its own has been True and `Unverified`. */
  readonly unverifiedSince: number;
  /** When somebody last took a mark off one of its conditions. -Infinity if nobody has. */
  readonly overruledAt: number;
}

export interface Cluster {
  /** By name. */
  readonly nodes: ReadonlyMap<string, NodeRecord>;
  /** By UID. Only those that have probes or are replicas, and none that is ending. */
  readonly pods: ReadonlyMap<string, PodRecord>;
}

interface AgentRecord {
  readonly isReady: boolean;
  readonly containerIds: string;
}

/** Keeps the records up to date with the two watches. It decides nothing. */
export class ClusterState implements Cluster {
  readonly nodes = new Map<string, NodeRecord & { readonly uid: string }>();
  readonly pods = new Map<string, PodRecord>();
  readonly #ownNamespace: string;
  /** By node, and then by UID. An agent's pod may be seen before its node is. */
  readonly #agents = new Map<string, Map<string, AgentRecord>>();

  constructor(ownNamespace: string) {
    this.#ownNamespace = ownNamespace;
  }

  updateNode({ metadata, status }: V1Node, now: number): void {
    const { name = '', uid = '' } = metadata ?? {};
    const before = this.nodes.get(name);
    const ready = status?.conditions?.find(({ type }) => type === 'Ready')?.status ?? 'True';
    const delayMs = ready === 'False' ? NOT_READY_BLIP_MS : 0;
    const downAt = ready === 'True' ? Infinity : Math.min(before?.downAt ?? Infinity, now + delayMs);
    const changedAt = before?.downAt === downAt ? before.changedAt : now;
    this.nodes.set(name, { uid, downAt, changedAt, agentlessSince: this.#agentlessSince(name, now) });
  }

  deleteNode({ metadata }: V1Node): void {
    this.nodes.delete(metadata?.name ?? '');
  }

  keepOnlyNodes(uids: ReadonlySet<string>): void {
    for (const [name, { uid }] of this.nodes) if (!uids.has(uid)) this.nodes.delete(name);
  }

  updatePod(pod: V1Pod, now: number): void {
    const { uid, namespace } = refOf(pod);
    if (pod.metadata?.deletionTimestamp || isMirror(pod)) {
      this.deletePod(pod, now);
      return;
    }
    const node = pod.spec?.nodeName;
    if (node && namespace === this.#ownNamespace) {
      const agent = hasAgentLabel(pod) ? { isReady: isReady(pod), containerIds: runningIdsOf(pod).join() } : undefined;
      this.#setAgent(node, uid, agent, now);
    }
    const facts = factsOf(pod);
    if (facts.probes.length > 0 || facts.owner) this.pods.set(facts.uid, recordOf(facts, this.pods.get(uid), now));
    else this.pods.delete(uid);
  }

  deletePod(pod: V1Pod, now: number): void {
    const { uid } = refOf(pod);
    this.pods.delete(uid);
    this.#setAgent(pod.spec?.nodeName ?? '', uid, undefined, now);
  }

  keepOnlyPods(uids: ReadonlySet<string>, now: number): void {
    for (const uid of this.pods.keys()) if (!uids.has(uid)) this.pods.delete(uid);
    for (const [node, agents] of this.#agents) {
      for (const uid of agents.keys()) if (!uids.has(uid)) this.#setAgent(node, uid, undefined, now);
    }
  }

  #setAgent(nodeName: string, uid: string, agent: AgentRecord | undefined, now: number): void {
    const agents = this.#agents.get(nodeName) ?? new Map<string, AgentRecord>();
    const before = agents.get(uid);
    if (before?.isReady === agent?.isReady && before?.containerIds === agent?.containerIds) return;
    if (agent) agents.set(uid, agent);
    else agents.delete(uid);
    if (agents.size > 0) this.#agents.set(nodeName, agents);
    else this.#agents.delete(nodeName);

    const node = this.nodes.get(nodeName);
    if (node)
      this.nodes.set(nodeName, { ...node, changedAt: now, agentlessSince: this.#agentlessSince(nodeName, now) });
  }

  #agentlessSince(nodeName: string, now: number): number {
    const hasAgent = [...(this.#agents.get(nodeName)?.values() ?? [])].some((agent) => agent.isReady);
    return hasAgent ? Infinity : Math.min(this.nodes.get(nodeName)?.agentlessSince ?? now, now);
  }
}

function recordOf(facts: PodFacts, before: PodRecord | undefined, now: number): PodRecord {
  const isUnverified = facts.probes.some(({ isGate, status, isMarked }) => isGate && status === 'True' && isMarked);
  const wasMarked = new Set(before?.facts.probes.flatMap(({ type, isMarked }) => (isMarked ? [type] : [])));
  const isOverruled = facts.probes.some(({ type, isMarked }) => !isMarked && wasMarked.has(type));
  return {
    facts,
    placedAt: before?.facts.node ? before.placedAt : now,
    unverifiedSince: isUnverified ? Math.min(before?.unverifiedSince ?? now, now) : Infinity,
    overruledAt: isOverruled ? now : (before?.overruledAt ?? -Infinity),
  };
}
