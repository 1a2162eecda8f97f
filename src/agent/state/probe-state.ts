import type { Condition } from '../../conditions/types.js';
import { followedContainers, type FollowedContainers } from '../../pod/followed-containers.js';
import type { PodView } from '../../pod/view.js';
import type { PlannedProbe } from '../../spec/types.js';
import type { AgentError } from '../../util/agent-error.js';
import type { Instant } from '../../util/clock.js';
import { Announcer, type Notice } from './announcer.js';
import { Cadence, isDue } from './cadence.js';
import { Comparison, type Verdicts } from './comparison.js';
import { viewWithHolds } from './holds.js';
import { Judge } from './judge.js';
import { shadowMayCause } from './shadow-effects.js';
import { StopNotices } from './stop-notices.js';
import type { ContainerRef, Effect, Input, Outcome, PodChange, ProbeTarget } from './types.js';

/** For a condition that has no probe, and so no period. */
export const DEFAULT_PERIOD_MS = 10_000;
/** With no verdict this long after the first attempt, the condition says why. */
const VERDICT_DUE_MS = 5000;
const RETRY_AFTER_REFUSAL_MS = 100;
const RETRY_AFTER_FAILURE_MS = 1000;
/** A restarted agent has no need to probe every pod in the same instant, then and every period after. */
const SPREAD_MS = 1000;
/** A container that has just exited is missing from /proc a moment before its status says so. */
const NAMESPACE_PATIENCE_MS = 5000;
/** Reading a pod's sockets walks the kernel's whole connection table, so a diagnosis is reused for this long. */
const DIAGNOSIS_LIFE_MS = { whileShown: 30_000, beforeShown: 2000 };

/** The attempts of one version of a probe on one set of containers. A change to either begins a new series. */
interface Series {
  readonly target: ProbeTarget;
  readonly followed: FollowedContainers;
  readonly cadence: Cadence;
  /** When to settle a stale True, which waits for no delay and no startup probe. */
  settleAt: number;
  /** When the last attempt ended. The next is not late before then. */
  idleSince: number;
  inFlight?: { readonly began: Instant; readonly isScheduled: boolean } | undefined;
  /** Unset before the first attempt. */
  verdictDueAt?: number;
  isVerdictOverdue: boolean;
  latest?: Outcome;
  diagnosis?: { readonly address: string; readonly text: string; readonly at: number };
  /** When attempts began to find no way into the pod's namespace, and the latest error. */
  namespaceError?: { readonly since: number; readonly hasLasted: boolean; readonly error: AgentError } | undefined;
}

/**
 * Every rule about one annotation or gate of one pod: when to probe, what the condition is, which Events are raised
 * and when a container is stopped. It does no I/O, reads no clock and calls nobody: it takes inputs and returns effects.
 */
export class ProbeState {
  readonly #judge: Judge;
  readonly #announcer = new Announcer();
  readonly #stopNotices = new StopNotices();
  readonly #comparison = new Comparison();
  readonly #jitter: number;
  #plan: PlannedProbe;
  #view: PodView | undefined;
  /** Kept through an invalid edit, so that no other container's restart clears the True. */
  #followedNames: readonly string[] | undefined;
  #series: Series | undefined;
  #written: Condition | undefined;

  /** `jitter` is a number from 0 to 1 that differs between probes. */
  constructor(key: string, now: Instant, jitter: number) {
    this.#judge = new Judge(key, now);
    this.#plan = { key, gated: false };
    this.#jitter = jitter;
  }

  get condition(): Condition | undefined {
    return this.#judge.condition;
  }

  get isInvalid(): boolean {
    return this.#problem !== undefined && this.#problem.reason !== 'NamespaceUnavailable';
  }

