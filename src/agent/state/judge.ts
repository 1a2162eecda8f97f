import { isDeepStrictEqual } from 'node:util';
import { haveSameCause } from '../../conditions/figures.js';
import { type OneOf, type Reason, REASONS } from '../../conditions/reasons.js';
import { type Condition, timestamp } from '../../conditions/types.js';
import { UNCHECKED_PASS, withoutNote } from '../../conditions/unchecked.js';
import { type FollowedContainers, replacedIn } from '../../pod/followed-containers.js';
import type { Probe, Problem } from '../../spec/types.js';
import type { Instant } from '../../util/clock.js';
import { printable } from '../../util/printable.js';

const MESSAGE_INTERVAL_MS = 30_000;
export const NO_ANSWER_YET = 'the first attempt has had no answer yet';

export interface Situation {
  readonly probe?: Probe | undefined;
  readonly problem?: Problem | undefined;
  readonly followed: FollowedContainers;
}

export interface Result {
  readonly ok: boolean;
  readonly message: string;
  readonly began: Instant;
  /** False for an extra attempt, whose failure does not count. */
  readonly isScheduled: boolean;
  /** A failure that may not be the app's fault. */
  readonly isInDoubt?: boolean;
}

/**
 * Decides one probe's condition. A True is "current" if the containers that run now earned it, and "stale" if they
 * started after it. Two rules hold throughout:
 * - Only ProbeFailed and ContainerNotRunning turn a current True to False.
 * - A stale True is renewed or cleared by the next attempt, whatever the thresholds.
 */
export class Judge {
  readonly #type: string;
  #condition: Condition | undefined;
  /** When the attempt that decided the condition began, on the wall clock. NaN if that is not known. */
  #probedAt = NaN;
  #situation: Situation | undefined;
  #passes = 0;
  #failures = 0;
  /** The latest of those failures, as far back as none was in doubt. */
  #sureFailures = 0;
  #hasPassed = false;
  #hasDecided = false;
  #wasEdited = false;
  #writtenAt: number;
  /** A new cause for the same reason, which waits its turn. */
  #deferred: { message: string; probedAt: number } | undefined;

  constructor(type: string, now: Instant) {
    this.#type = type;
    this.#writtenAt = now.monotonic;
  }

  get condition(): Condition | undefined {
    return this.#condition;
  }

  /** Whether the probe, as it is written now, has passed since the container started. */
  get hasPassed(): boolean {
    return this.#hasPassed;
  }

  get isCurrentTrue(): boolean {
    return this.#condition?.status === 'True' && this.#isCurrent;
  }

  /** The True is current, and came from a pass. */
  get isProven(): boolean {
    const reason = this.#condition?.reason;
    return this.isCurrentTrue && (reason === 'ProbeSucceeded' || reason === 'Unverified');
  }

  get isUnverified(): boolean {
    return this.isCurrentTrue && this.#condition?.reason === 'Unverified';
  }

  get isStaleTrue(): boolean {
    return this.#condition?.status === 'True' && !this.isCurrentTrue;
  }

  get hasVerdict(): boolean {
    return this.isCurrentTrue || this.#condition?.reason === 'ProbeFailed';
  }

  /** Whether the condition is a verdict on containers that started at that time, on the wall clock, or before. */
  hasVerdictSince(startedAt: number): boolean {
    const isVerdict = this.#condition?.status === 'True' || this.#condition?.reason === 'ProbeFailed';
    return isVerdict && this.#probedAt >= startedAt;
  }

  /** Whether this agent has itself counted a full threshold of failures. */
  get isPastThreshold(): boolean {
    return this.#failures >= (this.#situation?.probe?.failureThreshold ?? Infinity);
  }

  /** Whether one more counted failure changes the condition's reason. */
  get isOneFailureFromFalse(): boolean {
    return this.isStaleTrue || this.#failures + 1 === this.#situation?.probe?.failureThreshold;
  }

  /** Whether those failures were all beyond doubt, under a valid annotation. */
  get callsForStop(): boolean {
    const { probe, problem } = this.#situation ?? {};
    if (!probe || probe.type === 'readiness' || problem) return false;
    return this.#sureFailures >= probe.failureThreshold;
  }

