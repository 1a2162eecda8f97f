import { isDeepStrictEqual } from 'node:util';
import { type Condition, timestamp } from '../kube/conditions.js';
import type { Probe, Problem } from '../spec/types.js';
import { replacedIn, type Run } from '../pod/followed-containers.js';

const MESSAGE_INTERVAL_MS = 30_000;

export type Reason =
  'ProbeSucceeded' | 'ProbeFailed' | 'Starting' | 'ContainerNotRunning' | 'NamespaceUnavailable' | Problem['reason'];

export interface Situation {
  readonly probe?: Probe | undefined;
  readonly problem?: Problem | undefined;
  readonly run: Run;
}

export interface Result {
  readonly ok: boolean;
  readonly message: string;
  readonly beganAt: number;
  /** False for an extra attempt, whose failure does not count. */
  readonly scheduled: boolean;
}

/**
 * Decides one probe's condition, with no I/O and no clock of its own. It holds to two rules:
 * - Let it ride: only ProbeFailed and ContainerNotRunning replace a current True.
 * - No stale True: a True is about the containers that run now, or is settled by the next attempt.
 * All times are wall-clock milliseconds, as containers' start times are.
 */
export class Judge {
  #condition: Condition | undefined;
  #situation: Situation | undefined;
  #passes = 0;
  #failures = 0;
  #hasPassed = false;
  #hasDecided = false;
  #edited = false;
  #writtenAt: number;
  /** A new cause for the same reason, which waits its turn. */
  #deferred: { message: string; probedAt: number } | undefined;

  constructor(
    readonly type: string,
    now: number,
  ) {
    this.#writtenAt = now;
  }

  get condition(): Condition | undefined {
    return this.#condition;
  }

  /** Whether this agent has seen the probe pass since the container started. */
  get hasPassed(): boolean {
    return this.#hasPassed;
  }

