import type { KubernetesObject, V1DaemonSet, V1Pod } from '@kubernetes/client-node';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { readHistory } from '../../../src/supervision/state-folder.js';
import type { History } from '../../../src/supervision/types.js';
import { renderChart } from '../deploy/chart.js';
import { REPO } from '../run.js';
import { waitFor } from '../wait-for.js';
import { type AuditedRequest, auditedRequests } from './audit.js';
import type { Cluster } from './cluster.js';
import { agentImageArchive } from './images/agent-image.js';
import { Metrics } from './metrics.js';
import { Namespace } from './namespace.js';
import { asHost } from './node/addresses.js';
import type { NodeProcess } from './node/node.js';
import { isReady } from './pods.js';

export interface AgentOptions {
  /** Added to the agent's arguments. */
  args?: string[];
  env?: Record<string, string>;
  /** The chart's `liveness.enabled`, with the node's CRI socket. */
  liveness?: boolean;
  /** Changes the DaemonSet in place, last of all. */
  patch?: (daemonSet: V1DaemonSet) => void;
}

export const AGENT_USERNAME = 'system:serviceaccount:nsprobe:nsprobe';
const DAEMON_SETS = '/apis/apps/v1/namespaces/nsprobe/daemonsets';
const DAEMON_SET = `${DAEMON_SETS}/nsprobe`;
const POD_SELECTOR = 'labelSelector=app.kubernetes.io/name=nsprobe';

