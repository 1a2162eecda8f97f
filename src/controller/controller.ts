import type { KubernetesObject, V1Node, V1Pod } from '@kubernetes/client-node';
import type { StreamClient } from '../kube/api.js';
import { EventRecorder } from '../kube/events.js';
import { ListWatch, type WatchListener } from '../kube/list-watch.js';
import { type Logger, type Reporter, throttled } from '../telemetry/log.js';
import { type Clock, sleep } from '../util/clock.js';
import { ClusterState } from './cluster-state.js';
import { ControllerMetrics } from './metrics.js';
import { type Decision, decide, type Policy } from './rules.js';
import { Writer } from './writer.js';

const PODS = `/api/v1/pods?fieldSelector=${encodeURIComponent('status.phase!=Succeeded,status.phase!=Failed')}`;
const NODES = '/api/v1/nodes';
const PAGE_SIZE = 500;
/** A watch that has just opened first brings what was missed. */
const CATCH_UP_MS = 1000;
/** A decision goes through every record, so in a large cluster it is made less often than this. */
const MIN_REST_MS = 100;
const REST_FACTOR = 20;
/** With no change, only time can make a write due. */
const IDLE_MS = 1000;

export interface ControllerOptions {
  readonly client: StreamClient;
  readonly clock: Clock;
  readonly log: Logger;
  readonly policy: Policy;
  readonly ownNamespace: string;
  readonly signal: AbortSignal;
}

type Changes<T> = Pick<WatchListener<T>, 'onObject' | 'onDelete' | 'onListed'>;

/** Stands in for the agents of nodes that have none. It puts the parts together, and decides nothing. */
export class Controller {
  readonly metrics = new ControllerMetrics({
    decision: () => this.#decision,
    isWatching: () => this.problem === undefined,
  });
  readonly #options: ControllerOptions;
  readonly #state: ClusterState;
  readonly #writer: Writer;
  readonly #pods: ListWatch<V1Pod>;
  readonly #nodes: ListWatch<V1Node>;
  readonly #logError: Reporter<string>;
  #decision: Decision | undefined;
  #decideAt = 0;

  constructor(options: ControllerOptions) {
    const { client, clock, log } = options;
    const state = new ClusterState(options.ownNamespace);
    this.#options = options;
    this.#state = state;
    this.#logError = throttled(log);
    const source = { component: 'nsprobe-controller' };
    const events = new EventRecorder({ client, clock, source, onDropped: (error) => this.#logError('event', error) });
    this.#writer = new Writer({
      client,
      clock,
      onEvent: (pod, event) => {
        log.warn({ namespace: pod.namespace, pod: pod.name, reason: event.reason }, '%s', event.message);
        events.record(pod, event);
      },
      onWrite: (result, pod, error) => {
        this.metrics.countWrite(result);
        if (result === 'error') this.#logError('write', error, pod);
      },
    });
    this.#pods = this.#watch<V1Pod>(PODS, {
      onObject: (pod) => state.updatePod(pod, clock.now()),
      onDelete: (pod) => state.deletePod(pod, clock.now()),
      onListed: (uids) => state.keepOnlyPods(uids, clock.now()),
    });
    this.#nodes = this.#watch<V1Node>(NODES, {
      onObject: (node) => state.updateNode(node, clock.now()),
      onDelete: (node) => state.deleteNode(node),
      onListed: (uids) => state.keepOnlyNodes(uids),
    });
  }

  /** Why it is not ready. */
  get problem(): string | undefined {
    if (this.#pods.problem !== undefined) return `it cannot watch pods: ${this.#pods.problem}`;
    return this.#nodes.problem === undefined ? undefined : `it cannot watch nodes: ${this.#nodes.problem}`;
  }

  /** Until the signal aborts. */
  async run(): Promise<void> {
    const { clock, signal } = this.#options;
    void this.#pods.run();
    void this.#nodes.run();
    while (!signal.aborted) {
      const began = clock.now();
      this.#step(began);
      await sleep(clock, Math.max(MIN_REST_MS, (clock.now() - began) * REST_FACTOR), signal);
    }
    this.#writer.want([]);
  }

  #step(now: number): void {
    // With an old view, an agent that has come back would look missing.
    if (now < Math.max(this.#pods.openSince, this.#nodes.openSince) + CATCH_UP_MS) {
      this.#writer.want([]);
    } else if (now >= this.#decideAt) {
      const decision = decide(this.#state, this.#options.policy, now, this.#decision?.outageAt);
      this.#logOutage(decision);
      this.#decision = decision;
      this.#decideAt = decision.writes.length > 0 ? now : now + IDLE_MS;
      this.#writer.want(decision.writes);
    }
  }

  #logOutage({ isOutage }: Decision): void {
    const { log } = this.#options;
    if (isOutage === (this.#decision?.isOutage ?? false)) return;
    if (isOutage) log.warn('too many nodes lack an agent, so no pod is taken out of service');
    else log.info('enough nodes have an agent again');
  }

  #watch<T extends KubernetesObject>(path: string, changes: Changes<T>): ListWatch<T> {
    const { client, clock, signal } = this.#options;
    const listener: WatchListener<T> = {
      ...changes,
      onObject: (...args) => {
        try {
          changes.onObject(...args);
        } catch (error) {
          // One odd pod must not cost the others their watch.
          this.#logError('internal', error);
        }
      },
      onContact: () => (this.#decideAt = 0),
      onError: (error) => this.#logError('watch', error),
    };
    return new ListWatch({ client, clock, signal, path, listener, pageSize: PAGE_SIZE });
  }
}
