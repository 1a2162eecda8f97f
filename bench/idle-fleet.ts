// Nodes that have no kubelet, each with a Ready agent's pod and gated pods, on the real API server.
import type { V1Pod } from '@kubernetes/client-node';
import { createHash } from 'node:crypto';
import { Semaphore } from '../src/util/semaphore.js';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';

const PODS_A_WORKLOAD = 10;
const STARTED_AT = '2026-01-01T00:00:00Z';
const AGENTS = '/api/v1/namespaces/nsprobe/pods';
const probes = { ready: 'httpGet: {host: localhost, port: 8080, path: /healthz}\nperiodSeconds: 5\n' };

const hashOf = (text: string) => createHash('sha256').update(text).digest('hex');
const nodeName = (index: number) => `ip-10-0-${index}.eu-west-1.compute.internal`;
const holds = (type: string) => ({ type, status: 'True', lastTransitionTime: STARTED_AT });

export class IdleFleet {
  nodes = 0;
  pods = 0;
  readonly #requests = new Semaphore(8);

  constructor(
    readonly cluster: Cluster,
    readonly ns: Namespace,
  ) {}

  /** A workload's pods go to as many nodes. */
  async growTo(nodes: number, pods: number): Promise<void> {
    const [firstNode, firstPod] = [this.nodes, this.pods];
    [this.nodes, this.pods] = [nodes, pods];
    await this.#each(firstNode, nodes, (index) => this.#addNode(index));
    await this.#each(firstPod, pods, (index) => this.#addPod(index, firstNode + (index % (nodes - firstNode))));
  }

  /** A change to a pod that means nothing to nsprobe. */
  async touch(count: number): Promise<void> {
    const annotations = { touched: String(count) };
    await this.cluster.api.patch(this.ns.podPath(podName(count % this.pods)), { metadata: { annotations } });
  }

  /** Makes every tenth node's agent unready. Returns how many pods those nodes have. */
  async loseATenthOfTheAgents(): Promise<number> {
    const status = { conditions: [{ type: 'Ready', status: 'False' }] };
    const lose = (index: number) => this.cluster.api.patch(`${AGENTS}/agent-${10 * index}/status`, { status });
    await this.#each(0, this.nodes / 10, lose);
    return this.pods / 10;
  }

  async #each(from: number, to: number, work: (index: number) => Promise<unknown>): Promise<void> {
    await Promise.all(Array.from({ length: to - from }, (_, offset) => this.#requests.run(() => work(from + offset))));
  }

  async #addNode(index: number): Promise<void> {
    // As many as kubelet reports, which are most of a real node's object.
    const images = Array.from({ length: 50 }, (_, n) => ({
      names: [`localhost/app-${n}@sha256:${hashOf(String(n))}`],
    }));
    const status = { conditions: [holds('Ready')], images };
    await this.cluster.api.post('/api/v1/nodes', { metadata: { name: nodeName(index) }, status });
    const labels = { 'app.kubernetes.io/name': 'nsprobe' };
    await this.#create(AGENTS, this.ns.manifest(`agent-${index}`, { labels, spec: { nodeName: nodeName(index) } }), []);
  }

  #addPod(index: number, node: number): Promise<void> {
    const name = `workload-${Math.floor(index / PODS_A_WORKLOAD)}`;
    const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid: hashOf(name).slice(0, 36), controller: true };
    const options = { probes, metadata: { ownerReferences: [owner] }, spec: { nodeName: nodeName(node) } };
    const message = 'httpGet 127.0.0.1:8080: status 200';
    const gate = { ...holds('nsprobe.io/ready'), reason: 'ProbeSucceeded', message, lastProbeTime: STARTED_AT };
    return this.#create(`${this.ns.path}/pods`, this.ns.manifest(podName(index), options), [gate]);
  }

  async #create(pods: string, pod: V1Pod, ours: object[]): Promise<void> {
    const name = pod.metadata!.name!;
    const state = { running: { startedAt: STARTED_AT } };
    const status = {
      phase: 'Running',
      conditions: [...['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(holds), ...ours],
      containerStatuses: [{ name: 'app', containerID: `containerd://${hashOf(name)}`, ready: true, state }],
    };
    await this.cluster.api.post(pods, pod);
    await this.cluster.api.patch(`${pods}/${name}/status`, { status });
  }
}

function podName(index: number): string {
  return `workload-${hashOf(String(index)).slice(0, 10)}-${index}`;
}
