import { isDeepStrictEqual } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import { ConditionWriter } from '../kube/condition-writer.js';
import type { Condition, PodRef } from '../kube/conditions.js';
import type { PodEvent } from '../kube/events.js';
import { planPod } from '../spec/plan.js';
import type { PlannedProbe, Probe } from '../spec/types.js';
import type { ProbeSample } from '../telemetry/metrics.js';
import { TokenBucket } from '../token-bucket.js';
import { PodAccess } from './pod-access.js';
import { annotationsOf, conditionsOf, type PodView, refOf, runningIdsOf, viewOf } from '../pod/view.js';
import type { Services } from './services.js';
import { DEFAULT_PERIOD_MS, Worker, type WorkerHost } from './worker.js';

const EVENT_BURST = 40;
const EVENTS_PER_SECOND = 1 / 30;
/** Annotations that take longer to parse are not read again for fifty times as long, however often they change. */
const CHEAP_PLAN_MS = 50;
const PLAN_REST_FACTOR = 50;

/** Everything that the agent holds for one pod UID. */
export class Pod implements WorkerHost {
  readonly ref: PodRef;
  readonly access: PodAccess;
  readonly #writer: ConditionWriter;
  readonly #workers = new Map<string, Worker>();
  readonly #eventBudget = new TokenBucket(EVENT_BURST, EVENTS_PER_SECOND);
  #view: PodView;
  #conditions: readonly Condition[] = [];
  #plan: readonly PlannedProbe[] = [];
  #plannedFrom: unknown;
  #nextPlanAt = 0;
  /** The newest version of the pod, while its edit waits to be read. */
  #unread: V1Pod | undefined;
  /** Containers that have left /proc ahead of their status. */
  #vanished: readonly string[] = [];

  constructor(
    pod: V1Pod,
    readonly services: Services,
  ) {
    this.ref = refOf(pod);
    this.#view = viewOf(pod);
    this.#writer = new ConditionWriter(this.ref, services.writes);
    this.access = new PodAccess(this.ref, services, () => {
      this.#vanished = runningIdsOf(this.#view);
      this.#reconcile();
    });
  }

  update(pod: V1Pod, listed = false): void {
    if (listed) this.#writer.forgetVersion();
    const view = viewOf(pod, this.#view);
    const seen = conditionsOf(pod);
    const conditions = this.#writer.observe(seen, pod.metadata?.resourceVersion) ? seen : this.#conditions;
    const planFrom = [annotationsOf(pod), view.podIPs];
    const edited = !isDeepStrictEqual(planFrom, this.#plannedFrom);
    const replan =
      edited && (performance.now() >= this.#nextPlanAt || !isDeepStrictEqual(view.podIPs, this.#view.podIPs));
    this.#unread = edited && !replan ? pod : undefined;
    if (replan) this.#plannedFrom = planFrom;
    if (replan) this.#plan = this.#planFor(pod, view);
    const changed = replan || !isDeepStrictEqual([view, conditions], [this.#view, this.#conditions]);
    this.#view = view;
    this.#conditions = conditions;
    if (changed) this.#reconcile();
    this.#writer.sync();
  }

  review(): void {
    if (this.#unread) this.update(this.#unread);
    for (const worker of this.#workers.values()) worker.review();
  }

  samples(): ProbeSample[] {
    return this.#view.finished ? [] : [...this.#workers.values()].map((worker) => worker.sample());
  }

  /** Writes nothing. */
  close(): void {
    for (const worker of this.#workers.values()) worker.stop();
    this.access.update(undefined);
    this.#writer.close();
  }

  publish(condition: Condition, periodMs: number): void {
    this.#writer.want(condition.type, condition, periodMs);
    this.#writer.sync();
  }

  announce(key: string, event: PodEvent): void {
    if (!this.#eventBudget.take(performance.now())) return;
    const { namespace, name } = this.ref;
    const fields = { namespace, pod: name, probe: key, reason: event.reason };
    this.services.log[event.type === 'Warning' ? 'warn' : 'info'](fields, '%s', event.message);
    this.services.events.record(this.ref, { ...event, message: `${key}: ${event.message}` });
  }

  #planFor(pod: V1Pod, { podIPs }: PodView): PlannedProbe[] {
    const lastValid = new Map<string, Probe>();
    for (const { key, probe } of this.#plan) if (probe) lastValid.set(key, probe);
    const before = process.cpuUsage();
    const plan = planPod(pod, { ...this.services.planOptions, lastValid, ...(podIPs.length > 0 && { podIPs }) });
    const tookMs = process.cpuUsage(before).user / 1000;
    if (tookMs > CHEAP_PLAN_MS) this.#nextPlanAt = performance.now() + tookMs * PLAN_REST_FACTOR;
    return plan;
  }

  #reconcile(): void {
    const view = withStopped(this.#view, this.#vanished);
    const containerIds = runningIdsOf(view);
    const needsHelper = containerIds.length > 0 && view.podIPs.length > 0 && this.#plan.some(({ probe }) => probe);
    this.access.update(needsHelper ? { containerIds, podIPs: view.podIPs } : undefined);

    const observed = new Map(this.#conditions.map((condition) => [condition.type, condition]));
    const unplanned = new Set([...this.#workers.keys(), ...observed.keys()]);
    for (const planned of this.#plan) {
      const worker = this.#workers.get(planned.key) ?? new Worker(this, planned, view);
      this.#workers.set(planned.key, worker);
      worker.update(planned, view, observed.get(planned.key));
      unplanned.delete(planned.key);
    }
    for (const key of unplanned) {
      this.#workers.get(key)?.stop();
      this.#workers.delete(key);
      this.#writer.want(key, undefined, DEFAULT_PERIOD_MS);
    }
  }
}

function withStopped(view: PodView, ids: readonly string[]): PodView {
  const containers = view.containers.map((container) =>
    container.id && ids.includes(container.id) ? { ...container, id: undefined, started: false } : container,
  );
  return { ...view, containers };
}
