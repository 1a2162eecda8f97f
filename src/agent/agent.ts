import type { V1Pod } from '@kubernetes/client-node';
import type { PodName } from '../conditions/types.js';
import type { StreamClient } from '../kube/api.js';
import { EventRecorder } from '../kube/events.js';
import { ListWatch, podsOfNode, type WatchListener } from '../kube/list-watch.js';
import { WriteQueue } from '../kube/write-queue.js';
import { isShadowed } from '../migrate/shadow.js';
import { refOf } from '../pod/metadata.js';
import { Stopper } from '../runtime/stopper.js';
import { type Supervision, UNSUPERVISED } from '../supervision/state-folder.js';
import { errorReporter, type Logger, throttled } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { type Clock, sleep } from '../util/clock.js';
import { Teardown } from '../util/teardown.js';
import { TokenBucket } from '../util/token-bucket.js';
import { Readiness } from './handover/readiness.js';
import { Standby } from './handover/standby.js';
import type { NodeParts } from './node-parts.js';
import type { NodePlanOptions } from './pod-planner.js';
import { PodRegistry } from './pod-registry.js';
import { createController, setAside, type SharedParts } from './pod-wiring.js';
import { Scheduler } from './scheduler.js';
import { DEFAULT_MEMORY_LIMIT } from './shares/limits.js';
import { NodeSpare } from './shares/node-spare.js';
import { StallMeter } from './stall-meter.js';

const TIDY_INTERVAL_MS = 2000;
const BEAT_INTERVAL_MS = 500;
/** Pods can cause these lists, and each is costly to the API server. */
const EXTRA_LISTS = { burst: 3, perSecond: 1 / 60 };
const HELPERS_END_TIMEOUT_MS = 3000;

export interface AgentOptions {
  readonly nodeName: string;
  /** Without it, the agent neither waits for an earlier one nor checks that it may write. */
  readonly ownPod?: PodName | undefined;
  readonly client: StreamClient;
  readonly node: NodeParts;
  readonly planOptions: Omit<NodePlanOptions, 'canStopContainers'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly supervision?: Supervision | undefined;
  /** In bytes. What the node's pods may keep in memory is a part of it. */
  readonly memoryLimit?: number | undefined;
}

/** Puts a node's parts together, and runs them from start() until stop(). It decides nothing. */
export class Agent {
  readonly metrics: Metrics;
  readonly #parts: SharedParts;
  readonly #pods: PodRegistry;
  readonly #extraLists = new TokenBucket(EXTRA_LISTS.burst, EXTRA_LISTS.perSecond);
  readonly #teardown = new Teardown();
  readonly #running = new AbortController();
  readonly #watch: ListWatch<V1Pod>;
  readonly #standby: Standby;
  readonly #readiness: Readiness;

  constructor({ nodeName, ownPod, client, node, planOptions, clock, log, supervision, memoryLimit }: AgentOptions) {
    const { signal } = this.#running;
    const { notes, suspensions, restarts } = supervision ?? UNSUPERVISED;
    const writeQueue = new WriteQueue(clock);
    const metrics = new Metrics({
      probes: () => this.#pods.samples(),
      unprobed: () => this.#pods.unprobed(),
      restarts,
      helpers: () => node.helperCount(),
      pendingWrites: () => writeQueue.size,
    });
    const reportError = errorReporter(log, metrics);
    const stalls = new StallMeter(clock, (ms) =>
      reportError('event_loop_stall', `the agent stalled for ${Math.round(ms)} ms`),
    );
    this.metrics = metrics;
    const source = { component: 'nsprobe', host: nodeName };
    this.#parts = {
      client,
      node,
      clock,
      log,
      notes,
      metrics,
      writeQueue,
      reportError,
      planOptions: { ...planOptions, canStopContainers: node.runtime !== undefined },
      scheduler: new Scheduler(clock, stalls),
      spare: new NodeSpare(memoryLimit ?? DEFAULT_MEMORY_LIMIT, stalls.totalMs),
      eventRecorder: new EventRecorder({ client, source, clock, onDropped: (error) => reportError('event', error) }),
      stopper: node.runtime && new Stopper(node.runtime, clock),
      logWriteError: throttled(log),
      jsonLengthOf: (uid) => this.#pods.jsonLengthOf(uid),
      onWriteFailed: () => this.#readiness.doubtWriting(),
    };
    this.#pods = new PodRegistry({
      clock,
      notes,
      suspensions,
      records: this.#parts.spare.records,
      isShadowed: (pod) => isShadowed(pod, this.#parts.planOptions),
      createController: (pod) => createController(pod, this.#parts),
      setAside: (pod, why) => setAside(pod, why, this.#parts),
    });
    this.#watch = new ListWatch({ client, clock, signal, path: podsOfNode(nodeName), listener: this.#listener() });
    this.#standby = new Standby({ client, node, clock, log, signal, nodeName, ownPod, reportError });
    this.#readiness = new Readiness({ client, node, clock, log, signal, nodeName, ownPod }, this.#watch, this.#standby);
  }