  /** Whether this is a startup probe that has yet to pass for the container that runs now. */
  get isPendingStartup(): boolean {
    return (this.#plan.probe?.type === 'startup' || this.#plan.wasForStartup === true) && !this.#judge.isProven;
  }

  /** For a shadow: its verdict has differed from kubelet's for longer than the thresholds explain. */
  get disagrees(): boolean {
    return this.#comparison.disagrees;
  }

  /** The monotonic time at which to send `time-passed`. Sending it sooner does no harm. */
  get wakeAt(): number {
    const series = this.#series;
    const verdictDueAt = series?.isVerdictOverdue ? undefined : series?.verdictDueAt;
    const reportAt = Math.min(this.#judge.messageDueAt, this.#announcer.repeatAt, this.#comparison.dueAt);
    return Math.min(this.#attemptDueAt, verdictDueAt ?? Infinity, reportAt);
  }

  /** The container that is to be stopped. Ask again at the last moment: it may have passed meanwhile. */
  get containerToStop(): ContainerRef | undefined {
    return this.#plan.probe?.dryRun || this.#plan.shadowOf ? undefined : this.#failedContainer;
  }

  get #failedContainer(): ContainerRef | undefined {
    const [container] = this.#series?.followed.containers ?? [];
    return container?.id && this.#judge.callsForStop ? { id: container.id, name: container.name } : undefined;
  }

  handle(input: Input, now: Instant): Effect[] {
    const actions = this.#react(input, now);
    const effects = [...this.#reports(now), ...actions];
    const { shadowOf } = this.#plan;
    return shadowOf ? effects.filter((effect) => shadowMayCause(effect, shadowOf)) : effects;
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
        return this.#stopNotices.ofStop(input.container, this.#plan.probe?.type ?? 'liveness');
      case 'hook-failed':
        return this.#stopNotices.ofFailedHook(input.container, input.cause);
    }
  }

  #onPodChanged({ plan, view, observed, pendingStartups }: PodChange, now: Instant): Effect[] {
    const { probe, problem } = plan;
    this.#plan = plan;
    this.#view = view;
    this.#followedNames = probe?.containers ?? this.#followedNames ?? plan.containers;
    const followed = followedContainers(viewWithHolds(view, plan, pendingStartups), this.#followedNames);

    const wasAdopted = observed !== undefined && this.#judge.adopt(observed);
    if (wasAdopted) this.#announcer.adopt(observed, now.monotonic);
    const wasReset = this.#judge.update({ probe, problem, followed }, now);

    const canProbe = followed.stopped === undefined && view.podIPs.length > 0;
    const shouldProbe = probe !== undefined && canProbe && (probe.type === 'readiness' || !view.terminating);
    const old = this.#series;
    const hasSameIPs = old?.target.podIPs.join() === view.podIPs.join();
    if (shouldProbe && hasSameIPs && !wasReset && !wasAdopted) return [];

    const secretsContainerId = followed.containers.find(({ name }) => name === probe?.secretsIn)?.id;
    const isShadow = plan.shadowOf !== undefined;
    const target = shouldProbe && { probe, podIPs: view.podIPs, secretsContainerId, isShadow };
    this.#series = target ? this.#newSeries(target, followed, now.monotonic) : undefined;
    return old?.inFlight ? [{ kind: 'cancel-attempt' }] : [];
  }

  #newSeries(target: ProbeTarget, followed: FollowedContainers, now: number): Series {
    const spreadMs = this.#judge.hasVerdict ? this.#jitter * Math.min(target.probe.periodSeconds * 1000, SPREAD_MS) : 0;
    const cadence = new Cadence(target.probe, followed.runningSince, now + spreadMs);
    return { target, followed, cadence, settleAt: now, idleSince: now, isVerdictOverdue: false };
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
    series.inFlight = { began, isScheduled };
    series.verdictDueAt ??= now + VERDICT_DUE_MS;
    const wantsDiagnosis = this.#wantsDiagnosis(series, isExtra, now);
    const attempt: Effect = { kind: 'attempt', target: series.target, isExtra, wantsDiagnosis };
    return isScheduled ? [{ kind: 'report-lateness', ms: lateMs }, attempt] : [attempt];
  }

  /** Only if a refusal's message may be written. */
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
    const { began, isScheduled } = series.inFlight;
    const outcome = withDiagnosis(series, ended, now.monotonic);
    series.inFlight = undefined;
    series.idleSince = now.monotonic;
    series.latest = outcome;

    if (outcome.result === 'passed' || outcome.result === 'failed') {
      this.#judge.record({ ok: outcome.result === 'passed', message: outcome.message, began, isScheduled }, now);
    }
    if (outcome.result === 'passed' && !isScheduled && series.cadence.isPastDelay(now.monotonic)) {
      series.cadence.restartPeriod(began.monotonic);
    }
    this.#planRetry(series, outcome, now.monotonic);
    if (series.isVerdictOverdue || outcome.result === 'misconfigured') this.#explainMissingVerdict(series, now);
    return [
      ...this.#noteError(series, outcome, now.monotonic),
      ...(outcome.result === 'failed' ? this.#stop(series) : []),
      ...(outcome.result === 'passed' ? this.#onPassed(series) : []),
      // A tick that passed during the attempt waits no longer: on a busy node, each wake-up of the agent comes late.
      ...(isDue(this.#attemptDueAt, now.monotonic) ? this.#beginAttempt(series, now) : []),
    ];
  }

  /** A probe that has yet to pass is tried again between its ticks. */
  #planRetry(series: Series, outcome: Outcome, now: number): void {
    const judge = this.#judge;
    const { cadence, target } = series;
    series.settleAt = now + RETRY_AFTER_FAILURE_MS;
    if (!cadence.isPastDelay(now)) return;
    if (outcome.result === 'agent-error' && !judge.hasVerdict) cadence.retryIn(RETRY_AFTER_FAILURE_MS, now);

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
      judge.explainWait(latest.reason, latest.message, now);
    } else if (judge.condition?.reason !== 'Starting' && (followed.started || judge.isStaleTrue)) {
      const waiting = latest
        ? `waiting for ${target.probe.successThreshold} passes in a row`
        : 'the first attempt has had no answer yet';
      judge.explainWait('Starting', latest?.result === 'failed' ? latest.message : waiting, now);
    }
  }

  /** Every pod that ends loses its namespace, so that is an error only if it lasts, in a pod that is not ending. */
  #noteError(series: Series, outcome: Outcome, now: number): Effect[] {
    const error = outcome.result === 'agent-error' ? outcome.error : undefined;
    if (error?.cause !== 'namespace') {
      series.namespaceError = undefined;
      return error ? [{ kind: 'report-error', error }] : [];
    }
    const since = series.namespaceError?.since ?? now;
    const hasLasted = now - since >= NAMESPACE_PATIENCE_MS;
    series.namespaceError = { since, error, hasLasted };
    return hasLasted && !this.#isEnding ? [{ kind: 'report-error', error }] : [];
  }

  #onPassed({ target }: Series): Effect[] {
    this.#stopNotices.onPassed();
    return target.probe.type === 'startup' ? [{ kind: 'startup-passed' }] : [];
  }

