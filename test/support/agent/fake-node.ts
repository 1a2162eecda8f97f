// The real Agent on a fake clock. The API server, the apps, their files and the container runtime are in memory.
import { Duplex } from 'node:stream';
import type { V1Pod } from '@kubernetes/client-node';
import { pino } from 'pino';
import { Agent } from '../../../src/agent/agent.js';
import type { NodeParts, PodAccess } from '../../../src/agent/node-parts.js';
import { timestamp } from '../../../src/conditions/types.js';
import { FileTimeout } from '../../../src/launcher/pod-files.js';
import { Misconfigured } from '../../../src/net/failure.js';
import { ConnectError, type Endpoint, type PodTransport } from '../../../src/net/pod-transport.js';
import { refOf } from '../../../src/pod/metadata.js';
import type { Usage } from '../../../src/proc/usage.js';
import { afterEnding } from '../../../src/supervision/blame.js';
import { Suspensions } from '../../../src/supervision/suspensions.js';
import { NO_HISTORY, NO_NOTES } from '../../../src/supervision/types.js';
import type { NetworkListener } from '../../../src/transport/pod-network.js';
import type { AgentError } from '../../../src/util/agent-error.js';
import { sleep } from '../../../src/util/clock.js';
import { Metrics } from '../cluster/metrics.js';
import { probeAnnotations } from '../cluster/pods.js';
import { FakeClock } from '../fake-clock.js';
import { type Dial, overSockets } from '../probes/over-sockets.js';
import { FakeApi, StoredPod } from './fake-api.js';
import { UNEXPLAINED_CRASH } from './fixtures.js';
import '../../../src/agent/secret-prober.js';
import '../../../src/probes/http/prober.js';

export const UNAVAILABLE = 'HTTP/1.1 503 X\r\nContent-Length: 0\r\n\r\n';
export { OK } from '../probes/servers.js';

interface Settings {
  liveness?: boolean;
  namespaces?: string[];
  memoryLimit?: number;
  /** The name of its pod, in the namespace nsprobe. */
  ownPod?: string;
}

const failWith = (error: Error | undefined) => (error ? Promise.reject(error) : Promise.resolve());

export class FakePod extends StoredPod {
  /** What the app does with a request. Undefined while it does not listen. */
  answer: ((socket: Duplex, request: string) => unknown) | undefined;
  /** What entering the pod's namespace rejects with. */
  enterError: AgentError | undefined;
  /** What a connection is refused with, if not for the lack of a listener. */
  connectError: ConnectError | undefined;
  listeners: Endpoint[] = [];
  /** By path beneath /run/nsprobe. */
  files: Record<string, string> = {};
  filesHang = false;
  /** What the node shows of its container at a time, and how often that was asked for. */
  usageAt: ((now: number) => Usage) | undefined;
  readings = 0;
  readonly arrivals: number[] = [];
  readonly sockets = new Set<Duplex>();
  /** What the runtime has been told to stop. It stops nothing: `restart` does. */
  readonly stops: { at: number; containerId: string; graceSeconds: number }[] = [];
  /** The messages of the agent's errors about this pod. */
  readonly errors: string[] = [];
  hasHelper = false;
  hasProcesses = true;
  /** The containers whose exit is watched for, and the way to tell of one. */
  watched: readonly string[] = [];
  listener: NetworkListener | undefined;

  replyWith(text: string): void {
    this.answer = (socket) => socket.push(text, 'latin1');
  }
}

export class FakeNode {
  readonly clock = new FakeClock();
  /** How long the runtime takes to say whose a container is. */
  runtimeDelayMs = 0;
  launcherError: Error | undefined;
  readonly api = new FakeApi(this.clock);
  readonly #pods = new Map<string, FakePod>();
  readonly notes = { ...NO_NOTES };
  #history = NO_HISTORY;
  #restarts = 0;
  agent: Agent;

  /** Pods are in `shop` unless a test moves them, and those in `shadowed` are. */
  constructor(settings: Settings = {}) {
    this.agent = this.#startAgent(settings);
  }

