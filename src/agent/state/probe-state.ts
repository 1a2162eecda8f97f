import { isDeepStrictEqual } from 'node:util';
import type { Condition } from '../../conditions/types.js';
import { followedContainers, type FollowedContainers, replacedIn } from '../../pod/followed-containers.js';
import type { PodView } from '../../pod/view.js';
import { type OwnProbe, type Probe, probeOf } from '../../spec/types.js';
import type { Instant } from '../../util/clock.js';
import { Announcer, type Notice } from './announcer.js';
import { Cadence, isDue } from './cadence.js';
import { Headroom } from './headroom.js';
import { Judge, NO_ANSWER_YET } from './judge.js';
import { awaitedStartups, explainMistakenStartup, type PendingStartup } from './pending-startup.js';
import { cannotProbe, Series, targetOf } from './series.js';
import { StopNotices } from './stop-notices.js';
import type { ContainerRef, Effect, Input, Outcome, PodChange, ProbeTarget, StateMachine } from './types.js';
import { type Unchecked, UncheckedTimer } from './unchecked-timer.js';

/** For a condition that has no probe, and so no period. */
export const DEFAULT_PERIOD_MS = 10_000;
/** With no verdict this long after the first attempt, the condition says why. */
const VERDICT_DUE_MS = 5000;
const RETRY_AFTER_REFUSAL_MS = 100;
const RETRY_AFTER_FAILURE_MS = 1000;
/** However long the period, a True gets several more tries before an error makes it `Unverified`. */
const RETRY_AFTER_ERROR_MS = 10_000;
/** A restarted agent has no need to probe every pod in the same instant, then and every period after. */
const SPREAD_MS = 1000;
/** Reading a pod's sockets walks the kernel's whole connection table, so a diagnosis is reused for this long. */
const DIAGNOSIS_LIFE_MS = { whileShown: 30_000, beforeShown: 2000 };
/** A stop that kubelet began this much more than the pod's grace period ago has been given up. */
const KUBELET_STOP_MARGIN_MS = 300_000;

/**
 * Every rule about one annotation or gate of one pod: when to probe, what the condition is, which Events are raised
 * and when a container is stopped.
 */
export class ProbeState implements StateMachine {
  readonly headroom = new Headroom();
  readonly #judge: Judge;
  readonly #announcer = new Announcer();
  readonly #stopNotices = new StopNotices();
  readonly #uncheckedTimer = new UncheckedTimer();
  readonly #jitter: number;
  #plan: OwnProbe | undefined;
  #view: PodView | undefined;
  /** Kept through an invalid edit, so that no other container's restart clears the True. */
  #followedNames: readonly string[] | undefined;
  #series: Series | undefined;
  #written: Condition | undefined;

  /** `jitter` is a number from 0 to 1 that differs between probes. */
  constructor(key: string, now: Instant, jitter: number) {
    this.#judge = new Judge(key, now);
    this.#jitter = jitter;
  }

  get condition(): Condition | undefined {
    return this.#judge.condition;
  }

  get isInvalid(): boolean {
    return this.#problem !== undefined && this.#problem.reason !== 'NamespaceUnavailable';
  }

  get isEnding(): boolean {
    return this.#view !== undefined && (this.#view.terminating || this.#view.finished);
  }

