import { isDeepStrictEqual } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import type { Condition, PodRef } from '../conditions/types.js';
import type { ConditionWriter } from '../kube/condition-writer.js';
import { conditionsOf } from '../pod/metadata.js';
import { type PodView, runningIdsIn, viewOf, withStopped } from '../pod/view.js';
import { containersToWatch } from '../pod/watched-containers.js';
import { type PlannedProbe, PREFIX, probesIn } from '../spec/types.js';
import type { ProbeSample } from '../telemetry/metrics.js';
import { type Clock, instantOn } from '../util/clock.js';
import type { Teardown } from '../util/teardown.js';
import type { PodAccess } from './node-parts.js';
import type { PodEvents } from './pod-events.js';
import type { PodPlanner } from './pod-planner.js';
import { type PodActions, ProbeRunner } from './probe-runner.js';
import type { Scheduler } from './scheduler.js';
import type { Slot } from './shares/pod-cache.js';
import type { PendingStartup } from './state/pending-startup.js';
import { DEFAULT_PERIOD_MS } from './state/probe-state.js';

/** Leftover conditions beyond this many go with a later write. */
const MAX_REMOVALS = 64;

/** What a controller drives. All but the clock and the scheduler are its own pod's. */
export interface PodParts {
  readonly clock: Clock;
  readonly scheduler: Scheduler;
  readonly planner: PodPlanner;
  readonly access: PodAccess;
  readonly writer: ConditionWriter;
  readonly events: PodEvents;
  readonly actions: PodActions;
  /** For the newest version of the pod, as JSON, while its edit waits to be read. */
  readonly unread: Slot<string>;
  readonly onEdited: () => void;
  /** Ends the parts above. The controller adds its own steps. */
  readonly teardown: Teardown;
}

/** Turns each version of one pod into one runner for each of its probes, and tells them what changed. */
export class PodController {
  readonly #ref: PodRef;
  readonly #parts: PodParts;
  readonly #runners = new Map<string, ProbeRunner>();
  #seen: { view: PodView; plan: readonly PlannedProbe[]; conditions: readonly Condition[] } | undefined;
  /** An edit is due to be read, and there was no room to keep it. */
  #needsPod = false;
  /** Containers that have exited ahead of their status. */
  #vanished: ReadonlySet<string> = new Set();

