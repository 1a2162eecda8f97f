import type { V1Pod } from '@kubernetes/client-node';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import { condition, containerStatus, isReady } from '../test/support/cluster/pods.js';

export type Prober = 'nsprobe' | 'kubelet';

interface State extends Record<Prober, boolean> {
  ready: boolean;
  /** When it was seen, as from Date.now(). */
  time: number;
}

/** Every state that a namespace's pods go through, from one watch, so that its delay is the same for both probers. */
export class Observer {
  readonly #states = new Map<string, State[]>();
  #hasWatchEnded = false;

  /** The watch ends with the cluster. */
  static async start({ api }: Cluster, ns: Namespace): Promise<Observer> {
    const observer = new Observer();
    const onChange = (pod: V1Pod, type: string): void => {
      if (type === 'ADDED' || type === 'MODIFIED') observer.#record(pod);
    };
    await api.watch(`${ns.path}/pods`, onChange, () => (observer.#hasWatchEnded = true));
    return observer;
  }

  /** It leaves out Ready, in which a busy kubelet can still be showing the outage before. */
  isHealthy(pod: string): boolean {
    const state = this.#statesOf(pod)?.at(-1);
    return state !== undefined && state.nsprobe && state.kubelet;
  }

  /** When a prober was first seen to fail the pod, from `since` on. */
  failedAt(pod: string, prober: Prober, since: number): number | undefined {
    return this.#statesOf(pod)?.find((state) => state.time >= since && !state[prober])?.time;
  }

  /** Those of the pods that were at any time seen to be other than healthy. */
  everUnhealthy(pods: readonly string[]): string[] {
    return pods.filter((pod) => this.#statesOf(pod)!.some((state) => !state.nsprobe || !state.ready));
  }

  #statesOf(pod: string): State[] | undefined {
    if (this.#hasWatchEnded) throw new Error("the observer's watch has ended, so it knows nothing of the pods");
    return this.#states.get(pod);
  }

  #record(pod: V1Pod): void {
    const states = this.#states.get(pod.metadata!.name!) ?? [];
    states.push({
      nsprobe: condition(pod, 'nsprobe.io/ready')?.status === 'True',
      kubelet: containerStatus(pod)?.ready ?? false,
      ready: isReady(pod),
      time: Date.now(),
    });
    // A pod's history begins when it is first Ready.
    if (states[0]!.ready) this.#states.set(pod.metadata!.name!, states);
  }
}