/** The nsprobe DaemonSet on the test cluster, seen from outside. */
export class Agent {
  readonly #cluster: Cluster;
  readonly #namespace: Namespace;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#namespace = new Namespace(cluster, 'nsprobe');
  }

  /** Builds the image from the Dockerfile and gives it to the node, once a cluster. `deploy` does so itself. */
  async loadImage(): Promise<void> {
    await this.#once('agent-image', async () => this.#cluster.importImage(await agentImageArchive()).then(() => ''));
  }

  /**
   * Installs deploy/ with these changes, and waits until it has taken over. Quick if it already has. The controller is
   * left out, so that only the agent writes: `installChart` has both.
   */
  async deploy(options: AgentOptions = {}): Promise<V1Pod> {
    await this.apply(options);
    return this.waitForReady();
  }

  /** `deploy`, without the wait. */
  async apply(options: AgentOptions): Promise<void> {
    const { api, node } = this.#cluster;
    const [objects] = await Promise.all([this.manifests(options.liveness), this.loadImage()]);
    const wanted = objects.find(({ kind }) => kind === 'DaemonSet') as V1DaemonSet;
    customize(wanted, options);

    const record = join(node.state, 'agent-deployed');
    const fingerprint = (live?: V1DaemonSet) =>
      JSON.stringify([live?.metadata?.uid, live?.metadata?.generation, wanted]);
    const live = await api.find<V1DaemonSet>(DAEMON_SET);
    if (!existsSync(record) || readFileSync(record, 'utf8') !== fingerprint(live)) {
      await this.#kubectl(
        ['apply'],
        objects.filter((object) => object !== wanted),
      );
      // Unlike an apply, a replacement also undoes what an earlier test patched.
      writeFileSync(record, fingerprint(await (live ? api.put(DAEMON_SET, wanted) : api.post(DAEMON_SETS, wanted))));
    }
  }

  /** Deletes what `deploy` made, but for the namespace, and waits until the agent has exited. */
  async remove(): Promise<void> {
    const objects = (await this.#plainManifests()).filter(({ kind }) => kind !== 'Namespace');
    await this.stop();
    await this.#kubectl(['delete', '--ignore-not-found', '--wait=false'], objects);
  }

  /** Deletes only the DaemonSet, and waits until the agent has exited. `deploy` brings it back. */
  async stop(): Promise<void> {
    await this.#cluster.api.delete(DAEMON_SET);
    await waitFor(
      'the agent to go',
      async () => {
        // The garbage collector would do this, but is slow to start in a new cluster.
        await this.#cluster.api.delete(`${this.#namespace.path}/pods?${POD_SELECTOR}`);
        return (await this.#pods()).length === 0;
      },
      { intervalMs: 200 },
    );
  }

  /** Waits until the DaemonSet's newest template runs, is Ready and is alone, and returns its pod. */
  async waitForReady(): Promise<V1Pod> {
    const pod = await this.waitForNewest('to be Ready', isReady);
    await waitFor('the earlier agent to go', async () => (await this.#pods()).length === 1, { intervalMs: 100 });
    return pod;
  }

  /** Waits until a pod of the DaemonSet's newest template passes `check`, and returns it. */
  async waitForNewest(what: string, check: (pod: V1Pod) => boolean): Promise<V1Pod> {
    const passing = async () => {
      const { metadata } = await this.#cluster.api.get<V1DaemonSet>(DAEMON_SET);
      const generation = metadata!.annotations?.['deprecated.daemonset.template.generation'];
      const pod = await this.pod();
      const current = pod.metadata!.labels!['pod-template-generation'] === generation;
      if (current && pod.metadata!.ownerReferences?.[0]?.uid === metadata!.uid && check(pod)) return pod;
      throw new Error(`its status is ${JSON.stringify(pod.status)}`);
    };
    return waitFor(`the agent ${what}`, passing, { timeoutMs: 90_000, intervalMs: 100 }).catch(
      async (error: unknown) => {
        throw new Error(`${String(error)}\n${await this.logs().catch(() => '')}`);
      },
    );
  }

  /** The newest. Throws if there is none but terminating ones. */
  async pod(): Promise<V1Pod> {
    const generationOf = ({ metadata }: V1Pod) => Number(metadata!.labels!['pod-template-generation'] ?? 0);
    const pods = (await this.#pods()).filter(({ metadata }) => !metadata!.deletionTimestamp);
    const [pod] = pods.sort((a, b) => generationOf(b) - generationOf(a));
    if (!pod) throw new Error('the agent has no pod');
    return pod;
  }

  /** As the node sees it: for `node.kill` and `node.proc`. */
  async pid(container: 'agent' | 'launcher' = 'agent'): Promise<number> {
    return (await this.#namespace.supervisedProcess((await this.pod()).metadata!.name!, container)).pid;
  }

  /** How often the supervisor has replaced Node.js, by cause. It needs no answer from the agent. */
  async restarts(): Promise<History['restarts']> {
    const volumes = `/var/lib/kubelet/pods/${(await this.pod()).metadata!.uid!}/volumes`;
    return readHistory(this.#cluster.node.hostPath(`${volumes}/kubernetes.io~empty-dir/state`)).restarts;
  }

  async logs(container: 'agent' | 'launcher' = 'agent'): Promise<string> {
    return this.#namespace.logs((await this.pod()).metadata!.name!, container);
  }

  /** Such as `http://10.244.0.2:9797`, for `node.http`. Keep it to read metrics while the API server is down. */
  async url(): Promise<string> {
    return `http://${asHost((await this.pod()).status!.podIP!)}:9797`;
  }

  async metrics(url?: string): Promise<Metrics> {
    const { status, body } = await this.#cluster.node.http(`${url ?? (await this.url())}/metrics`);
    if (status !== 200) throw new Error(`/metrics answered ${status}: ${body}`);
    return new Metrics(body);
  }

  /** Every helper process on the node, whichever agent started it. */
  helpers(): NodeProcess[] {
    return this.#cluster.node.processes().filter(({ name }) => name === 'nsprobe-helper');
  }

  /** What the agent's service account has asked of the API server since a time from Date.now(), by the audit log. */
  requests(since = 0): AuditedRequest[] {
    const all = auditedRequests(this.#cluster.node.state, AGENT_USERNAME);
    return all.filter(({ time }) => time >= since);
  }

  /** Those of `requests` that patch a pod's status, and are not its trial of its right to. */
  writes(since = 0): AuditedRequest[] {
    return this.requests(since).filter(({ resource, uri }) => resource === 'pods/status' && !uri.includes('dryRun'));
  }

  /** The running agent's own service account token, for `new Api(node, token)`. */
  async token(): Promise<string> {
    const { node } = this.#cluster;
    const volumes = node.hostPath(
      `/var/lib/kubelet/pods/${(await this.pod()).metadata!.uid!}/volumes/kubernetes.io~projected`,
    );
    return readFileSync(join(volumes, readdirSync(volumes)[0]!, 'token'), 'utf8');
  }

  /** What `deploy` installs. */
  async manifests(liveness = false): Promise<KubernetesObject[]> {
    const objects = (await this.#plainManifests()).filter(({ kind }) => kind !== 'Deployment');
    if (!liveness) return objects;
    const pick = await renderChart({ liveness: { enabled: true, criSocket: this.#cluster.node.criSocket } });
    return objects.map((object) =>
      ['DaemonSet', 'ClusterRole'].includes(object.kind!)
        ? (pick(object.kind!, object.metadata!.name) as KubernetesObject)
        : object,
    );
  }

  async #plainManifests(): Promise<KubernetesObject[]> {
    const rendered = await this.#once('agent-manifests', () =>
      this.#cluster.kubectl(['kustomize', join(REPO, 'deploy')]),
    );
    return parseAllDocuments(rendered).map((document) => document.toJS() as KubernetesObject);
  }

  #pods(): Promise<V1Pod[]> {
    return this.#cluster.api.list(`${this.#namespace.path}/pods?${POD_SELECTOR}`);
  }

  async #kubectl(args: string[], items: KubernetesObject[]): Promise<void> {
    await this.#cluster.kubectl([...args, '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  }

  /** Each test file is a new process, so what is done once a cluster is remembered in a file. */
  async #once(name: string, make: () => Promise<string>): Promise<string> {
    const file = join(this.#cluster.node.state, name);
    if (!existsSync(file)) writeFileSync(file, await make());
    return readFileSync(file, 'utf8');
  }
}

function customize(daemonSet: V1DaemonSet, { args = [], env = {}, patch }: AgentOptions) {
  const container = daemonSet.spec!.template.spec!.containers[0]!;
  container.args!.push(...args);
  const kept = (container.env ?? []).filter(({ name }) => !(name in env));
  container.env = [...kept, ...Object.entries(env).map(([name, value]) => ({ name, value }))];
  patch?.(daemonSet);
}
