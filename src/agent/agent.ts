import type { PodRef } from '../conditions/types.js';
import type { ApiClient } from '../kube/client.js';
import { ConditionWriter } from '../kube/condition-writer.js';
import { EventRecorder } from '../kube/events.js';
import { type PodListener, podsOfNode, watchPods } from '../kube/pod-watch.js';
import { WriteQueue } from '../kube/write-queue.js';
import { ExitWatch } from '../launcher/exit-watch.js';
import { type LauncherAddress, ping } from '../launcher/orders.js';
import { PodFiles } from '../launcher/pod-files.js';
import { isShadowed } from '../migrate/shadow.js';
import { refOf } from '../pod/metadata.js';
import { Scanner } from '../proc/scanner.js';
import type { Stopper } from '../runtime/stopper.js';
import { errorReporter, type Logger, type Reporter, throttled } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { helperCount } from '../transport/helper.js';
import { PodNetwork } from '../transport/pod-network.js';
import type { AgentErrorCause } from '../util/agent-error.js';
import { type Clock, sleep } from '../util/clock.js';
import { PodController } from './pod-controller.js';
import { PodEvents } from './pod-events.js';
import { type NodePlanOptions, PodPlanner } from './pod-planner.js';
import { PodProber } from './pod-prober.js';
import { PodRegistry } from './pod-registry.js';
import type { PodActions } from './probe-runner.js';
import { Scheduler } from './scheduler.js';
import { NodeSpare } from './shares/node-spare.js';
import { PodShare } from './shares/pod-share.js';
import { StallMeter } from './stall-meter.js';

const TIDY_INTERVAL_MS = 2000;
const LAUNCHER_RETRY_MS = 500;
const HELPERS_END_TIMEOUT_MS = 3000;

export interface AgentOptions {
  readonly nodeName: string;
  readonly client: ApiClient;
  readonly launcher: LauncherAddress;
  readonly stopper: Stopper | undefined;
  readonly planOptions: NodePlanOptions;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Puts the parts together, and runs them from construction until stop(). It decides nothing. */
export class Agent {
  readonly metrics: Metrics;
  readonly #options: AgentOptions;
  readonly #pods = new PodRegistry(
    (pod) => this.#createController(pod),
    (pod) => isShadowed(pod, this.#options.planOptions),
  );
  readonly #spare = new NodeSpare();
  readonly #stalls: StallMeter;
  readonly #scheduler: Scheduler;
  readonly #scanner: Scanner;
  readonly #writeQueue: WriteQueue;
  readonly #eventRecorder: EventRecorder;
  readonly #reportError: Reporter<AgentErrorCause>;
  readonly #logWriteError: Reporter<string>;
  readonly #watch = new AbortController();
  #hasListed = false;
  #hasLauncher = false;