  /** A pod whose container has just started, with a gate for each probe. */
  start(name: string, probes: Record<string, object | string>, change?: (pod: V1Pod) => unknown): FakePod {
    const annotations = probeAnnotations(probes);
    const pod = new FakePod({
      metadata: { namespace: 'shop', name, uid: name, annotations },
      spec: {
        containers: [{ name: 'app' }],
        readinessGates: Object.keys(annotations).map((conditionType) => ({ conditionType })),
      },
      status: { podIPs: [{ ip: '10.0.0.2' }, { ip: 'fd00::2' }], containerStatuses: [this.runningStatus('app', name)] },
    });
    this.#pods.set(name, pod);
    this.update(pod, change);
    return pod;
  }

  /** A Ready pod of the DaemonSet on a node, made at this moment. It runs no agent of itself. */
  startAgentPod(name: string, nodeName = 'node'): FakePod {
    return this.start(name, {}, ({ metadata, spec, status }) => {
      Object.assign(metadata!, {
        namespace: 'nsprobe',
        creationTimestamp: timestamp(this.clock.wallTime()),
        labels: { 'app.kubernetes.io/name': 'nsprobe' },
        ownerReferences: [{ kind: 'DaemonSet', uid: 'agents', controller: true }],
      });
      Object.assign(spec!, { nodeName, hostPID: true });
      status!.conditions = [{ type: 'Ready', status: 'True' }];
    });
  }

  setReady(pod: FakePod, isReady: boolean): void {
    this.update(pod, ({ status }) => {
      const others = status!.conditions?.filter(({ type }) => type !== 'Ready') ?? [];
      status!.conditions = [...others, { type: 'Ready', status: isReady ? 'True' : 'False' }];
    });
  }

  update(pod: FakePod, change?: (pod: V1Pod) => unknown): void {
    change?.(pod.object);
    this.api.save(pod);
  }

  /** Adds annotations with no gate, or replaces them. */
  annotate(pod: FakePod, probes: Record<string, object | string>): void {
    this.update(pod, ({ metadata }) => Object.assign(metadata!.annotations!, probeAnnotations(probes)));
  }

  /** Replaces the pod's first container. */
  restart(pod: FakePod): void {
    const id = `${pod.object.metadata!.name!}.${++this.#restarts}`;
    this.update(pod, ({ status }) => (status!.containerStatuses![0] = this.runningStatus('app', id)));
  }

  delete(pod: FakePod): void {
    this.api.delete(pod);
  }

  async restartAgent(settings: Settings = {}): Promise<void> {
    await this.agent.stop();
    this.agent = this.#startAgent(settings);
    await this.clock.advance(0);
  }

  /** The agent crashes in that pod's work, and the next takes over. */
  crashIn({ object }: FakePod): Promise<void> {
    const ending = { ...UNEXPLAINED_CRASH, handling: refOf(object) };
    this.#history = afterEnding(this.#history, ending, this.clock.wallTime()).history;
    return this.restartAgent();
  }

  async metrics(): Promise<Metrics> {
    return new Metrics(await this.agent.metrics.render());
  }

  /** The runtime takes the ID, up to its first dot, for the pod's name. */
  runningStatus(name: string, id: string) {
    const state = { running: { startedAt: timestamp(this.clock.wallTime()) as unknown as Date } };
    return { name, containerID: `containerd://${id}`, state, image: '', imageID: '', ready: true, restartCount: 0 };
  }