  /** Why it is not ready. */
  get problem(): string | undefined {
    return this.#readiness.problem;
  }

  start(): void {
    const { scheduler } = this.#parts;
    scheduler.start();
    this.#teardown.add(() => scheduler.stop());
    this.#beat();
    this.#tidy();
    this.#teardown.add(() => this.#pods.keepOnly(new Set()));
    this.#readiness.start();
    void this.#follow();
    this.#teardown.add(() => this.#running.abort());
  }

  /** Ends every helper and writes nothing: the next agent adopts the conditions as they are. */
  async stop(): Promise<void> {
    const { clock, node } = this.#parts;
    this.#teardown.run();
    // A launcher that is this process's child dies with it, and must have collected its helpers by then.
    const giveUpAt = clock.now() + HELPERS_END_TIMEOUT_MS;
    while (node.helperCount() > 0 && clock.now() < giveUpAt) await sleep(clock, 10);
  }

  async #follow(): Promise<void> {
    await this.#standby.findEarlierAgents();
    void this.#watch.run();
    if (!this.#standby.isWaiting) return;
    await this.#standby.untilAlone();
    // No copy of a pod was kept meanwhile.
    this.#watch.listAgain();
  }

  #listener(): WatchListener<V1Pod> {
    const { node, log, reportError } = this.#parts;
    return {
      onObject: (pod, isFromList, jsonLength) => {
        try {
          if (this.#standby.isWaiting) this.#pods.observe(pod);
          else this.#pods.update(pod, isFromList, jsonLength);
          this.#standby.observe(pod);
          // A pod that is set aside may have ended an agent.
          if (!this.#pods.isSetAside(pod)) this.#readiness.trial.observe(pod, this.#standby.waitsFor(pod));
        } catch (error) {
          // One odd pod must not cost the others their watch.
          reportError('internal', error, refOf(pod));
        }
      },
      onListed: (uids) => {
        this.#pods.keepOnly(uids);
        this.#standby.keepOnly(uids);
        this.#readiness.trial.keepOnly(uids);
        node.useContainers(() => this.#pods.knownContainers());
        log.info({ pods: uids.size }, "listed the node's pods");
      },
      onDelete: (pod) => {
        for (const part of [this.#pods, this.#standby, this.#readiness.trial]) part.delete(refOf(pod).uid);
      },
      onContact: () => this.metrics.markWatchContact(),
      onError: (error) => reportError('watch', error),
    };
  }

  readonly #beat = (): void => {
    const { notes, scheduler, clock } = this.#parts;
    notes.beat(this.problem);
    scheduler.schedule(this.#beat, clock.now() + BEAT_INTERVAL_MS);
  };

  readonly #tidy = (): void => {
    const { stopper, scheduler, clock } = this.#parts;
    this.#pods.releaseFinished();
    if (this.#pods.needsList && this.#extraLists.take(clock.now())) this.#watch.listAgain();
    stopper?.retain(this.#pods.knownContainers());
    scheduler.schedule(this.#tidy, clock.now() + TIDY_INTERVAL_MS);
  };
}