  constructor(options: AgentOptions) {
    const { nodeName, client, clock, log } = options;
    this.#options = options;
    this.#writeQueue = new WriteQueue(clock);
    this.metrics = new Metrics({
      probes: () => this.#pods.samples(),
      helpers: helperCount,
      pendingWrites: () => this.#writeQueue.size,
    });
    this.#reportError = errorReporter(log, this.metrics);
    this.#logWriteError = throttled(log);
    this.#stalls = new StallMeter(clock, (ms) =>
      this.#reportError('event_loop_stall', `the agent stalled for ${Math.round(ms)} ms`),
    );
    this.#scheduler = new Scheduler(clock, this.#stalls);
    this.#eventRecorder = new EventRecorder({
      client,
      nodeName,
      clock,
      onDropped: (error) => this.#reportError('event', error),
    });
    // Until every container is known, a process could be taken for that of a pod that came earlier in the list.
    let onListed = (): void => undefined;
    const listed = new Promise<void>((resolve) => (onListed = resolve));
    this.#scanner = new Scanner(clock, () => this.#pods.knownContainers(), listed);

    this.#tidy();
    void this.#waitForLauncher();
    const path = podsOfNode(nodeName);
    void watchPods({ client, path, clock, listener: this.#listener(onListed), signal: this.#watch.signal });
  }

  /** Whether the node's pods have been listed, and the launcher has answered, once. */
  get ready(): boolean {
    return this.#hasListed && this.#hasLauncher;
  }

  /** Ends every helper and writes nothing: the next agent adopts the conditions as they are. */
  async stop(): Promise<void> {
    const { clock } = this.#options;
    this.#watch.abort();
    this.#scheduler.stop();
    this.#pods.keepOnly(new Set());
    // A launcher that is this process's child dies with it, and must have collected its helpers by then.
    const giveUpAt = clock.now() + HELPERS_END_TIMEOUT_MS;
    while (helperCount() > 0 && clock.now() < giveUpAt) await sleep(clock, 10);
  }

  /** Either container may start first. */
  async #waitForLauncher(): Promise<void> {
    const { launcher, clock, log } = this.#options;
    const logError = throttled(log);
    while (!this.#hasLauncher && !this.#watch.signal.aborted) {
      try {
        await ping(launcher);
        this.#hasLauncher = true;
      } catch (error) {
        logError('launcher', error);
        await sleep(clock, LAUNCHER_RETRY_MS, this.#watch.signal);
      }
    }
  }

  #listener(onListed: () => void): PodListener {
    return {
      onPod: (pod, isFromList) => {
        try {
          this.#pods.update(pod, isFromList);
        } catch (error) {
          // One odd pod must not cost the others their watch.
          this.#reportError('internal', error, refOf(pod));
        }
      },
      onListed: (uids) => {
        this.#pods.keepOnly(uids);
        this.#hasListed = true;
        onListed();
        this.#options.log.info({ pods: uids.size }, "listed the node's pods");
      },
      onDelete: (pod) => this.#pods.delete(refOf(pod).uid),
      onContact: () => this.metrics.markWatchContact(),
      onError: (error) => this.#reportError('watch', error),
    };
  }

  #createController(pod: PodRef): PodController {
    const { clock, planOptions, launcher, stopper } = this.#options;
    const { metrics } = this;
    const writer = this.#createWriter(pod);
    const events = this.#createEvents(pod);
    const share = new PodShare(clock, this.#spare, (resource) => events.warnOfDelay(resource));
    const network = new PodNetwork(this.#scanner, launcher, clock, {
      onVanished: (ids) => controller.containersVanished(ids),
      onLost: (error) => this.#reportError(error.cause, error, pod),
    });
    const prober = new PodProber({
      network,
      files: new PodFiles(this.#scanner, launcher, clock),
      share,
      clock,
      stalledMs: this.#stalls.totalMs,
      onVerdict: (handler, result, seconds) => metrics.observeAttempt(handler, result, seconds),
    });
    const actions: PodActions = {
      attempt: (request, signal) => prober.attempt(request, signal),
      writeCondition: (condition, periodMs) => {
        writer.want(condition.type, condition, periodMs);
        writer.sync();
      },
      raiseEvent: (key, event) => events.raise(key, event),
      stopContainer: (request) =>
        void stopper
          ?.stop({ ...request, podUid: pod.uid })
          .catch((error: unknown) => this.#reportError('cri', error, pod)),
      reportError: (error) => this.#reportError('internal', error, pod),
      reportLateness: (ms) => metrics.observeLag(ms / 1000),
      reportStop: () => metrics.countStop(pod.namespace),
    };
    const controller: PodController = new PodController(pod, {
      clock,
      scheduler: this.#scheduler,
      planner: new PodPlanner(clock, planOptions),
      network,
      exitWatch: new ExitWatch({
        scanner: this.#scanner,
        launcher,
        clock,
        onExit: (id) => controller.containersVanished([id]),
      }),
      writer,
      actions,
      onProbeRemoved: (key) => events.forget(key),
      close: () => {
        for (const part of [writer, events, share]) part.close();
      },
    });
    return controller;
  }

  #createWriter(pod: PodRef): ConditionWriter {
    const { client, clock } = this.#options;
    return new ConditionWriter(pod, {
      client,
      clock,
      queue: this.#writeQueue,
      onWrite: (result, _, error) => {
        this.metrics.countWrite(result);
        if (result === 'error') this.#logWriteError('write', error, pod);
      },
    });
  }

  /** Each Event is a line in the log too. */
  #createEvents(pod: PodRef): PodEvents {
    const { clock, log } = this.#options;
    return new PodEvents(clock, (key, event) => {
      const fields = { namespace: pod.namespace, pod: pod.name, probe: key, reason: event.reason };
      log[event.type === 'Warning' ? 'warn' : 'info'](fields, '%s', event.message);
      this.#eventRecorder.record(pod, key === undefined ? event : { ...event, message: `${key}: ${event.message}` });
    });
  }

  readonly #tidy = (): void => {
    this.#pods.releaseFinished();
    this.#options.stopper?.retain(this.#pods.knownContainers());
    this.#scheduler.schedule(this.#tidy, this.#options.clock.now() + TIDY_INTERVAL_MS);
  };
}