  #startAgent({ liveness = true, namespaces, memoryLimit, ownPod: name }: Settings): Agent {
    const node: NodeParts = {
      runtime: liveness ? this.#runtime() : undefined,
      pingLauncher: () => failWith(this.launcherError),
      tryEntering: ({ podUid }) => failWith(this.#pods.get(podUid)!.enterError),
      untilPodEnds: async (uid, signal) => {
        while (this.#pods.get(uid)!.hasProcesses && !signal.aborted) await sleep(this.clock, 20);
      },
      helperCount: () => [...this.#pods.values()].filter(({ hasHelper }) => hasHelper).length,
      useContainers: () => undefined,
      relayTo: () => {
        throw new Error('sandboxes are off here');
      },
      accessTo: (uid, listener) => this.#accessTo(Object.assign(this.#pods.get(uid)!, { listener })),
    };
    const write = (line: string) => {
      const { cause, pod, msg } = JSON.parse(line) as { cause?: string; pod?: string; msg: string };
      if (cause && pod) this.#pods.get(pod)!.errors.push(msg);
    };
    const planOptions = { unsupportedRuntimeClasses: [], namespaces, shadowNamespaces: ['shadowed'] };
    const log = pino({ level: 'debug' }, { write });
    const { blames, restarts } = this.#history;
    const supervision = { notes: this.notes, suspensions: new Suspensions(blames, () => undefined), restarts };
    const { api: client, clock } = this;
    const ownPod = name ? { namespace: 'nsprobe', name } : undefined;
    const agent = new Agent({
      nodeName: 'node',
      ownPod,
      client,
      node,
      planOptions,
      clock,
      log,
      supervision,
      memoryLimit,
    });
    agent.start();
    return agent;
  }

  #runtime(): NodeParts['runtime'] {
    return {
      podOfRunning: async (containerId) => {
        if (this.runtimeDelayMs > 0) await sleep(this.clock, this.runtimeDelayMs);
        return containerId.split('.')[0];
      },
      stop: (containerId, podUid, graceSeconds) => {
        this.#pods.get(podUid)!.stops.push({ at: this.clock.now(), containerId, graceSeconds });
        return Promise.resolve(undefined);
      },
    };
  }

  #accessTo(pod: FakePod): PodAccess {
    const transport = this.#transportTo(pod);
    const read = async (_: string, path: string) => {
      if (pod.filesHang) await sleep(this.clock, 5000).then(() => Promise.reject(new FileTimeout(path)));
      if (pod.files[path] === undefined) throw new Misconfigured(`${path} does not exist`);
      return Buffer.from(pod.files[path]);
    };
    return {
      network: {
        update: (sandbox) => void (pod.hasHelper = sandbox !== undefined),
        enter: () => (pod.enterError ? Promise.reject(pod.enterError) : Promise.resolve(transport)),
        recheck: () => Promise.resolve(),
        survey: () => Promise.resolve({ listeners: pod.listeners, hasTapDevice: false }),
      },
      files: { read },
      usage: { read: () => Promise.resolve((pod.readings++, pod.usageAt?.(this.clock.now()))) },
      exitWatch: { update: (ids) => void (pod.watched = ids) },
    };
  }

  #transportTo(pod: FakePod): PodTransport {
    const dial: Dial = () => {
      const { answer, connectError } = pod;
      pod.arrivals.push(this.clock.now());
      if (connectError || !answer) return Promise.reject(connectError ?? new ConnectError('ECONNREFUSED'));
      const socket: Duplex = new Duplex({
        read: () => undefined,
        write: (bytes) => void answer(socket, String(bytes)),
      });
      pod.sockets.add(socket.once('close', () => pod.sockets.delete(socket)));
      return Promise.resolve(socket);
    };
    return overSockets(dial, this.clock);
  }
}

/** A new node with one pod, whose app gives this reply or else does not listen. */
export function onePod(probes: Record<string, object | string>, reply?: string, change?: (pod: V1Pod) => unknown) {
  const node = new FakeNode();
  const pod = node.start('web', probes, change);
  if (reply !== undefined) pod.replyWith(reply);
  /** How many verdicts each probe has had. */
  const attempts = async () => {
    const counts: Record<string, number> = {};
    for (const { labels, value } of (await node.metrics()).select('nsprobe_probe_total')) {
      counts[labels.probe!] = (counts[labels.probe!] ?? 0) + (labels.result === 'error' ? 0 : value);
    }
    return counts;
  };
  return { node, pod, clock: node.clock, attempts };
}