  /** What the attempts are showing, with the cause of a refusal or a timeout if that is known. Undefined while they show nothing. */
  get verdict(): { passes: boolean; diagnosis: string | undefined } | undefined {
    const series = this.#series;
    if (!series?.followed.started || !this.#judge.hasVerdict || this.#judge.isUnverified) return undefined;
    return { passes: this.#judge.isCurrentTrue, diagnosis: series.latestCause };
  }

  get pendingStartup(): PendingStartup | undefined {
    const plan = this.#plan;
    if (!plan || this.#judge.isProven) return undefined;
    const containers = plan.kind === 'invalid' ? plan.intent.containers : plan.probe.containers;
    const mistaken = { key: plan.key, containers, holdsReadiness: false };
    if (plan.kind === 'invalid') return plan.intent.isStartup === 'no' ? undefined : mistaken;
    const { hasPassed, isPastThreshold } = this.#judge;
    if (plan.mayBeStartup) return hasPassed || isPastThreshold ? undefined : mistaken;
    if (plan.probe.type !== 'startup') return undefined;
    if (this.#series?.latest?.result === 'misconfigured') return mistaken;
    if (!isPastThreshold || !(plan.probe.dryRun || plan.problem)) return { ...mistaken, holdsReadiness: true };
    // Its time is up, and it restarts nothing. But a broken edit may have been meant to give the app longer.
    return plan.problem?.reason === 'InvalidProbe' ? mistaken : undefined;
  }

  get wakeAt(): number {
    const series = this.#series;
    const verdictDueAt = series?.isVerdictOverdue ? undefined : series?.verdictDueAt;
    const reportAt = Math.min(this.#judge.messageDueAt, this.#announcer.repeatAt, this.#uncheckedTimer.dueAt);
    return Math.min(this.#attemptDueAt, verdictDueAt ?? Infinity, reportAt);
  }

  get containerToStop(): ContainerRef | undefined {
    return this.#probe?.dryRun ? undefined : this.#failedContainer;
  }

  get #failedContainer(): ContainerRef | undefined {
    const [container] = this.#series?.followed.containers ?? [];
    return container?.id && this.#judge.callsForStop ? { id: container.id, name: container.name } : undefined;
  }

  get #probe(): Probe | undefined {
    return this.#plan && probeOf(this.#plan);
  }

  handle(input: Input, now: Instant): Effect[] {
    const actions = this.#react(input, now);
    const why = this.#uncheckedTimer.update(this.#unchecked(now.monotonic), now.monotonic);
    if (why !== undefined) this.#judge.markUnverified(why, now);
    return [...this.#reports(now), ...actions];
  }

  #react(input: Input, now: Instant): Effect[] {
    switch (input.kind) {
      case 'pod-changed':
        return this.#onPodChanged(input, now);
      case 'time-passed':
        return this.#onTimePassed(now);
      case 'attempt-ended':
        return this.#onAttemptEnded(input.outcome, now);
      case 'attempt-declined':
        return this.#onAttemptDeclined(now);
      case 'stop-began':
        return this.#onStopBegan(input.container, now);
      case 'hook-failed':
        return this.#stopNotices.ofFailedHook(input.container, input.cause);
      case 'kubelet-answered':
        return [];
    }
  }

  #onPodChanged({ plan, view, observed, pendingStartups }: PodChange, now: Instant): Effect[] {
    if (plan.kind === 'shadow') throw new Error('a shadow needs a ShadowState');
    const probe = probeOf(plan);
    this.#plan = plan;
    this.#view = view;
    this.#stopNotices.onPodChanged(view, now.wall);
    this.#followedNames =
      plan.kind === 'runnable' ? plan.probe.containers : (this.#followedNames ?? plan.intent.containers);

    const wasAdopted = observed !== undefined && this.#judge.adopt(observed);
    if (wasAdopted) this.#announcer.adopt(observed, now.monotonic);
    const containers = followedContainers(view, this.#followedNames);
    const awaited = this.#awaited(containers, pendingStartups);
    // They do not count as started while the probe waits for a startup probe.
    const followed = awaited.length > 0 ? { ...containers, started: false } : containers;
    const before = this.condition;
    const wasReset = this.#judge.update({ probe, problem: plan.problem, followed }, now);
    // A new condition is written first, and the pod's next version brings us back here.
    if (containers.started && this.condition === before) this.#explainHold(awaited, now);
    return this.#updateSeries(view, followed, wasReset || wasAdopted, now.monotonic);
  }

  #explainHold(awaited: readonly PendingStartup[], now: Instant): void {
    const why = explainMistakenStartup(awaited);
    if (why && !this.isEnding && !this.#judge.isStaleTrue) this.#judge.explainWait('Starting', why, now);
  }

  #awaited(followed: FollowedContainers, pendingStartups: readonly PendingStartup[]): PendingStartup[] {
    // Times are kept to the second, so only the ID tells a container from one that it replaced within that second.
    const isReplaced = this.#series !== undefined && replacedIn(this.#series.followed, followed) !== undefined;
    const hasVerdict = !isReplaced && this.#judge.hasVerdictSince(followed.startedAt);
    return this.#probe ? awaitedStartups(this.#probe, hasVerdict, pendingStartups) : [];
  }

  #updateSeries(view: PodView, followed: FollowedContainers, mustRestart: boolean, now: number): Effect[] {
    const [probe, old] = [this.#probe, this.#series];
    const canProbe = followed.stopped === undefined && view.podIPs.length > 0;
    const shouldProbe = probe !== undefined && canProbe && (probe.type === 'readiness' || !view.terminating);
    if (shouldProbe && !mustRestart && old?.target.podIPs.join() === view.podIPs.join()) {
      old.followed = followed;
      if (old.inFlight) old.inFlight.wasInterrupted ||= followed.interrupted;
      return [];
    }
    const target = shouldProbe && targetOf(probe, view, followed);
    this.#series = target ? this.#newSeries(target, followed, now) : undefined;
    if (target) this.#uncheckedTimer.reset();
    return old?.inFlight ? [{ kind: 'cancel-attempt' }] : [];
  }

  #newSeries(target: ProbeTarget, followed: FollowedContainers, now: number): Series {
    const spreadMs = this.#judge.hasVerdict ? this.#jitter * Math.min(target.probe.periodSeconds * 1000, SPREAD_MS) : 0;
    return new Series(target, followed, new Cadence(target.probe, followed.runningSince, now + spreadMs), now);
  }

  get #attemptDueAt(): number {
    const series = this.#series;
    if (!series || series.inFlight) return Infinity;
    if (this.#judge.isStaleTrue) return series.settleAt;
    if (series.target.probe.type === 'startup' && this.#judge.isProven) return Infinity;
    return series.followed.started ? Math.max(series.cadence.dueAt, series.idleSince) : Infinity;
  }

  #onTimePassed(now: Instant): Effect[] {
    this.#judge.releaseMessage(now);
    const series = this.#series;
    if (!series) return [];
    if (!series.isVerdictOverdue && isDue(series.verdictDueAt ?? Infinity, now.monotonic)) {
      series.isVerdictOverdue = true;
      this.#explainMissingVerdict(series, now);
    }
    return isDue(this.#attemptDueAt, now.monotonic) ? this.#beginAttempt(series, now) : [];
  }

  #beginAttempt(series: Series, began: Instant): Effect[] {
    const now = began.monotonic;
    const lateMs = Math.max(now - this.#attemptDueAt, 0);
    const isScheduled = series.followed.started && series.cadence.isTickDue(now);
    const isExtra = !isScheduled && !this.#judge.isStaleTrue;
    series.cadence.begin(now);
    series.inFlight = { began, isScheduled, wasInterrupted: series.followed.interrupted };
    series.verdictDueAt ??= now + VERDICT_DUE_MS;
    const wantsDiagnosis = this.#wantsDiagnosis(series, isExtra, now);
    const attempt: Effect = { kind: 'attempt', target: series.target, isExtra, wantsDiagnosis };
    return isScheduled ? [{ kind: 'report-lateness', ms: lateMs }, attempt] : [attempt];
  }

  /** Only if a failure's message may be written. */
  #wantsDiagnosis({ diagnosis }: Series, isExtra: boolean, now: number): boolean {
    const judge = this.#judge;
    if (judge.isOneFailureFromFalse && !isExtra) return true;
    if (judge.isCurrentTrue) return false;
    const isShown = judge.condition?.reason === 'ProbeFailed' || judge.condition?.reason === 'Starting';
    const lifeMs = isShown ? DIAGNOSIS_LIFE_MS.whileShown : DIAGNOSIS_LIFE_MS.beforeShown;
    return !diagnosis || now - diagnosis.at >= lifeMs;
  }

  #onAttemptDeclined({ monotonic: now }: Instant): Effect[] {
    const series = this.#series;
    if (!series) return [];
    series.inFlight = undefined;
    series.cadence.retryIn(RETRY_AFTER_REFUSAL_MS, now);
    return [];
  }

  #onAttemptEnded(ended: Outcome, now: Instant): Effect[] {
    const series = this.#series;
    if (!series?.inFlight) return [];
    const { began, isScheduled, wasInterrupted } = series.inFlight;
    const startupBefore = this.pendingStartup;
    const outcome = series.end(ended, now.monotonic);

    if (outcome.result === 'passed') {
      this.#judge.record({ ok: true, message: outcome.message, began, isScheduled }, now);
      this.#stopNotices.onPassed();
      if (!isScheduled && series.cadence.isPastDelay(now.monotonic)) series.cadence.restartPeriod(began.monotonic);
    } else if (outcome.result === 'failed') {
      const isInDoubt = wasInterrupted || outcome.isInDoubt;
      this.#judge.record({ ok: false, message: outcome.message, began, isScheduled, isInDoubt }, now);
    }
    if (isAboutTheApp(outcome)) this.#uncheckedTimer.reset();
    this.#planRetry(series, outcome, now.monotonic);
    if (series.isVerdictOverdue || outcome.result === 'misconfigured') this.#explainMissingVerdict(series, now);
    return [
      ...this.#reportOfError(series),
      ...(outcome.result === 'passed' ? this.#noteHeadroom(series, outcome.usedShare, now) : []),
      ...(outcome.result === 'failed' ? this.#stop(series, now) : []),
      // A tick that passed during the attempt waits no longer: on a busy node, each wake-up of the agent comes late.
      ...(isDue(this.#attemptDueAt, now.monotonic) ? this.#beginAttempt(series, now) : []),
      ...(isDeepStrictEqual(startupBefore, this.pendingStartup) ? [] : [{ kind: 'startup-changed' } as const]),
    ];
  }

  /** A probe that has yet to pass, or that could not be checked, is tried again between its ticks. */
  #planRetry(series: Series, outcome: Outcome, now: number): void {
    const judge = this.#judge;
    const { cadence, target } = series;
    series.settleAt = now + RETRY_AFTER_FAILURE_MS;
    if (!cadence.isPastDelay(now)) return;
    if (outcome.result === 'agent-error' && !judge.hasVerdict) cadence.retryIn(RETRY_AFTER_FAILURE_MS, now);
    const isSeldom = target.probe.periodSeconds * 1000 > RETRY_AFTER_ERROR_MS;
    if (!isAboutTheApp(outcome) && judge.isProven && isSeldom) cadence.retryIn(RETRY_AFTER_ERROR_MS, now);

    const isStarting = target.probe.type !== 'liveness' && !judge.hasPassed && !judge.isCurrentTrue;
    if (outcome.result === 'failed' && isStarting && cadence.isFastStart(now)) {
      cadence.retryIn(outcome.refusal?.wasUnseen ? RETRY_AFTER_REFUSAL_MS : RETRY_AFTER_FAILURE_MS, now);
    }
  }

  #explainMissingVerdict({ latest, followed, target }: Series, now: Instant): void {
    const judge = this.#judge;
    if (latest?.result === 'agent-error') {
      judge.explainWait('NamespaceUnavailable', cannotProbe(latest.error), now);
    } else if (latest?.result === 'misconfigured') {
      judge.recordMistake(latest.reason, latest.message, now);
    } else if (judge.condition?.reason !== 'Starting' && (followed.started || judge.isStaleTrue)) {
      const waiting = latest ? `waiting for ${target.probe.successThreshold} passes in a row` : NO_ANSWER_YET;
      judge.explainWait('Starting', latest?.result === 'failed' ? latest.message : waiting, now);
    }
  }

  #reportOfError({ latest, hasLostNamespace }: Series): Effect[] {
    if (latest?.result !== 'agent-error') return [];
    const isError = latest.error.cause !== 'namespace' || (hasLostNamespace && !this.isEnding);
    return isError ? [{ kind: 'report-error', error: latest.error }] : [];
  }

  #noteHeadroom({ target }: Series, usedShare: number, now: Instant): Effect[] {
    const event = this.headroom.recordPass(usedShare, target.probe.timeoutSeconds, now.monotonic);
    return event && !this.isEnding ? [{ kind: 'raise-event', event }] : [];
  }

  #onStopBegan({ id, name }: ContainerRef, now: Instant): Effect[] {
    const { type = 'liveness', terminationGracePeriodSeconds } = this.#probe ?? {};
    const latest = this.#series?.latest;
    const cause = latest?.result === 'failed' ? latest.message : (this.condition?.message ?? '');
    const stop = { container: name, id, at: now.wall, by: 'nsprobe', type, cause } as const;
    return this.#stopNotices.ofStop(stop, terminationGracePeriodSeconds ?? this.#view?.graceSeconds ?? 0);
  }