  get isCurrentTrue(): boolean {
    if (this.#condition?.status !== 'True') return false;
    const probedAt = Date.parse(this.#condition.lastProbeTime ?? this.#condition.lastTransitionTime ?? '');
    return probedAt >= (this.#situation?.run.startedAt ?? Infinity);
  }

  get isStaleTrue(): boolean {
    return this.#condition?.status === 'True' && !this.isCurrentTrue;
  }

  get hasVerdict(): boolean {
    return this.isCurrentTrue || this.#condition?.reason === 'ProbeFailed';
  }

  /** Whether one more counted failure changes the condition's reason. */
  get isOnTheBrink(): boolean {
    return this.isStaleTrue || this.#failures + 1 === this.#situation?.probe?.failureThreshold;
  }

  /** Whether this agent has itself counted a full threshold of failures, under a valid annotation. */
  get callsForStop(): boolean {
    const { probe, problem } = this.#situation ?? {};
    return probe?.type === 'liveness' && !problem && this.#failures >= probe.failureThreshold;
  }

  /** Takes over what is on the pod, until this agent knows better: the last agent's final write may land late. */
  adopt(condition: Condition | undefined): boolean {
    if (!condition || this.#hasDecided || isDeepStrictEqual(condition, this.#condition)) return false;
    this.#condition = condition;
    return true;
  }

  /** Returns true if the counts were reset, in which case results in flight must be dropped. */
  update(situation: Situation, now: number): boolean {
    const before = this.#situation;
    const { probe, problem, run } = (this.#situation = situation);
    const gone = run.stopped ?? (before && replacedIn(before.run, run));
    const edited = before !== undefined && (!isDeepStrictEqual(before.probe, probe) || !before.problem !== !problem);
    const reset = !before || edited || gone !== undefined || before.run.started !== run.started;
    if (reset) this.#passes = this.#failures = 0;
    // A liveness probe that now asks for something else has its start-up allowance again.
    if (gone !== undefined || edited) this.#hasPassed = false;
    this.#edited ||= edited;

    if (!probe && problem) {
      if (gone !== undefined || !this.isCurrentTrue) this.#decide(problem.reason, problem.message, now, now);
    } else if (gone !== undefined) {
      this.#containerGone(gone, run, now);
    }
    return reset;
  }

  record({ ok, message, beganAt, scheduled }: Result, now: number): void {
    const probe = this.#situation?.probe;
    if (!probe) return;
    if (ok) {
      this.#hasPassed = true;
      this.#failures = 0;
      if (++this.#passes >= probe.successThreshold || this.isStaleTrue) this.#succeed(message, beganAt, now);
    } else if (this.isStaleTrue) {
      const replaced = `the container was replaced, and the new one has not passed: ${message}`;
      this.#decide('ContainerNotRunning', replaced, beganAt, now);
    } else {
      this.#passes = 0;
      if (scheduled && !this.#isStartingUp(probe, beganAt)) this.#failures++;
      if (this.#failures >= probe.failureThreshold) this.#decide('ProbeFailed', message, beganAt, now);
      else if (this.#condition?.reason === 'Starting') this.#decide('Starting', message, beganAt, now);
    }
  }

  /** Says why there is no verdict yet. It never replaces one. */
  explainWait(reason: 'Starting' | 'NamespaceUnavailable', message: string, now: number): void {
    const wouldHideFailure = reason === 'NamespaceUnavailable' && this.#condition?.reason === 'Starting';
    if (!this.hasVerdict && !wouldHideFailure) this.#decide(reason, message, now, now);
  }

  /** Lets a deferred message through once its time has come. */
  review(now: number): void {
    if (!this.#condition || !this.#deferred || Math.abs(now - this.#writtenAt) < MESSAGE_INTERVAL_MS) return;
    const { message, probedAt } = this.#deferred;
    this.#set({ ...this.#condition, message, lastProbeTime: this.#probeTime(probedAt) }, now);
  }

  #isStartingUp({ startupSeconds }: Probe, at: number): boolean {
    if (!startupSeconds || this.#hasPassed) return false;
    // The start time is rounded down to the second, which must not shorten the allowance.
    return at < (this.#situation?.run.startedAt ?? 0) + (startupSeconds + 1) * 1000;
  }

  #containerGone(name: string, run: Run, now: number): void {
    // A pod on its way up needs no write to say so.
    const neverRan = !this.#condition && run.containers.every(({ id, hasRun }) => id !== undefined || !hasRun);
    if (neverRan || this.#condition?.reason === 'ContainerNotRunning') return;
    const message = `container ${name} is not running, or has not passed the probe since it restarted`;
    this.#decide('ContainerNotRunning', message, now, now);
  }

  #succeed(message: string, beganAt: number, now: number): void {
    // One passing status is as good as another, so only an edit is a new cause.
    const agrees = this.isCurrentTrue && this.#condition?.reason === 'ProbeSucceeded';
    if (!agrees || this.#edited) this.#decide('ProbeSucceeded', message, beganAt, now);
    this.#hasDecided = true;
    this.#edited = false;
  }

  #decide(reason: Reason, message: string, probedAt: number, now: number): void {
    this.#hasDecided = true;
    const held = this.#condition;
    const status = reason === 'ProbeSucceeded' ? 'True' : 'False';
    if (held?.reason === reason && held.status === status && !this.isStaleTrue) {
      this.#deferred = held.message === message ? undefined : { message, probedAt };
      this.review(now);
      return;
    }
    const lastTransitionTime = (held?.status === status ? held.lastTransitionTime : null) ?? timestamp(now);
    const lastProbeTime = this.#probeTime(probedAt);
    this.#set({ type: this.type, status, reason, message, lastProbeTime, lastTransitionTime }, now);
  }

  #set(condition: Condition, now: number): void {
    this.#condition = condition;
    this.#writtenAt = now;
    this.#deferred = undefined;
  }

  /** A clock that was set back must not make a fresh verdict look stale. */
  #probeTime(probedAt: number): string {
    return timestamp(Math.max(probedAt, this.#situation?.run.startedAt ?? 0));
  }
}
