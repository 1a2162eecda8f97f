// An API server in memory: as much of list, watch, patch and Events as the agent and the controller use.
import type { CoreV1Event, KubernetesObject, V1Node, V1Pod, V1PodCondition } from '@kubernetes/client-node';
import type { Condition } from '../../../src/conditions/types.js';
import { ApiError } from '../../../src/kube/api-error.js';
import type { StreamClient } from '../../../src/kube/api.js';
import type { ConditionChange } from '../../../src/kube/conditions.js';
import type { FakeClock } from '../fake-clock.js';

/** A pod as it is stored, and all that the agent has sent about it. */
export class StoredPod {
  readonly writes: { at: number; type: string; condition: Condition | undefined }[] = [];
  /** A message is without the name of its probe. */
  readonly events: { at: number; type: string; reason: string; message: string }[] = [];
  /** Kubelet's Events, by default `Killing`. Undefined while they cannot be read. */
  kubeletStops: { container: string; at: string; reason?: string; message?: string }[] | undefined = [];

  constructor(readonly object: V1Pod) {}

  /** Each write as `time reason`. */
  get history(): string[] {
    return this.writes.map(({ at, condition }) => `${at} ${condition?.reason ?? 'removed'}`);
  }

  condition(name = 'ready'): V1PodCondition | undefined {
    return this.object.status!.conditions?.find(({ type }) => type === `nsprobe.io/${name}`);
  }
}

/** What one client's list and watch of one path get. */
interface Feed {
  send: ((line: Buffer) => void) | undefined;
  /** What has changed since the last list, until a watch opens. */
  unsent: Buffer[];
}

export class FakeApi implements StreamClient {
  /** When the pods were listed, by the wall clock. */
  readonly lists: number[] = [];
  eventLists = 0;
  /** Gives the error with which a request is refused, if it is. */
  refusalOf: (method: string, path: string) => Error | undefined = () => undefined;
  readonly #clock: FakeClock;
  readonly #pods = new Map<string, StoredPod>();
  readonly #nodes = new Map<string, V1Node>();
  readonly #feeds = new Map<string, Feed>();
  #version = 1;

  constructor(clock: FakeClock) {
    this.#clock = clock;
  }

  save(pod: StoredPod): void {
    this.#pods.set(pod.object.metadata!.name!, pod);
    this.#announce('pods', 'MODIFIED', pod.object);
  }

  delete(pod: StoredPod): void {
    this.#pods.delete(pod.object.metadata!.name!);
    this.#announce('pods', 'DELETED', pod.object);
  }

  saveNode(name: string, ready = 'True'): void {
    const node = { metadata: { name, uid: name }, status: { conditions: [{ type: 'Ready', status: ready }] } };
    this.#nodes.set(name, node);
    this.#announce('nodes', 'MODIFIED', node);
  }

  /** The open watches stay open, but bring no more events. */
  muteWatch(): void {
    for (const feed of this.#feeds.values()) feed.send = undefined;
  }

  async request<T>(method: string, path: string, body?: unknown): Promise<T> {
    await this.#admit(method, path);
    const name = path.split('/').at(-2)!;
    if (path.includes('dryRun')) return this.#pods.get(name)!.object as T;
    if (method === 'PATCH') return this.#patch(name, body as never) as T;
    if (method === 'POST') this.#record(body as CoreV1Event);
    const namespace = /namespaces\/([\w-]+)\/pods\?/.exec(path)?.[1];
    return { items: this.#objects().filter(({ metadata }) => metadata!.namespace === namespace) } as T;
  }

  async stream(
    path: string,
    receive: (chunk: Buffer) => void,
    signal: AbortSignal,
    onOpen?: () => void,
  ): Promise<void> {
    await this.#admit('GET', path);
    const key = path.replace(/[?&](limit|watch)=.*/, '');
    if (path.includes('watch=true')) {
      const feed = this.#feeds.get(key)!;
      onOpen?.();
      for (const line of feed.unsent.splice(0)) receive(line);
      feed.send = receive;
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
      if (feed.send === receive) feed.send = undefined;
    } else if (path.includes('/events?')) {
      receive(this.#listOf(this.#kubeletStops(/uid%3D([\w-]+)/.exec(path)![1]!)));
    } else {
      this.#feeds.set(key, { send: undefined, unsent: [] });
      if (key.includes('/pods')) this.lists.push(this.#clock.wallTime());
      receive(this.#listOf(key.includes('/pods') ? this.#objects() : [...this.#nodes.values()]));
    }
  }

  async #admit(method: string, path: string): Promise<void> {
    await Promise.resolve();
    const refusal = this.refusalOf(method, path);
    if (refusal) throw refusal;
  }

  #objects(): V1Pod[] {
    return [...this.#pods.values()].map(({ object }) => object);
  }

  #listOf(items: unknown[]): Buffer {
    return Buffer.from(JSON.stringify({ metadata: { resourceVersion: String(this.#version) }, items }));
  }

  #kubeletStops(name: string): object[] {
    const { kubeletStops } = this.#pods.get(name)!;
    if (!kubeletStops) throw new Error('the API server is down');
    this.eventLists++;
    return kubeletStops.map(({ container, at, reason = 'Killing', message }) => ({
      reason,
      message,
      involvedObject: { fieldPath: `spec.containers{${container}}` },
      lastTimestamp: at,
    }));
  }

  #patch(name: string, { metadata, status }: KubernetesObject & { status: { conditions: ConditionChange[] } }): V1Pod {
    const pod = this.#pods.get(name)!;
    const stored = pod.object.status!;
    const version = metadata?.resourceVersion;
    if (version && version !== pod.object.metadata!.resourceVersion) throw new ApiError(409, { reason: 'Conflict' });
    for (const change of status.conditions) {
      const before = stored.conditions?.find(({ type }) => type === change.type);
      const condition = '$patch' in change ? undefined : ({ ...before, ...change } as Condition);
      pod.writes.push({ at: this.#clock.now(), type: change.type, condition });
      stored.conditions = (stored.conditions ?? []).filter(({ type }) => type !== change.type);
      if (condition) stored.conditions.push(condition as never);
    }
    this.save(pod);
    return pod.object;
  }

  #record({ involvedObject, type, reason, message }: CoreV1Event): void {
    const event = { type: type!, reason: reason!, message: message!.replace(/^nsprobe\.io\/\S+: /, '') };
    this.#pods.get(involvedObject.name!)?.events.push({ at: this.#clock.now(), ...event });
  }

  #announce(resource: 'pods' | 'nodes', type: string, object: KubernetesObject): void {
    object.metadata!.resourceVersion = String(++this.#version);
    const line = Buffer.from(`${JSON.stringify({ type, object })}\n`);
    for (const [path, feed] of this.#feeds) {
      if (!path.startsWith(`/api/v1/${resource}`)) continue;
      if (feed.send) feed.send(line);
      else feed.unsent.push(line);
    }
  }
}
