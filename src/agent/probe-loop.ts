import type { Prober, Verdict } from '../probes/types.js';
import type { Probe } from '../spec/types.js';
import type { AttemptResult } from '../telemetry/metrics.js';
import { messageOf } from '../errors.js';
import { describe, proberFor, wasRefused } from './attempt.js';
import { AFTER_FAILURE_MS, AFTER_REFUSAL_MS, Cadence } from './cadence.js';
import { Connections } from './connections.js';
import { diagnose } from './diagnose.js';
import type { Judge } from './judge.js';
import type { PodAccess } from './pod-access.js';
import type { Run } from '../pod/followed-containers.js';
import type { Services } from './services.js';

const VERDICT_DUE_MS = 5000;
const SPREAD_MS = 1000;
/** Reading a pod's sockets walks the kernel's whole connection table. */
const DIAGNOSIS_LIFE_MS = 30_000;

export interface LoopOwner {
  readonly services: Services;
  readonly access: PodAccess;
  readonly judge: Judge;
  /** After each attempt. `error` is the agent's trouble, if that is how it ended. */
  onAttempt(result: AttemptResult, error?: unknown): void;
  /** After the judge has heard something other than a result. */
  onChange(): void;
}

/** Probes one set of containers with one version of a probe. Whatever is in flight when it stops is dropped. */
export class ProbeLoop {
  readonly #cadence: Cadence;
  readonly #delayEndsAt: number;
  readonly #connections = new Connections();
  #prober: Prober | undefined;
  #stopped = false;
  #dueAt = 0;
  #firstAttemptAt: number | undefined;
  #latest: Verdict | { error: unknown } | undefined;
  #diagnosis: { of: string; text: string; at: number } | undefined;

  constructor(
    private readonly probe: Probe,
    private readonly run: Run,
    private readonly podIPs: readonly string[],
    private readonly owner: LoopOwner,
  ) {
    const now = performance.now();
    const periodMs = probe.periodSeconds * 1000;
    // The start time is rounded down to the second, which must not let liveness begin early.
    const margin = probe.type === 'liveness' && probe.initialDelaySeconds > 0 ? 1 : 0;
    const ageMs = Math.max(Date.now() - run.startedAt, 0);
    this.#delayEndsAt = now - ageMs + (probe.initialDelaySeconds + margin) * 1000;
    // A restarted agent has no need to probe every pod in the same instant, then and every period after.
    const spreadMs = owner.judge.hasVerdict ? Math.random() * Math.min(periodMs, SPREAD_MS) : 0;
    this.#cadence = new Cadence(periodMs, this.#delayEndsAt, now + spreadMs);
    this.#planNext();
  }

