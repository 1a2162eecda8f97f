import type { V1Pod } from '@kubernetes/client-node';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import type { PodOptions } from '../test/support/cluster/pods.js';
import { step } from '../test/support/progress.js';

export const PORT = 8080;
/** Where both probe the same server, kubelet has a port of its own, so that the server can tell them apart. */
export const KUBELETS_PORT = 8081;

const http = (port = PORT) => ({ httpGet: { port, path: '/healthz' } });

/** The same text serves as kubelet's probe and as nsprobe's annotation. */
export const PROBES = {
  http,
  think: http,
  tcp: (port = PORT) => ({ tcpSocket: { port } }),
  https: (port = PORT) => ({ httpGet: { port, path: '/healthz', scheme: 'HTTPS' } }),
  grpc: (port = PORT) => ({ grpc: { port } }),
};

let fleets = 0;

/** Identical pods. Kubelet's probes cannot be changed on a live pod, so each kind needs a fleet of its own. */
export class Fleet {
  readonly pods: V1Pod[] = [];

  private constructor(
    readonly ns: Namespace,
    private readonly template: PodOptions,
  ) {}

  static async create(cluster: Cluster, size: number, template: PodOptions): Promise<Fleet> {
    const fleet = new Fleet(await cluster.createNamespace(`bench-${++fleets}`), template);
    await fleet.growTo(size);
    return fleet;
  }

  async growTo(size: number): Promise<void> {
    step(`Starting ${size - this.pods.length} pods`);
    while (this.pods.length < size) this.pods.push(await this.ns.createPod(`app-${this.pods.length}`, this.template));
    await this.ns.waitForReadyPods(size);
  }

  /** Gives every pod these nsprobe probes. They have no gate, which changes nothing in the agent's work. */
  async annotate(probes: Record<string, object | null>): Promise<void> {
    for (const { metadata } of this.pods) await this.ns.setProbes(metadata!.name!, probes);
  }
}