  #stop({ target }: Series): Effect[] {
    const { probe } = target;
    const failed = this.#failedContainer;
    if (failed && probe.dryRun) return this.#stopNotices.ofDryRun(failed, probe.type);
    const container = this.containerToStop;
    const graceSeconds = probe.terminationGracePeriodSeconds ?? this.#view?.graceSeconds;
    if (!container || graceSeconds === undefined) return [];
    return [{ kind: 'stop-container', container, graceSeconds, httpHook: this.#plan.httpHook, target }];
  }

  /** The write and the Events that the last input has made due. */
  #reports(now: Instant): Effect[] {
    const effects: Effect[] = [];
    const { condition } = this.#judge;
    if (condition && condition !== this.#written) {
      const { probe } = this.#plan;
      effects.push({
        kind: 'write-condition',
        condition,
        periodMs: probe ? probe.periodSeconds * 1000 : DEFAULT_PERIOD_MS,
      });
      this.#written = condition;
    }
    const events = this.#plan.shadowOf
      ? this.#announcer.due(
          undefined,
          this.#comparison.update(this.#verdicts, now.monotonic),
          this.#isEnding,
          now.monotonic,
        )
      : this.#announcer.due(condition, this.#problem, this.#isEnding, now.monotonic);
    for (const event of events) effects.push({ kind: 'raise-event', event });
    return effects;
  }

  /** For a shadow, while it and kubelet both have a verdict on the container's readiness. */
  get #verdicts(): Verdicts | undefined {
    const { shadowOf } = this.#plan;
    const series = this.#series;
    if (!shadowOf || shadowOf.type === 'liveness' || this.#isEnding) return undefined;
    if (!series?.followed.started || !this.#judge.hasVerdict) return undefined;
    const isRefused = series.latest?.result === 'failed' && series.latest.refusal !== undefined;
    return {
      shadowOf,
      probe: series.target.probe,
      passes: this.#judge.isCurrentTrue,
      isReadyToKubelet: this.#view?.containers.find(({ name }) => name === shadowOf.container)?.ready ?? false,
      diagnosis: isRefused ? series.diagnosis?.text : undefined,
    };
  }

  /** What keeps the probe from running as it is written. A current True hides it, so it needs an Event. */
  get #problem(): Notice | undefined {
    if (this.#plan.problem) return this.#plan.problem;
    const { latest, namespaceError } = this.#series ?? {};
    if (latest?.result === 'misconfigured') return { reason: latest.reason, message: latest.message };
    if (latest?.result === 'passed' && latest.warning) return { reason: 'InvalidProbe', message: latest.warning };
    if (!namespaceError?.hasLasted) return undefined;
    return { reason: 'NamespaceUnavailable', message: cannotProbe(namespaceError.error) };
  }

  get #isEnding(): boolean {
    return this.#view !== undefined && (this.#view.terminating || this.#view.finished);
  }
}

/** Adds the latest diagnosis to a refusal's message, if it is of the same address. */
function withDiagnosis(series: Series, outcome: Outcome, now: number): Outcome {
  if (outcome.result !== 'failed' || !outcome.refusal) return outcome;
  const { message, refusal } = outcome;
  if (refusal.diagnosis !== undefined)
    series.diagnosis = { address: refusal.address, text: refusal.diagnosis, at: now };
  if (series.diagnosis?.address !== refusal.address || series.diagnosis.text === '') return outcome;
  return { ...outcome, message: `${message}; ${series.diagnosis.text}` };
}

function cannotProbe({ message }: AgentError): string {
  return `the agent cannot probe this pod: ${message}`;
}