  stop(): void {
    this.#stopped = true;
    this.owner.services.scheduler.cancel(this.#begin);
    this.owner.services.scheduler.cancel(this.#onVerdictDue);
    this.#connections.close();
  }

  #planNext(): void {
    if (this.#stopped) return;
    const now = performance.now();
    // A stale True waits for no delay and no startup probe.
    const unproven = this.owner.judge.isStaleTrue;
    if (!unproven && !this.run.started) return;
    const retryAt = this.#firstAttemptAt === undefined ? now : now + AFTER_FAILURE_MS;
    this.#dueAt = Math.max(unproven ? retryAt : this.#cadence.dueAt, now);
    this.owner.services.scheduler.schedule(this.#begin, this.#dueAt);
  }

  readonly #begin = (): void => {
    const { services, judge } = this.owner;
    const now = performance.now();
    const scheduled = this.run.started && this.#cadence.isTickDue(now);
    if (!scheduled && !judge.isStaleTrue && !services.extraAttempts.take(now)) {
      this.#cadence.retryIn(AFTER_REFUSAL_MS, now);
      this.#planNext();
      return;
    }
    if (scheduled) services.metrics.observeLag(Math.max(now - this.#dueAt, 0) / 1000);
    this.#cadence.begin(now);
    if (this.#firstAttemptAt === undefined) {
      this.#firstAttemptAt = now;
      services.scheduler.schedule(this.#onVerdictDue, now + VERDICT_DUE_MS);
    }
    void this.#attempt(scheduled, now);
  };

  async #attempt(scheduled: boolean, began: number): Promise<void> {
    const { services, access } = this.owner;
    const beganAt = Date.now();
    try {
      this.#prober ??= await proberFor(this.probe, this.podIPs);
      const { verdict, seconds } = await access.attempt(
        this.#prober,
        this.probe.timeoutSeconds * 1000,
        this.#connections,
      );
      const message = wasRefused(verdict)
        ? await this.#explainRefusal(verdict, scheduled)
        : describe(this.probe, verdict);
      if (this.#stopped) return;
      const result = verdict.ok ? 'successful' : 'failed';
      services.metrics.observeAttempt(this.probe.handler.kind, result, seconds);
      this.#latest = verdict;
      this.owner.judge.record({ ok: verdict.ok, message, beganAt, scheduled }, Date.now());
      this.#adjustCadence(verdict, scheduled, began);
      this.owner.onAttempt(result);
    } catch (error) {
      if (this.#stopped) return;
      this.#latest = { error };
      const now = performance.now();
      if (!this.owner.judge.hasVerdict && now >= this.#delayEndsAt) this.#cadence.retryIn(AFTER_FAILURE_MS, now);
      this.owner.onAttempt('error', error);
    }
    if (!this.owner.judge.hasVerdict && performance.now() - (this.#firstAttemptAt ?? 0) > VERDICT_DUE_MS) {
      this.#onVerdictDue();
    }
    this.#planNext();
  }

  #adjustCadence(verdict: Verdict, scheduled: boolean, began: number): void {
    const { judge } = this.owner;
    const now = performance.now();
    if (now < this.#delayEndsAt) return;
    if (verdict.ok) {
      if (!scheduled) this.#cadence.restartPeriod(began);
    } else if (this.probe.type === 'readiness' && !judge.hasPassed && !judge.isCurrentTrue) {
      const delayMs = verdict.kind === 'refused' ? AFTER_REFUSAL_MS : AFTER_FAILURE_MS;
      if (this.#cadence.isFastStart(now)) this.#cadence.retryIn(delayMs, now);
    }
  }

  readonly #onVerdictDue = (): void => {
    const { judge } = this.owner;
    const latest = this.#latest;
    if (judge.hasVerdict) return;
    if (latest && 'error' in latest) {
      this.#explainWait('NamespaceUnavailable', `the agent cannot probe this pod: ${messageOf(latest.error)}`);
    } else if (judge.condition?.reason === 'Starting' || (!this.run.started && !judge.isStaleTrue)) {
      return;
    } else if (!latest) {
      this.#explainWait('Starting', 'the first attempt has had no answer yet');
    } else if (latest.ok) {
      this.#explainWait('Starting', `waiting for ${this.probe.successThreshold} passes in a row`);
    } else {
      void this.#diagnose(latest, 0).then((message) => this.#explainWait('Starting', message));
    }
  };

  #explainWait(reason: 'Starting' | 'NamespaceUnavailable', message: string): void {
    if (this.#stopped) return;
    this.owner.judge.explainWait(reason, message, Date.now());
    this.owner.onChange();
  }

  /** Looks into the pod only if the message may be written. */
  async #explainRefusal(verdict: Verdict, scheduled: boolean): Promise<string> {
    const { judge } = this.owner;
    if (judge.isOnTheBrink && (scheduled || judge.isStaleTrue)) return this.#diagnose(verdict, 0);
    const isShown = judge.condition?.reason === 'ProbeFailed' || judge.condition?.reason === 'Starting';
    return isShown ? this.#diagnose(verdict, DIAGNOSIS_LIFE_MS) : describe(this.probe, verdict);
  }

  async #diagnose(verdict: Verdict, maxAgeMs: number): Promise<string> {
    const plain = describe(this.probe, verdict);
    if (!wasRefused(verdict)) return plain;
    const now = performance.now();
    if (this.#diagnosis?.of !== plain || now - this.#diagnosis.at >= maxAgeMs) {
      const listeners = await this.owner.access.listeners();
      if (listeners) this.#diagnosis = { of: plain, text: diagnose(verdict.endpoint, listeners), at: now };
    }
    return this.#diagnosis?.of === plain ? `${plain}; ${this.#diagnosis.text}` : plain;
  }
}
