import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import type { PodName } from '../../conditions/types.js';
import { retryAfterMsOf } from '../../kube/api-error.js';
import type { RequestClient } from '../../kube/api.js';
import { AGENT_SELECTOR, isAgentPod } from '../../pod/agent-pod.js';
import { isReady, refOf } from '../../pod/metadata.js';
import { isFinished } from '../../pod/view.js';
import type { Logger, Reporter } from '../../telemetry/log.js';
import type { AgentErrorCause } from '../../util/agent-error.js';
import { backoffMs } from '../../util/backoff.js';
import { type Clock, sleep } from '../../util/clock.js';
import type { NodeParts } from '../node-parts.js';

const MAX_RETRY_MS = 8000;
/** Longer than an agent's pod takes to end. Past it, nothing is probing, and this agent must not look as if it were. */
const STUCK_MS = 30_000;

export interface StandbyParts {
  readonly client: RequestClient;
  readonly node: Pick<NodeParts, 'untilPodEnds'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly nodeName: string;
  readonly ownPod: PodName | undefined;
  readonly reportError: Reporter<AgentErrorCause>;
}

interface EarlierAgent {
  readonly name: string;
  /** Since when it has been unready or on its way out. Infinity while it works. */
  idleSince: number;
  /** Resolves once kubelet will start none of its containers again. */
  readonly dismissed: Promise<void>;
  dismiss(): void;
}

/**
 * Keeps a node to one agent at work: that of the oldest pod. It asks nothing of the earlier agents, which may be of any
 * version, and goes only by their pods and processes.
 */
export class Standby {
  readonly #parts: StandbyParts;
  /** By UID. No pod can be made later and be older, so this only shrinks. */
  readonly #earlier = new Map<string, EarlierAgent>();

  constructor(parts: StandbyParts) {
    this.#parts = parts;
  }

  get isWaiting(): boolean {
    return this.#earlier.size > 0;
  }

  get problem(): string | undefined {
    const earlier = [...this.#earlier.values()];
    const isStuck = this.isWaiting && earlier.every(({ idleSince }) => this.#parts.clock.now() - idleSince > STUCK_MS);
    return isStuck ? `it waits for ${this.#names}, which neither works nor ends` : undefined;
  }

  waitsFor(pod: V1Pod): boolean {
    return this.#earlier.has(refOf(pod).uid);
  }

  /** It comes before the node's pods are listed, since each of those is acted on as it arrives. */
  async findEarlierAgents(): Promise<void> {
    const { client, log, nodeName, ownPod } = this.#parts;
    if (!ownPod) return;
    const query = new URLSearchParams({
      fieldSelector: `spec.nodeName=${nodeName}`,
      labelSelector: AGENT_SELECTOR,
    });
    const path = `/api/v1/namespaces/${ownPod.namespace}/pods?${query.toString()}`;
    const pods = await this.#untilDone('watch', async () => [...(await client.request<V1PodList>('GET', path)).items]);
    const own = pods?.find((pod) => refOf(pod).name === ownPod.name);
    for (const pod of pods?.filter(isAgentPod) ?? []) {
      if (!own || seniorityOf(pod) < seniorityOf(own)) this.#add(pod);
    }
    if (this.isWaiting) log.info({ earlier: this.#names }, "standing by until the node's earlier agent has gone");
  }

  async untilAlone(): Promise<void> {
    const { node, log, signal } = this.#parts;
    const outlast = async ([uid, { dismissed }]: [string, EarlierAgent]): Promise<void> => {
      await dismissed;
      await this.#untilDone('resources', () => node.untilPodEnds(uid, signal));
    };
    await Promise.all([...this.#earlier].map(outlast));
    if (signal.aborted) return;
    this.#earlier.clear();
    log.info('took over');
  }

  observe(pod: V1Pod): void {
    const agent = this.#earlier.get(refOf(pod).uid);
    if (!agent) return;
    if (pod.metadata?.deletionTimestamp || isFinished(pod)) this.delete(refOf(pod).uid);
    else agent.idleSince = isReady(pod) ? Infinity : Math.min(agent.idleSince, this.#parts.clock.now());
  }

  /** The pod is going or gone. Its processes may still run. */
  delete(uid: string): void {
    const agent = this.#earlier.get(uid);
    if (!agent) return;
    agent.idleSince = Math.min(agent.idleSince, this.#parts.clock.now());
    agent.dismiss();
  }

  keepOnly(uids: ReadonlySet<string>): void {
    for (const uid of this.#earlier.keys()) if (!uids.has(uid)) this.delete(uid);
  }

  get #names(): string {
    return Array.from(this.#earlier.values(), ({ name }) => name).join(', ');
  }

  #add(pod: V1Pod): void {
    const { uid, name } = refOf(pod);
    let resolve: () => void;
    const dismissed = new Promise<void>((each) => (resolve = each));
    this.#earlier.set(uid, { name, idleSince: Infinity, dismissed, dismiss: () => resolve() });
  }

  /** Gives undefined if the agent stops first. */
  async #untilDone<T>(cause: AgentErrorCause, work: () => Promise<T>): Promise<T | undefined> {
    const { clock, signal, reportError } = this.#parts;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await work();
      } catch (error) {
        reportError(cause, error);
        await sleep(clock, Math.max(backoffMs(failures + 2, MAX_RETRY_MS), retryAfterMsOf(error)), signal);
      }
    }
    return undefined;
  }
}

/** Text that sorts the older pod first. Both agents must come to the same order, even within one second. */
function seniorityOf({ metadata }: V1Pod): string {
  return `${String(metadata?.creationTimestamp)} ${metadata?.uid ?? ''}`;
}
