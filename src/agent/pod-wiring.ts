// Puts together the parts that serve one pod. It decides nothing.
import type { V1Pod } from '@kubernetes/client-node';
import type { KubeletsReport, PodRef } from '../conditions/types.js';
import type { StreamClient } from '../kube/api.js';
import { ConditionWriter } from '../kube/condition-writer.js';
import type { EventRecorder } from '../kube/events.js';
import { readKubeletsReport } from '../kube/kubelet-stops.js';
import type { WriteQueue } from '../kube/write-queue.js';
import { refOf } from '../pod/metadata.js';
import type { Stopper } from '../runtime/stopper.js';
import { usesRelay } from '../spec/relay.js';
import type { Notes } from '../supervision/types.js';
import type { Logger, Reporter } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import { blamingRelay } from '../transport/relay-errors.js';
import type { AgentError, AgentErrorCause } from '../util/agent-error.js';
import type { Clock } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import { Teardown } from '../util/teardown.js';
import { TokenBucket } from '../util/token-bucket.js';
import type { NodeParts } from './node-parts.js';
import { PodController } from './pod-controller.js';
import { PodEvents } from './pod-events.js';
import { type NodePlanOptions, PodPlanner } from './pod-planner.js';
import { PodProber } from './pod-prober.js';
import { Preparer } from './preparer.js';
import { ProbeMemory } from './probe-memory.js';
import type { PodActions } from './probe-runner.js';
import type { Scheduler } from './scheduler.js';
import { SetAside, type Why } from './set-aside.js';
import type { NodeSpare } from './shares/node-spare.js';
import { RESTART_INQUIRIES } from './shares/limits.js';
import { PodCache } from './shares/pod-cache.js';
import { PodShare } from './shares/pod-share.js';

/** The parts that all of the node's pods share. */
export interface SharedParts {
  readonly client: StreamClient;
  readonly node: NodeParts;
  readonly clock: Clock;
  readonly log: Logger;
  readonly notes: Notes;
  readonly planOptions: NodePlanOptions;
  readonly metrics: Metrics;
  readonly scheduler: Scheduler;
  readonly spare: NodeSpare;
  readonly writeQueue: WriteQueue;
  readonly eventRecorder: EventRecorder;
  readonly stopper: Stopper | undefined;
  readonly reportError: Reporter<AgentErrorCause>;
  readonly logWriteError: Reporter<string>;
  readonly jsonLengthOf: (uid: string) => number;
  readonly onWriteFailed: () => void;
}

/** No closure here may name `object`, or it would stay in memory. */
export function createController(object: V1Pod, shared: SharedParts): PodController {
  const { clock, metrics, scheduler, notes, reportError } = shared;
  const [pod, isRelayed] = [refOf(object), usesRelay(object.spec, shared.planOptions)];
  const teardown = new Teardown();
  const writer = createWriter(pod, shared);
  teardown.add(() => writer.close());
  const events = createEvents(pod, shared);
  teardown.add(() => events.close());
  const share = new PodShare(clock, shared.spare, (resource) => events.warnOfDelay(resource));
  teardown.add(() => share.close());
  const onLost = (error: AgentError): void => reportError(error.cause, error, pod);
  const access = isRelayed
    ? shared.node.relayTo({ onLost, onCpu: (ms) => share.addCpu(ms) })
    : shared.node.accessTo(pod.uid, { onLost, onVanished: (ids) => controller.containersVanished(ids) });
  teardown.add(() => access.network.update(undefined));
  teardown.add(() => access.exitWatch.update([], false));
  const cache = new PodCache(shared.spare.cache);
  const unread = cache.slot<string>();
  teardown.add(() => unread.close());

  const onHandling = (): void => notes.handling(pod);
  const planner = new PodPlanner(clock, shared.planOptions);
  const prober = new PodProber({
    access,
    share,
    clock,
    preparer: new Preparer((work) => notes.alone(pod, work)),
    onHandling,
    onVerdict: (handler, result, seconds) => metrics.observeAttempt(handler, result, seconds),
    onFailure: (cause, isShadow) => metrics.countFailure(cause, isShadow),
  });
  const actions: PodActions = {
    attempt: (request, signal) => prober.attempt(request, signal),
    onHandling,
    newMemory: () => new ProbeMemory(cache),
    writeCondition: (condition, periodMs) => {
      writer.want(condition.type, condition, periodMs);
      writer.sync();
    },
    raiseEvent: (key, event) => events.raise(key, event),
    isKubeletStopping: (container, since) =>
      readKubeletsReport(shared, { pod, container, since, onlyStops: true }).then(
        ({ stop }) => stop !== undefined,
        (error: unknown) => {
          reportError('event', error, pod);
          return false;
        },
      ),
    askKubelet: inquirerFor(pod, shared),
    stopContainer: (request) =>
      void shared.stopper
        ?.stop({ ...request, podUid: pod.uid, namespace: pod.namespace })
        .catch((error: unknown) => reportError('cri', error, pod)),
    reportError: (error) => reportError('internal', isRelayed ? blamingRelay(error) : error, pod),
    reportLateness: (ms) => metrics.observeLag(ms / 1000),
    reportStop: () => metrics.countStop(pod.namespace),
  };
  const onEdited = (): void => notes.edited(pod);
  const parts = { clock, scheduler, planner, access, writer, events, actions, unread, onEdited, teardown };
  const controller: PodController = new PodController(pod, parts);
  return controller;
}

export function setAside(pod: PodRef, why: Why, shared: SharedParts): SetAside {
  const { clock, scheduler } = shared;
  return new SetAside(why, { clock, scheduler, writer: createWriter(pod, shared), events: createEvents(pod, shared) });
}

/** It serves only shadows, which feed no alert. So a failure is no error of the agent's. */
function inquirerFor(pod: PodRef, shared: SharedParts): PodActions['askKubelet'] {
  const { clock, spare, log } = shared;
  const budget = new TokenBucket(RESTART_INQUIRIES.pod.burst, RESTART_INQUIRIES.pod.perSecond);
  return async (container, since): Promise<KubeletsReport | undefined> => {
    if (!budget.take(clock.now()) || !spare.restartInquiries.take(clock.now())) return undefined;
    return readKubeletsReport(shared, { pod, container, since }).catch((error: unknown) => {
      log.debug({ namespace: pod.namespace, pod: pod.name }, '%s', messageOf(error));
      return undefined;
    });
  };
}

function createWriter(
  pod: PodRef,
  { client, clock, writeQueue, metrics, logWriteError, jsonLengthOf, onWriteFailed }: SharedParts,
): ConditionWriter {
  return new ConditionWriter(pod, {
    client,
    clock,
    queue: writeQueue,
    jsonLength: () => jsonLengthOf(pod.uid),
    onWrite: (result, _, error) => {
      metrics.countWrite(result);
      if (result !== 'error') return;
      logWriteError('write', error, pod);
      onWriteFailed();
    },
  });
}

/** Each Event is a line in the log too. */
function createEvents(pod: PodRef, { clock, log, eventRecorder }: SharedParts): PodEvents {
  return new PodEvents(clock, (key, event) => {
    const fields = { namespace: pod.namespace, pod: pod.name, probe: key, reason: event.reason };
    log[event.type === 'Warning' ? 'warn' : 'info'](fields, '%s', event.message);
    eventRecorder.record(pod, key === undefined ? event : { ...event, message: `${key}: ${event.message}` });
  });
}
