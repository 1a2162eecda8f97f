import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock as clock } from '../clock.js';
import type { ApiClient } from '../kube/client.js';
import type { WriterContext } from '../kube/condition-writer.js';
import { EventRecorder } from '../kube/events.js';
import { type PodListener, watchPods } from '../kube/pod-watch.js';
import { WriteQueue } from '../kube/write-queue.js';
import { helperCount } from '../transport/helper.js';
import { Scanner } from '../transport/scanner.js';
import { errorReporter, type Logger, throttled } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { TokenBucket } from '../token-bucket.js';
import { refOf } from '../pod/view.js';
import { Pods } from './pods.js';
import { Scheduler } from './scheduler.js';
import type { Services } from './services.js';
import type { Stopper } from '../runtime/stopper.js';

const EXTRA_ATTEMPTS_PER_SECOND = 200;
const REVIEW_INTERVAL_MS = 2000;
const REAP_TIMEOUT_MS = 3000;

export interface AgentOptions {
  readonly nodeName: string;
  readonly client: ApiClient;
  readonly stopper: Stopper | undefined;
  readonly unsupportedRuntimeClasses: readonly string[];
  readonly log: Logger;
}

/** Puts the parts together, and runs them from construction until stop(). */
export class Agent {
  readonly metrics: Metrics;
  readonly #pods: Pods;
  readonly #services: Services;
  readonly #watch = new AbortController();
  #ready = false;

  constructor({ nodeName, client, stopper, unsupportedRuntimeClasses, log }: AgentOptions) {
    const queue = new WriteQueue(clock);
    const metrics = (this.metrics = new Metrics({
      probes: () => this.#pods.samples(),
      helpers: helperCount,
      pendingWrites: () => queue.size,
    }));
    const reportError = errorReporter(log, metrics);
    const logWriteError = throttled(log);
    const onWrite: WriterContext['onWrite'] = (result, pod, error) => {
      metrics.countWrite(result);
      if (result === 'error') logWriteError('write', error, pod);
    };
    this.#services = {
      scheduler: new Scheduler((ms) => reportError('event_loop_stall', `the agent stalled for ${Math.round(ms)} ms`)),
      scanner: new Scanner(() => this.#pods.knownContainers()),
      writes: { client, queue, clock, onWrite },
      events: new EventRecorder({ client, nodeName, clock, onDropped: (error) => reportError('event', error) }),
      stopper,
      extraAttempts: new TokenBucket(EXTRA_ATTEMPTS_PER_SECOND / 2, EXTRA_ATTEMPTS_PER_SECOND),
      planOptions: { unsupportedRuntimeClasses, canStopContainers: stopper !== undefined },
      metrics,
      log,
      reportError,
    };
    this.#pods = new Pods(this.#services);
    this.#review();
    void watchPods({ client, nodeName, clock, listener: this.#listener(), signal: this.#watch.signal });
  }

  /** Whether the node's pods have been listed once. */
  get ready(): boolean {
    return this.#ready;
  }

  /** Ends every helper and writes nothing: the next agent adopts the conditions as they are. */
  async stop(): Promise<void> {
    this.#watch.abort();
    this.#services.scheduler.stop();
    this.#pods.retain(new Set());
    // Helpers left unreaped fall to containerd's shim, which then takes tens of seconds to end the container.
    const giveUpAt = performance.now() + REAP_TIMEOUT_MS;
    while (helperCount() > 0 && performance.now() < giveUpAt) await sleep(10);
  }

  #listener(): PodListener {
    return {
      onListed: (uids) => {
        this.#pods.retain(uids);
        this.#ready = true;
        this.#services.log.info({ pods: uids.size }, "listed the node's pods");
      },
      onPod: (pod, fromList) => this.#pods.update(pod, fromList),
      onDelete: (pod) => this.#pods.delete(refOf(pod).uid),
      onContact: () => this.metrics.markWatchContact(),
      onError: (error) => this.#services.reportError('watch', error),
    };
  }

  readonly #review = (): void => {
    this.#pods.review();
    this.#services.stopper?.retain(this.#pods.knownContainers());
    this.#services.scheduler.schedule(this.#review, performance.now() + REVIEW_INTERVAL_MS);
  };
}
