import type { V1Pod } from '@kubernetes/client-node';
import type { EventReason } from '../conditions/reasons.js';
import { type Condition, timestamp } from '../conditions/types.js';
import { UNCHECKED_PASS } from '../conditions/unchecked.js';
import type { ConditionWriter } from '../kube/condition-writer.js';
import { annotationsOf, conditionsOf, gatesOf } from '../pod/metadata.js';
import { viewOf } from '../pod/view.js';
import { type Clock, instantOn } from '../util/clock.js';
import type { PodEvents } from './pod-events.js';
import type { Scheduler } from './scheduler.js';
import { MAX_ENTRIES } from './shares/sizes.js';
import { DEFAULT_PERIOD_MS } from './state/probe-state.js';
import { UNVERIFIED_AFTER_MS } from './state/unchecked-timer.js';

const REPEAT_WARNING_MS = 30 * 60_000;
/** Longer than any message of ours. */
const MAX_MESSAGE_LENGTH = 1024;

export interface Why {
  readonly reason: Extract<EventReason, 'ProbeSuspended' | 'ProbeRefused'>;
  readonly message: string;
  /** Since when nothing has checked the pod, on the wall clock. */
  readonly since: number;
}

export interface SetAsideParts {
  readonly clock: Clock;
  readonly scheduler: Scheduler;
  readonly writer: ConditionWriter;
  readonly events: PodEvents;
}

/**
 * Stands in for the controller of a pod that is not probed, and keeps its conditions from claiming more than is known.
 * The pod may have ended an agent, so this parses no annotation, enters no namespace and keeps little.
 */
export class SetAside {
  readonly #parts: SetAsideParts;
  readonly #why: Why;
  readonly #types = new Set<string>();
  #conditions: readonly Condition[] = [];
  /** A pass from before this time, on the wall clock, was another container's. */
  #passesCountFrom = -Infinity;

  constructor(why: Why, parts: SetAsideParts) {
    this.#why = why;
    this.#parts = parts;
    this.#warn();
  }

  get why(): Why {
    return this.#why;
  }

  update(pod: V1Pod, isFromList: boolean): void {
    const { clock, writer } = this.#parts;
    const { containers, finished } = viewOf(pod, instantOn(clock));
    // Only the annotations tell which containers a probe follows, so each follows all that can have passed it.
    const followed = containers.filter((container) => container.hasRun && !container.finished);
    const startedAt = followed.reduce((latest, each) => Math.max(latest, each.id ? each.startedAt : Infinity), 0);
    // With several containers, the last agent has already judged a restart from before.
    const isJudged = followed.length > 1 && startedAt < this.#why.since;
    this.#passesCountFrom = finished ? Infinity : isJudged ? -Infinity : startedAt;

    const conditions = conditionsOf(pod);
    const defined = annotationsOf(pod).flatMap(([key, text]) => (text.trim() === '' ? [] : [key]));
    if (isFromList) writer.forgetVersion();
    this.#observe(conditions, [...gatesOf(pod), ...defined], pod.metadata?.resourceVersion);
  }

  /** For a pod that was being probed until now, and may not be seen again for a long time. */
  adopt(conditions: readonly Condition[]): void {
    this.#observe(conditions, [], undefined);
  }

  close(): void {
    const { scheduler, writer, events } = this.#parts;
    for (const task of [this.#write, this.#warn]) scheduler.cancel(task);
    writer.close();
    events.close();
  }

  get #msUntilUnverified(): number {
    return this.#why.since + UNVERIFIED_AFTER_MS - this.#parts.clock.wallTime();
  }

  #observe(onPod: readonly Condition[], keys: readonly string[], resourceVersion: string | undefined): void {
    for (const type of [...onPod.map((each) => each.type), ...keys]) {
      if (this.#types.size < MAX_ENTRIES) this.#types.add(type);
    }
    const conditions = onPod
      .filter(({ type }) => this.#types.has(type))
      .slice(0, MAX_ENTRIES)
      .map((each) => (each.message.length > MAX_MESSAGE_LENGTH ? { ...each, message: '' } : each));
    if (this.#parts.writer.observe(conditions, resourceVersion)) this.#conditions = conditions;
    this.#write();
  }

  readonly #write = (): void => {
    const { clock, scheduler, writer } = this.#parts;
    if (this.#msUntilUnverified > 0) scheduler.schedule(this.#write, clock.now() + this.#msUntilUnverified);
    const observed = new Map(this.#conditions.map((condition) => [condition.type, condition]));
    for (const type of this.#types) writer.want(type, this.#wanted(type, observed.get(type)), DEFAULT_PERIOD_MS);
    writer.sync();
  };

  #wanted(type: string, held: Condition | undefined): Condition {
    const { message, since } = this.#why;
    const probedAt = Date.parse(held?.lastProbeTime ?? held?.lastTransitionTime ?? '');
    if (held?.status === 'True' && probedAt >= this.#passesCountFrom) {
      if (held.reason === 'Released' || this.#msUntilUnverified > 0) return held;
      return { ...held, reason: 'Unverified', message: `${UNCHECKED_PASS}: ${message}` };
    }
    const changedAt = held?.status === 'False' ? held.lastTransitionTime : null;
    const lastTransitionTime = changedAt ?? timestamp(this.#parts.clock.wallTime());
    return {
      type,
      status: 'False',
      reason: 'Unverified',
      message,
      lastProbeTime: timestamp(since),
      lastTransitionTime,
    };
  }

  /** The API server forgets an Event after an hour. */
  readonly #warn = (): void => {
    const { clock, scheduler, events } = this.#parts;
    const { reason, message } = this.#why;
    events.warnOfPod(reason, message);
    scheduler.schedule(this.#warn, clock.now() + REPEAT_WARNING_MS);
  };
}
