import type { CoreV1Event, V1Pod } from '@kubernetes/client-node';
import { join } from 'node:path';
import { waitFor, type WaitOptions } from '../wait-for.js';
import { type Api, unlessStatus } from './api.js';
import type { NodeProcess, TestNode } from './node/node.js';
import {
  buildPod,
  type Condition,
  condition,
  containerStatus,
  isReady,
  type PodOptions,
  probeAnnotations,
} from './pods.js';
import { TestApp } from './test-app.js';

interface Connection {
  readonly api: Api;
  readonly node: TestNode;
}

/** A Kubernetes namespace, and the pods in it by name. */
export class Namespace {
  /** The API path of the namespace; add `/pods`, `/services` and so on. */
  readonly path: string;
  readonly #cluster: Connection;

  constructor(
    cluster: Connection,
    readonly name: string,
  ) {
    this.#cluster = cluster;
    this.path = `/api/v1/namespaces/${name}`;
  }

  async create(): Promise<this> {
    const { api } = this.#cluster;
    await api.post('/api/v1/namespaces', { metadata: { name: this.name } });
    // Pods are refused until this exists, and its controller may be slower than the test.
    await api.post(`${this.path}/serviceaccounts`, { metadata: { name: 'default' } }).catch(unlessStatus(409));
    return this;
  }

  /** Deletes the namespace and waits until no process of its pods is left, so that the next test finds no helper. */
  async remove(): Promise<void> {
    const { api, node } = this.#cluster;
    await api.delete(this.path);
    const pods = await this.pods();
    for (const { metadata } of pods.filter((pod) => pod.metadata!.finalizers)) {
      await api.patch(this.podPath(metadata!.name!), { metadata: { finalizers: null } }).catch(unlessStatus(404));
    }
    await api.delete(`${this.path}/pods?gracePeriodSeconds=0`);
    const isLeft = ({ cgroups }: NodeProcess) => pods.some((pod) => cgroups.includes(pod.metadata!.uid!));
    await waitFor(`the pods of ${this.name} to stop`, () => !node.processes().some(isLeft), {
      timeoutMs: 200_000,
      intervalMs: 250,
    });
  }

  podPath(name: string): string {
    return `${this.path}/pods/${name}`;
  }

  /** The manifest that `createPod` would send; its `metadata` and `spec` also serve as a workload's pod template. */
  manifest(name: string, options: PodOptions = {}): V1Pod {
    return buildPod(name, join(this.#cluster.node.state, 'apps'), options);
  }

  /** Does not wait for the pod to start. By default it runs the test app on 127.0.0.1:8080. */
  createPod(name: string, options: PodOptions = {}): Promise<V1Pod> {
    return this.#cluster.api.post(`${this.path}/pods`, this.manifest(name, options));
  }

  /** Waits until the pod's object is gone. A grace period of 0 removes it before its containers stop. */
  async deletePod(name: string, gracePeriodSeconds?: number): Promise<void> {
    const { api } = this.#cluster;
    const query = gracePeriodSeconds === undefined ? '' : `?gracePeriodSeconds=${gracePeriodSeconds}`;
    await api.delete(this.podPath(name) + query);
    await waitFor(`pod ${name} to go`, async () => !(await api.find(this.podPath(name))));
  }

  pod(name: string): Promise<V1Pod> {
    return this.#cluster.api.get(this.podPath(name));
  }

  pods(): Promise<V1Pod[]> {
    return this.#cluster.api.list(`${this.path}/pods`);
  }

  /** Edits a live pod's `nsprobe.io/` annotations; null removes one. */
  setProbes(name: string, probes: Record<string, string | object | null>): Promise<V1Pod> {
    return this.#cluster.api.patch(this.podPath(name), { metadata: { annotations: probeAnnotations(probes) } });
  }

  /** Returns the pod once it passes `check`. A timeout shows the pod's last status. */
  waitForPod(name: string, what: string, check: (pod: V1Pod) => unknown, options?: WaitOptions): Promise<V1Pod> {
    const passing = async () => {
      const pod = await this.pod(name);
      if (!check(pod)) throw new Error(`its status is ${JSON.stringify(pod.status)}`);
      return pod;
    };
    return waitFor(`pod ${name} ${what}`, passing, { intervalMs: 100, ...options });
  }

  waitForRunning(name: string): Promise<V1Pod> {
    const running = (pod: V1Pod) => pod.status?.podIP && pod.status.containerStatuses?.every((c) => c.state?.running);
    return this.waitForPod(name, 'to run', running);
  }

  waitForReady(name: string, ready = true): Promise<V1Pod> {
    return this.waitForPod(name, ready ? 'to be Ready' : 'to be unready', (pod) => isReady(pod) === ready);
  }

  /** Waits for at least `count` Ready pods, with one request a poll however many there are. */
  waitForReadyPods(count: number): Promise<V1Pod[]> {
    const enough = async () => {
      const ready = (await this.pods()).filter(isReady);
      if (ready.length < count) throw new Error(`${ready.length} are`);
      return ready;
    };
    return waitFor(`${count} Ready pods`, enough, { timeoutMs: 60_000 + count * 3000, intervalMs: 200 + count * 5 });
  }

  /** Waits until a condition has the given reason, such as `ProbeFailed`, and returns the condition. */
  async waitForReason(name: string, reason: string, type = 'nsprobe.io/ready'): Promise<Condition> {
    const pod = await this.waitForPod(
      name,
      `to have ${type} ${reason}`,
      (pod) => condition(pod, type)?.reason === reason,
    );
    return condition(pod, type)!;
  }

  events(name: string): Promise<CoreV1Event[]> {
    return this.#cluster.api.list(`${this.path}/events?fieldSelector=involvedObject.name=${name}`);
  }

  logs(name: string, container?: string): Promise<string> {
    return this.#cluster.api.text('GET', `${this.podPath(name)}/log${container ? `?container=${container}` : ''}`);
  }

  /** The test app in a pod, which may be given by name. It stays good across restarts of the container. */
  async app(pod: string | V1Pod, container = 'app'): Promise<TestApp> {
    const { metadata } = typeof pod === 'string' ? await this.pod(pod) : pod;
    return new TestApp(join(this.#cluster.node.state, 'apps', `${metadata!.uid!}.${container}`));
  }

  /** The oldest process of a running container; by default, of the first. Its `netns` is the pod's. */
  mainProcess(name: string, container?: string): Promise<NodeProcess> {
    return waitFor(`a process of pod ${name}`, async () => {
      const id = containerStatus(await this.pod(name), container)?.containerID?.split('//')[1];
      const processes = id ? this.#cluster.node.processes().filter(({ cgroups }) => cgroups.includes(id)) : [];
      return processes.sort((a, b) => a.startedAt - b.startedAt || a.pid - b.pid)[0];
    });
  }

  /** `mainProcess`, or its child if that is nsprobe's supervisor. */
  supervisedProcess(name: string, container?: string): Promise<NodeProcess> {
    return waitFor(`the supervised process of pod ${name}`, async () => {
      const main = await this.mainProcess(name, container);
      if (main.name !== 'nsprobe-super') return main;
      return this.#cluster.node.processes().find(({ parent }) => parent === main.pid);
    });
  }
}
