// An API server in memory: as much of list, watch, patch and Events as the agent uses.
import type { CoreV1Event, V1Pod, V1PodCondition } from '@kubernetes/client-node';
import type { Condition } from '../../../src/conditions/types.js';
import type { StreamClient } from '../../../src/kube/api.js';
import type { ConditionChange } from '../../../src/kube/conditions.js';
import type { FakeClock } from '../fake-clock.js';

/** A pod as it is stored, and all that the agent has sent about it. */
export class StoredPod {
  readonly writes: { at: number; type: string; condition: Condition | undefined }[] = [];
  /** A message is without the name of its probe. */
  readonly events: { at: number; type: string; reason: string; message: string }[] = [];
  /** Kubelet's `Killing` Events. Undefined while they cannot be read. */
  kubeletStops: { container: string; at: string }[] | undefined = [];

  constructor(readonly object: V1Pod) {}

  /** Each write as `time reason`. */
  get history(): string[] {
    return this.writes.map(({ at, condition }) => `${at} ${condition?.reason ?? 'removed'}`);
  }

  condition(name = 'ready'): V1PodCondition | undefined {
    return this.object.status!.conditions?.find(({ type }) => type === `nsprobe.io/${name}`);
  }
}

export class FakeApi implements StreamClient {
  /** When the pods were listed, by the wall clock. */
  readonly lists: number[] = [];
  readonly #clock: FakeClock;
  readonly #pods = new Map<string, StoredPod>();
  #version = 1;
  #sendToWatch: ((line: Buffer) => void) | undefined;
  /** What has changed since the last list, until a watch opens. */
  #unsent: Buffer[] = [];

  constructor(clock: FakeClock) {
    this.#clock = clock;
  }

  save(pod: StoredPod): void {
    this.#pods.set(pod.object.metadata!.name!, pod);
    this.#announce('MODIFIED', pod);
  }

  delete(pod: StoredPod): void {
    this.#pods.delete(pod.object.metadata!.name!);
    this.#announce('DELETED', pod);
  }

  /** The open watch stays open, but brings no more events. */
  muteWatch(): void {
    this.#sendToWatch = undefined;
  }

  async request<T>(method: string, path: string, body?: unknown): Promise<T> {
    await Promise.resolve();
    if (method === 'PATCH') return this.#patch(path.split('/').at(-2)!, body as never) as T;
    if (method === 'POST') this.#record(body as CoreV1Event);
    return {} as T;
  }

  async stream(path: string, receive: (chunk: Buffer) => void, signal: AbortSignal): Promise<void> {
    await Promise.resolve();
    if (path.includes('watch=true')) {
      for (const line of this.#unsent.splice(0)) receive(line);
      this.#sendToWatch = receive;
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
      if (this.#sendToWatch === receive) this.#sendToWatch = undefined;
    } else if (path.includes('/events?')) {
      receive(this.#listOf(this.#kubeletStops(/uid%3D([\w-]+)/.exec(path)![1]!)));
    } else {
      this.#unsent = [];
      this.lists.push(this.#clock.wallTime());
      receive(this.#listOf([...this.#pods.values()].map(({ object }) => object)));
    }
  }

  #listOf(items: unknown[]): Buffer {
    return Buffer.from(JSON.stringify({ metadata: { resourceVersion: String(this.#version) }, items }));
  }

  #kubeletStops(name: string): object[] {
    const { kubeletStops } = this.#pods.get(name)!;
    if (!kubeletStops) throw new Error('the API server is down');
    return kubeletStops.map(({ container, at }) => ({
      involvedObject: { fieldPath: `spec.containers{${container}}` },
      lastTimestamp: at,
    }));
  }

  #patch(name: string, { status }: { status: { conditions: ConditionChange[] } }): V1Pod {
    const pod = this.#pods.get(name)!;
    const stored = pod.object.status!;
    for (const change of status.conditions) {
      const condition = '$patch' in change ? undefined : change;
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

  #announce(type: string, { object }: StoredPod): void {
    object.metadata!.resourceVersion = String(++this.#version);
    const line = Buffer.from(`${JSON.stringify({ type, object })}\n`);
    if (this.#sendToWatch) this.#sendToWatch(line);
    else this.#unsent.push(line);
  }
}
