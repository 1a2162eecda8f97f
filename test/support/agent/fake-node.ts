// The agent's own parts from the registry to the probers, on a fake clock, with apps and an API server in memory.
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import type { V1Pod } from '@kubernetes/client-node';
import { PodController } from '../../../src/agent/pod-controller.js';
import { PodEvents } from '../../../src/agent/pod-events.js';
import { PodPlanner } from '../../../src/agent/pod-planner.js';
import { PodProber } from '../../../src/agent/pod-prober.js';
import { PodRegistry } from '../../../src/agent/pod-registry.js';
import { Scheduler } from '../../../src/agent/scheduler.js';
import { NodeSpare } from '../../../src/agent/shares/node-spare.js';
import { PodShare } from '../../../src/agent/shares/pod-share.js';
import { StallMeter } from '../../../src/agent/stall-meter.js';
import { type Condition, type PodRef, timestamp } from '../../../src/conditions/types.js';
import { isShadowed } from '../../../src/migrate/shadow.js';
import { ConnectError, type Endpoint, type PodTransport } from '../../../src/net/pod-transport.js';
import type { StopRequest } from '../../../src/runtime/stopper.js';
import type { AgentError } from '../../../src/util/agent-error.js';
import { probeAnnotations } from '../cluster/pods.js';
import { FakeClock } from '../fake-clock.js';
import '../../../src/probes/http/prober.js';

export const UNAVAILABLE = 'HTTP/1.1 503 X\r\nContent-Length: 0\r\n\r\n';
export { OK } from '../probes/servers.js';

/** Pods are in `shop` unless a test moves them. */
const PLAN = { unsupportedRuntimeClasses: [], canStopContainers: true, shadowNamespaces: ['shadowed'] };

export class FakePod {
  /** What the app does with a request. Undefined while it does not listen. */
  answer: ((socket: Duplex) => unknown) | undefined;
  /** What entering the pod's namespace rejects with. */
  enterError: AgentError | undefined;
  listeners: Endpoint[] = [];
  readonly arrivals: number[] = [];
  readonly sockets = new Set<Duplex>();
  readonly writes: { at: number; type: string; condition: Condition | undefined }[] = [];
  readonly events: { at: number; reason: string; message: string }[] = [];
  readonly stops: Omit<StopRequest, 'podUid'>[] = [];
  readonly errors: unknown[] = [];
  hasHelper = false;
  /** The containers whose exit is watched for, and the way to tell of one. */
  watched: readonly string[] = [];
  controller: PodController | undefined;

  constructor(readonly object: V1Pod) {}

  replyWith(text: string): void {
    this.answer = (socket) => socket.push(text, 'latin1');
  }

  /** Each write as `time reason`. */
  get history(): string[] {
    return this.writes.map(({ at, condition }) => `${at} ${condition?.reason ?? 'removed'}`);
  }
}

export class FakeNode {
  readonly clock = new FakeClock();
  readonly registry = new PodRegistry(
    (ref) => (this.#pods.get(ref.uid)!.controller = this.#controllerOf(ref)),
    (pod) => isShadowed(pod, PLAN),
  );
  readonly #stalls = new StallMeter(this.clock, () => undefined);
  readonly #scheduler = new Scheduler(this.clock, this.#stalls);
  readonly #spare = new NodeSpare();
  readonly #pods = new Map<string, FakePod>();

  /** A pod whose container has just started, with a gate for each probe. */
  start(name: string, probes: Record<string, object>, change?: (pod: V1Pod) => unknown): FakePod {
    const annotations = probeAnnotations(probes);
    const running = { running: { startedAt: timestamp(this.clock.wallTime()) as unknown as Date } };
    const status = { name: 'app', containerID: `containerd://${name}`, state: running };
    const pod = new FakePod({
      metadata: { namespace: 'shop', name, uid: name, annotations },
      spec: {
        containers: [{ name: 'app' }],
        readinessGates: Object.keys(annotations).map((conditionType) => ({ conditionType })),
      },
      status: {
        podIPs: [{ ip: '10.0.0.2' }, { ip: 'fd00::2' }],
        containerStatuses: [{ ...status, image: '', imageID: '', ready: true, restartCount: 0 }],
      },
    });
    this.#pods.set(name, pod);
    this.update(pod, change);
    return pod;
  }

  update({ object }: FakePod, change?: (pod: V1Pod) => unknown): void {
    change?.(object);
    this.registry.update(structuredClone(object), false);
  }

  #controllerOf(ref: PodRef): PodController {
    const { clock } = this;
    const pod = this.#pods.get(ref.uid)!;
    const events = new PodEvents(clock, (_, event) => pod.events.push({ at: clock.now(), ...event }));
    const share = new PodShare(clock, this.#spare, (resource) => events.warnOfDelay(resource));
    const transport = this.#transportTo(pod);
    const network = {
      update: (sandbox: unknown) => (pod.hasHelper = sandbox !== undefined),
      enter: () => (pod.enterError ? Promise.reject(pod.enterError) : Promise.resolve(transport)),
      recheck: () => Promise.resolve(),
      survey: () => Promise.resolve({ listeners: pod.listeners, hasTapDevice: false }),
    };
    const ignore = () => undefined;
    const want = (type: string, condition: Condition | undefined) =>
      pod.writes.push({ at: clock.now(), type, condition });
    const files = { read: () => Promise.reject(new Error('these pods have no files')) };
    const prober = new PodProber({ network, files, share, clock, stalledMs: this.#stalls.totalMs, onVerdict: ignore });
    return new PodController(ref, {
      clock,
      scheduler: this.#scheduler,
      planner: new PodPlanner(clock, PLAN),
      network,
      exitWatch: {
        update: (ids) => {
          pod.watched = ids;
        },
      },
      writer: { observe: () => true, forgetVersion: ignore, want, sync: ignore, isSettled: true },
      actions: {
        attempt: (request, signal) => prober.attempt(request, signal),
        writeCondition: (condition) => want(condition.type, condition),
        raiseEvent: (key, event) => events.raise(key, event),
        stopContainer: (request) => pod.stops.push(request),
        reportError: (error) => pod.errors.push(error),
        reportLateness: ignore,
        reportStop: ignore,
      },
      onProbeRemoved: (key) => events.forget(key),
      close: () => [events, share].forEach((part) => part.close()),
    });
  }

  #transportTo(pod: FakePod): PodTransport {
    const dial: PodTransport['dial'] = () => {
      const { answer } = pod;
      pod.arrivals.push(this.clock.now());
      if (!answer) return Promise.reject(new ConnectError('ECONNREFUSED'));
      const socket: Duplex = new Duplex({ read: () => undefined, write: () => void answer(socket) });
      pod.sockets.add(socket.once('close', () => pod.sockets.delete(socket)));
      return Promise.resolve({ socket: socket as Socket, connectMs: 0 });
    };
    return { dial, knock: (...args) => dial(...args).then(({ socket }) => void socket.destroy()) };
  }
}