  constructor(ref: PodRef, parts: PodParts) {
    this.#ref = ref;
    this.#parts = parts;
    parts.teardown.add(() => {
      for (const runner of this.#runners.values()) runner.stop();
      for (const task of [this.#readEdit, this.#onDeadline]) parts.scheduler.cancel(task);
    });
  }

  /** The pod has finished, and its last conditions are stored. */
  get isDone(): boolean {
    return this.#seen?.view.finished === true && this.#parts.writer.isSettled;
  }

  get needsPod(): boolean {
    return this.#needsPod;
  }

  get conditions(): readonly Condition[] {
    return this.#seen?.conditions ?? [];
  }

  update(pod: V1Pod, isFromList = false): void {
    const { clock, scheduler, planner, writer } = this.#parts;
    const before = this.#seen;
    const view = viewOf(pod, instantOn(clock), before?.view);
    const plan = planner.planFor(pod, view.podIPs);
    if (plan !== before?.plan && !isFromList) this.#parts.onEdited();
    this.#keepIfUnread(pod);
    scheduler.schedule(this.#readEdit, planner.catchUpAt ?? Infinity);

    const deadlineAt = clock.now() + view.deadline - clock.wallTime();
    scheduler.schedule(this.#onDeadline, view.terminating ? Infinity : deadlineAt);

    if (isFromList) writer.forgetVersion();
    const onPod = manageable(conditionsOf(pod), plan);
    const isNewest = writer.observe(onPod, pod.metadata?.resourceVersion);
    const conditions = isNewest ? onPod : (before?.conditions ?? []);

    this.#seen = { view, plan, conditions };
    if (plan !== before?.plan || !isDeepStrictEqual([view, conditions], [before.view, before.conditions])) {
      this.#reconcile();
    }
    writer.sync();
  }

  /** These containers have exited, although the pod's status does not say so yet. */
  containersVanished(ids: readonly string[]): void {
    if (!this.#seen) return;
    this.#vanished = new Set(runningIdsIn(this.#seen.view).filter((id) => ids.includes(id) || this.#vanished.has(id)));
    this.#reconcile();
  }

  samples(): ProbeSample[] {
    if (this.#seen?.view.finished) return [];
    const { namespace, name: pod } = this.#ref;
    return (this.#seen?.plan ?? []).map((planned) => ({
      labels: { namespace, pod, probe: planned.key.slice(PREFIX.length) },
      shadowOf: planned.kind === 'shadow' ? planned.shadowOf : undefined,
      ...this.#runnerOf(planned).sample(),
    }));
  }

  /** Writes nothing. */
  close(): void {
    this.#parts.teardown.run();
  }

  #keepIfUnread(pod: V1Pod): void {
    const { planner, unread } = this.#parts;
    this.#needsPod = false;
    unread.clear();
    if (planner.catchUpAt === undefined) return;
    const json = JSON.stringify(pod);
    unread.keep(json, 2 * json.length);
  }

  readonly #readEdit = (): void => {
    const { actions, unread } = this.#parts;
    actions.onHandling();
    if (unread.value === undefined) this.#needsPod = true;
    else this.update(JSON.parse(unread.value) as V1Pod);
  };

  /** Kubelet begins to end the pod now, and says so only when it has finished. */
  readonly #onDeadline = (): void => {
    if (this.#seen) this.#seen.view = { ...this.#seen.view, terminating: true };
    this.#reconcile();
  };

  #runnerOf(planned: PlannedProbe): ProbeRunner {
    const { clock, scheduler, actions } = this.#parts;
    const old = this.#runners.get(planned.key);
    if (old?.isShadow === (planned.kind === 'shadow')) return old;
    // An annotation can take a shadow's name, and give it back.
    old?.stop();
    const runner = new ProbeRunner(planned, clock, scheduler, {
      ...actions,
      onStartupChanged: () => this.#reconcile(),
    });
    this.#runners.set(planned.key, runner);
    return runner;
  }

  #reconcile(): void {
    if (!this.#seen) return;
    const { access, writer, events, actions } = this.#parts;
    actions.onHandling();
    const { network, exitWatch } = access;
    const { plan, conditions } = this.#seen;
    const view = withStopped(this.#seen.view, this.#vanished);
    const containerIds = runningIdsIn(view);
    const needsHelper = containerIds.length > 0 && view.podIPs.length > 0 && probesIn(plan).length > 0;
    network.update(
      needsHelper ? { podUid: this.#ref.uid, containerIds, podIPs: view.podIPs, relayId: view.relayId } : undefined,
    );
    exitWatch.update(containersToWatch(view, plan), view.hostPID);
    // Entering now spares the first attempt the wait. If it fails, that attempt reports it.
    if (needsHelper) network.enter().catch(() => undefined);

    const observed = new Map(conditions.map((condition) => [condition.type, condition]));
    const unplanned = new Set([...this.#runners.keys(), ...observed.keys()]);
    const pendingStartups: PendingStartup[] = [];
    for (const planned of plan.toSorted((a, b) => turnOf(a) - turnOf(b))) {
      const runner = this.#runnerOf(planned);
      runner.update({ plan: planned, view, observed: observed.get(planned.key), pendingStartups });
      if (runner.pendingStartup) pendingStartups.push(runner.pendingStartup);
      unplanned.delete(planned.key);
    }
    for (const key of unplanned) {
      this.#runners.get(key)?.stop();
      this.#runners.delete(key);
      events.forget(key);
      writer.want(key, undefined, DEFAULT_PERIOD_MS);
    }
  }
}

/** A probe is updated after all that it may have to wait for. */
function turnOf(planned: PlannedProbe): number {
  return planned.kind === 'invalid' ? 0 : { startup: 0, readiness: 1, liveness: 2 }[planned.probe.type];
}

/** The conditions of the planned probes, and a bounded number of the others, which are to be removed. */
function manageable(conditions: readonly Condition[], plan: readonly PlannedProbe[]): Condition[] {
  const keys = new Set(plan.map(({ key }) => key));
  const leftovers = conditions.filter(({ type }) => !keys.has(type));
  return [...conditions.filter(({ type }) => keys.has(type)), ...leftovers.slice(0, MAX_REMOVALS)];
}
