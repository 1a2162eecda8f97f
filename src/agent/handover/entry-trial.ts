import type { V1Pod } from '@kubernetes/client-node';
import { conditionsOf, refOf } from '../../pod/metadata.js';
import { podIPsOf, runningIdsOf } from '../../pod/view.js';
import { relayOf } from '../../spec/relay.js';
import type { Sandbox } from '../../transport/locate.js';
import type { NodeParts } from '../node-parts.js';

/** A pod may have ended since it was seen, which says nothing of the agent. */
const PODS_IN_A_TRY = 3;

/**
 * Shows, once, that the agent can enter a pod. It tries only pods that are known to let it in: an earlier agent's own,
 * and those that an agent has seen pass. Where there is none, there is nothing to lose either.
 */
export class EntryTrial {
  readonly #node: Pick<NodeParts, 'tryEntering'>;
  /** By UID, in the order in which they are tried. */
  #candidates = new Map<string, Sandbox>();
  #hasPassed = false;
  #onListed = (): void => undefined;
  readonly #listed = new Promise<void>((resolve) => (this.#onListed = resolve));

  constructor(node: Pick<NodeParts, 'tryEntering'>) {
    this.#node = node;
  }

  observe(pod: V1Pod, isEarlierAgent: boolean): void {
    if (this.#hasPassed) return;
    const podUid = refOf(pod).uid;
    const hasPassed = conditionsOf(pod).some(({ status, reason }) => status === 'True' && reason !== 'Released');
    const sandbox = isEarlierAgent || hasPassed ? sandboxOf(pod) : undefined;
    if (!sandbox) this.#candidates.delete(podUid);
    // The agent's goes first, since no tenant has a say in it.
    else if (isEarlierAgent) this.#candidates = new Map([[podUid, sandbox], ...this.#candidates]).set(podUid, sandbox);
    else this.#candidates.set(podUid, sandbox);
  }

  delete(uid: string): void {
    this.#candidates.delete(uid);
  }

  keepOnly(uids: ReadonlySet<string>): void {
    for (const uid of this.#candidates.keys()) if (!uids.has(uid)) this.delete(uid);
    this.#onListed();
  }

  /** Rejects if it could enter none of the next few. */
  async attempt(): Promise<void> {
    await this.#listed;
    const sandboxes = [...this.#candidates.values()].slice(0, PODS_IN_A_TRY);
    for (const sandbox of sandboxes) {
      try {
        await this.#node.tryEntering(sandbox);
        break;
      } catch (error) {
        this.#sendToBack(sandbox.podUid);
        if (sandbox === sandboxes.at(-1)) throw error;
      }
    }
    this.#hasPassed = true;
    this.#candidates.clear();
  }

  #sendToBack(uid: string): void {
    const newest = this.#candidates.get(uid);
    this.#candidates.delete(uid);
    if (newest) this.#candidates.set(uid, newest);
  }
}

/** No more of a pod than it takes to enter it. Undefined if there is nothing to enter, as in a sandbox. */
function sandboxOf(pod: V1Pod): Sandbox | undefined {
  const [[containerId], podIPs] = [runningIdsOf(pod), podIPsOf(pod)];
  if (!containerId || podIPs.length === 0 || pod.spec?.hostNetwork || relayOf(pod.spec)) return undefined;
  return { podUid: refOf(pod).uid, containerIds: [containerId], podIPs };
}
