import type { StreamClient } from '../kube/api.js';
import { EventRecorder } from '../kube/events.js';
import { type PodListener, podsOfNode, PodWatch } from '../kube/pod-watch.js';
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
const LAUNCHER_RETRY_MS = 500;
const HELPERS_END_TIMEOUT_MS = 3000;

export interface AgentOptions {
  readonly nodeName: string;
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
  readonly #nodeName: string;
  readonly #parts: SharedParts;
  readonly #pods: PodRegistry;
  readonly #extraLists = new TokenBucket(EXTRA_LISTS.burst, EXTRA_LISTS.perSecond);
  readonly #teardown = new Teardown();
  #watch: PodWatch | undefined;
  #hasListed = false;
  #hasLauncher = false;

  constructor({ nodeName, client, node, planOptions, clock, log, supervision, memoryLimit }: AgentOptions) {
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
    this.#nodeName = nodeName;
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
      eventRecorder: new EventRecorder({ client, nodeName, clock, onDropped: (error) => reportError('event', error) }),
      stopper: node.runtime && new Stopper(node.runtime, clock),
      logWriteError: throttled(log),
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
  }

  /** Whether the node's pods have been listed, and the launcher has answered, once. */
  get ready(): boolean {
    return this.#hasListed && this.#hasLauncher;
  }

  start(): void {
    const { client, clock, scheduler } = this.#parts;
    scheduler.start();
    this.#teardown.add(() => scheduler.stop());
    this.#beat();
    this.#tidy();
    this.#teardown.add(() => this.#pods.keepOnly(new Set()));

    const running = new AbortController();
    const { signal } = running;
    void this.#waitForLauncher(signal);
    this.#watch = new PodWatch({ client, clock, signal, path: podsOfNode(this.#nodeName), listener: this.#listener() });
    void this.#watch.run();
    this.#teardown.add(() => running.abort());
  }

  /** Ends every helper and writes nothing: the next agent adopts the conditions as they are. */
  async stop(): Promise<void> {
    const { clock, node } = this.#parts;
    this.#teardown.run();
    // A launcher that is this process's child dies with it, and must have collected its helpers by then.
    const giveUpAt = clock.now() + HELPERS_END_TIMEOUT_MS;
    while (node.helperCount() > 0 && clock.now() < giveUpAt) await sleep(clock, 10);
  }

  /** Either container may start first. */
  async #waitForLauncher(signal: AbortSignal): Promise<void> {
    const { node, clock, log } = this.#parts;
    const logError = throttled(log);
    while (!this.#hasLauncher && !signal.aborted) {
      try {
        await node.pingLauncher();
        this.#hasLauncher = true;
      } catch (error) {
        logError('launcher', error);
        await sleep(clock, LAUNCHER_RETRY_MS, signal);
      }
    }
  }

  #listener(): PodListener {
    const { node, log, reportError } = this.#parts;
    return {
      onPod: (pod, isFromList) => {
        try {
          this.#pods.update(pod, isFromList);
        } catch (error) {
          // One odd pod must not cost the others their watch.
          reportError('internal', error, refOf(pod));
        }
      },
      onListed: (uids) => {
        this.#pods.keepOnly(uids);
        this.#hasListed = true;
        node.useContainers(() => this.#pods.knownContainers());
        log.info({ pods: uids.size }, "listed the node's pods");
      },
      onDelete: (pod) => this.#pods.delete(refOf(pod).uid),
      onContact: () => this.metrics.markWatchContact(),
      onError: (error) => reportError('watch', error),
    };
  }

  readonly #beat = (): void => {
    const { notes, scheduler, clock } = this.#parts;
    notes.beat(this.ready);
    scheduler.schedule(this.#beat, clock.now() + BEAT_INTERVAL_MS);
  };

  readonly #tidy = (): void => {
    const { stopper, scheduler, clock } = this.#parts;
    this.#pods.releaseFinished();
    if (this.#pods.needsList && this.#extraLists.take(clock.now())) this.#watch?.listAgain();
    stopper?.retain(this.#pods.knownContainers());
    scheduler.schedule(this.#tidy, clock.now() + TIDY_INTERVAL_MS);
  };
}