  #stop({ target, followed }: Series, now: Instant): Effect[] {
    const { probe } = target;
    const [container, plan, view] = [this.#failedContainer, this.#plan, this.#view];
    if (!container || plan?.kind !== 'runnable' || !view) return [];
    if (probe.dryRun) return this.#stopNotices.ofDryRun(container, probe.type);
    const graceSeconds = probe.terminationGracePeriodSeconds ?? view.graceSeconds;
    // A stop in the second in which this container started was that of the one before it.
    const kubeletStopsSince = Math.max(
      followed.startedAt + 1000,
      now.wall - view.graceSeconds * 1000 - KUBELET_STOP_MARGIN_MS,
    );
    return [{ kind: 'stop-container', container, graceSeconds, kubeletStopsSince, httpHook: plan.httpHook, target }];
  }

  /** Set while a True that came from a pass is not being checked. A startup probe that has passed needs no check. */
  #unchecked(now: number): Unchecked | undefined {
    const plan = this.#plan;
    if (!plan || this.isEnding || !this.#judge.isProven) return undefined;
    if (plan.kind === 'runnable') return plan.probe.type === 'startup' ? undefined : this.#series?.unchecked(now);
    return plan.intent.isStartup === 'yes' ? undefined : { why: plan.problem.message, since: now };
  }

  /** The write and the Events that the last input has made due. */
  #reports(now: Instant): Effect[] {
    const effects: Effect[] = [];
    const { condition } = this.#judge;
    if (condition && condition !== this.#written) {
      const periodMs = this.#probe ? this.#probe.periodSeconds * 1000 : DEFAULT_PERIOD_MS;
      const { lastStop } = this.#stopNotices;
      effects.push({ kind: 'write-condition', condition: lastStop ? { ...condition, lastStop } : condition, periodMs });
      this.#written = condition;
    }
    const events = this.#announcer.due(condition, this.#problem, this.isEnding, now.monotonic);
    for (const event of events) effects.push({ kind: 'raise-event', event });
    return effects;
  }

  /** What keeps the probe from running as it is written. A current True hides it, so it needs an Event. */
  get #problem(): Notice | undefined {
    return this.#plan?.problem ?? this.#series?.problem;
  }
}

function isAboutTheApp({ result }: Outcome): boolean {
  return result === 'passed' || result === 'failed';
}