  /** When `releaseMessage` next has something to do. */
  get messageDueAt(): number {
    return this.#deferred ? this.#writtenAt + MESSAGE_INTERVAL_MS : Infinity;
  }

  /**
   * Takes over what is on the pod, until this agent knows better: the last agent's final write may land late. Nor does
   * it know better than the controller, when that takes out of service a True that the agent cannot check.
   */
  adopt(observed: Condition): boolean {
    const message = withoutNote(observed.message);
    const condition = message === observed.message ? observed : { ...observed, message };
    const isTakenOut = this.isUnverified && condition.status === 'False' && condition.reason === 'Unverified';
    if ((this.#hasDecided && !isTakenOut) || isDeepStrictEqual(condition, this.#condition)) return false;
    this.#hold(condition);
    return true;
  }

  /** Returns true if the counts were reset, in which case results in flight must be dropped. */
  update(situation: Situation, now: Instant): boolean {
    const before = this.#situation;
    this.#situation = situation;
    const { followed } = situation;
    const gone = followed.stopped ?? (before && replacedIn(before.followed, followed));
    const edited = before !== undefined && isEdit(before, situation);
    const reset = !before || edited || gone !== undefined || before.followed.started !== followed.started;
    if (reset) this.#passes = this.#failures = 0;
    if (reset || followed.interrupted) this.#sureFailures = 0;
    this.#wasEdited ||= edited;

    // A liveness probe that now asks for something else has its start-up allowance again.
    if (gone !== undefined || edited) this.#hasPassed = false;
    else if (this.#isAdoptedPass) this.#hasPassed = true;

    this.#decideWithoutAttempt(situation, gone, now);
    return reset;
  }

  /** `gone` says how the followed container ended, if it has. */
  #decideWithoutAttempt({ probe, problem, followed }: Situation, gone: string | undefined, now: Instant): void {
    if (!probe && problem) {
      if (gone !== undefined || !this.isCurrentTrue) this.#decide(problem.reason, problem.message, now.wall, now);
    } else if (gone !== undefined) {
      this.#containerGone(gone, followed, now);
    } else if (probe?.type === 'startup' && this.isUnverified) {
      // A startup probe that has passed makes no more attempts, and needs none.
      this.#decide('ProbeSucceeded', 'it passed when the container started', this.#probedAt, now);
    }
  }

  record({ ok, message, began, isScheduled, isInDoubt }: Result, now: Instant): void {
    const probe = this.#situation?.probe;
    if (!probe) return;
    if (ok) {
      this.#hasPassed = true;
      this.#failures = this.#sureFailures = 0;
      this.#passes++;
      const needsOnePass = this.isStaleTrue || this.#isUncheckedPass;
      if (needsOnePass || this.#passes >= probe.successThreshold) this.#succeed(message, began.wall, now);
    } else if (this.isStaleTrue) {
      const replaced = `the container was replaced, and the new one has not passed: ${message}`;
      this.#decide('ContainerNotRunning', replaced, began.wall, now);
    } else {
      this.#passes = 0;
      const count = Number(isScheduled && !this.#isStartingUp(probe, began));
      this.#failures += count;
      this.#sureFailures = isInDoubt ? 0 : this.#sureFailures + count;
      if (this.isPastThreshold) this.#decide('ProbeFailed', message, began.wall, now);
      else if (this.#condition?.reason === 'Starting') this.#decide('Starting', message, began.wall, now);
    }
  }

  /**
   * An attempt has shown that the probe cannot run as it is written, as when a server asks for a login that nsprobe
   * lacks. That takes the place of an earlier failure, whose cause is out of date, and breaks a run towards a stop.
   */
  recordMistake(reason: Problem['reason'], message: string, now: Instant): void {
    this.#sureFailures = 0;
    if (!this.isCurrentTrue) this.#decide(reason, message, now.wall, now);
  }

  /** Says why there is no verdict. It never replaces one. */
  explainWait(reason: OneOf<'Starting' | 'NamespaceUnavailable'>, message: string, now: Instant): void {
    const tellsOfTheApp = this.#condition?.reason === 'Starting' && this.#condition.message !== NO_ANSWER_YET;
    const wouldHideFailure = reason === 'NamespaceUnavailable' && tellsOfTheApp;
    if (!this.hasVerdict && !wouldHideFailure) this.#decide(reason, message, now.wall, now);
  }

  /** Says that nothing is checking a True that came from a pass. It keeps the time of that pass. */
  markUnverified(why: string, now: Instant): void {
    if (!this.isProven) return;
    this.#decide('Unverified', printable(`${UNCHECKED_PASS}: ${why}`), this.#probedAt, now);
  }

  /** Lets a deferred message through once its time has come. */
  releaseMessage(now: Instant): void {
    if (!this.#condition || !this.#deferred || now.monotonic < this.messageDueAt) return;
    const { message, probedAt } = this.#deferred;
    this.#set({ ...this.#condition, message, lastProbeTime: this.#probeTime(probedAt) }, now);
  }

  get #isCurrent(): boolean {
    return this.#probedAt >= (this.#situation?.followed.startedAt ?? Infinity);
  }

  /** The containers that run now have passed, and nothing has checked since. The controller may have made it False. */
  get #isUncheckedPass(): boolean {
    const { reason, message = '' } = this.#condition ?? {};
    return this.isUnverified || (reason === 'Unverified' && this.#isCurrent && message.startsWith(UNCHECKED_PASS));
  }

  /** An earlier agent saw this container pass. `Released` shows no such thing. */
  get #isAdoptedPass(): boolean {
    return !this.#hasDecided && !this.#wasEdited && this.isProven;
  }

  #isStartingUp({ startupSeconds }: Probe, at: Instant): boolean {
    if (!startupSeconds || this.#hasPassed || !this.#situation) return false;
    // The start time is rounded down to the second, which must not shorten the allowance.
    return at.monotonic < this.#situation.followed.runningSince + (startupSeconds + 1) * 1000;
  }

  #containerGone(name: string, { containers }: FollowedContainers, now: Instant): void {
    // A pod on its way up needs no write to say so.
    const neverRan = !this.#condition && containers.every(({ id, hasRun }) => id !== undefined || !hasRun);
    if (neverRan || this.#condition?.reason === 'ContainerNotRunning') return;
    const message = `container ${name} is not running, or has not passed the probe since it restarted`;
    this.#decide('ContainerNotRunning', message, now.wall, now);
  }

  #succeed(message: string, probedAt: number, now: Instant): void {
    // One passing status is as good as another, so only an edit is a new cause.
    if (!this.isProven || this.isUnverified || this.#wasEdited) this.#decide('ProbeSucceeded', message, probedAt, now);
    this.#hasDecided = true;
    this.#wasEdited = false;
  }

  /** `probedAt` is on the wall clock. */
  #decide(reason: Reason, message: string, probedAt: number, now: Instant): void {
    this.#hasDecided = true;
    const held = this.#condition;
    const { status } = REASONS[reason];
    if (held?.reason === reason && held.status === status && !this.isStaleTrue) {
      this.#deferred = haveSameCause(held.message, message) ? undefined : { message, probedAt };
      this.releaseMessage(now);
      return;
    }
    const lastTransitionTime = (held?.status === status ? held.lastTransitionTime : null) ?? timestamp(now.wall);
    const lastProbeTime = this.#probeTime(probedAt);
    this.#set({ type: this.#type, status, reason, message, lastProbeTime, lastTransitionTime }, now);
  }

  #set(condition: Condition, now: Instant): void {
    this.#hold(condition);
    this.#writtenAt = now.monotonic;
    this.#deferred = undefined;
  }

  #hold(condition: Condition): void {
    this.#condition = condition;
    this.#probedAt = Date.parse(condition.lastProbeTime ?? condition.lastTransitionTime ?? '');
  }

  /** A clock that was set back must not make a fresh verdict look stale. */
  #probeTime(probedAt: number): string {
    return timestamp(Math.max(probedAt, this.#situation?.followed.startedAt ?? 0));
  }
}

function isEdit(before: Situation, after: Situation): boolean {
  const validityChanged = (before.problem === undefined) !== (after.problem === undefined);
  return validityChanged || !isDeepStrictEqual(before.probe, after.probe);
}
