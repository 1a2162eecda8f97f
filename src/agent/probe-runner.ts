import type { Condition, KubeletsReport, PodEvent } from '../conditions/types.js';
import { secretFilesOf } from '../probes/secrets.js';
import type { StopRequest } from '../runtime/stopper.js';
import { type PlannedProbe, probeOf } from '../spec/types.js';
import type { ProbeSample } from '../telemetry/metrics.js';
import { type Clock, instantOn } from '../util/clock.js';
import { callHttpHook } from './http-hook.js';
import type { ProberRequest, TimedOutcome } from './pod-prober.js';
import type { ProbeMemory } from './probe-memory.js';
import type { Scheduler } from './scheduler.js';
import type { PendingStartup } from './state/pending-startup.js';
import { ProbeState } from './state/probe-state.js';
import { ShadowState } from './state/shadow-state.js';
import type { AttemptRequest, Effect, Input, PodChange, StateMachine, StopOrder } from './state/types.js';

const RESULT_LABELS = {
  passed: 'successful',
  failed: 'failed',
  misconfigured: 'error',
  'agent-error': 'error',
} as const;

/** All that a probe can do to the world, for one pod. */
export interface PodActions {
  /** Gives undefined if an extra attempt is declined. Never rejects. */
  attempt(request: ProberRequest, signal: AbortSignal): Promise<TimedOutcome | undefined>;
  /** Says that what follows is this pod's work. */
  onHandling(): void;
  newMemory(): ProbeMemory;
  writeCondition(condition: Condition, periodMs: number): void;
  raiseEvent(key: string, event: PodEvent): void;
  /** Whether kubelet has begun to stop that container since a time on the wall clock. Never rejects. */
  isKubeletStopping(name: string, since: number): Promise<boolean>;
  /** Only to explain something, so it is undefined if too many have asked. Never rejects. */
  askKubelet(name: string, since: number): Promise<KubeletsReport | undefined>;
  stopContainer(request: Omit<StopRequest, 'podUid'>): void;
  reportError(error: unknown): void;
  reportLateness(ms: number): void;
  reportStop(): void;
}

export interface RunnerActions extends PodActions {
  onStartupChanged(): void;
}

/** Feeds one probe's state its inputs and carries out its effects. It has no rule of its own. */
export class ProbeRunner {
  readonly #key: string;
  readonly #clock: Clock;
  readonly #scheduler: Scheduler;
  readonly #actions: RunnerActions;
  readonly #state: StateMachine;
  readonly #counts = { successful: 0, failed: 0, error: 0 };
  #seconds = 0;
  #attempts = new AbortController();
  #isStopped = false;
  #kept: { readonly files: string; readonly memory: ProbeMemory } | undefined;

  constructor(planned: PlannedProbe, clock: Clock, scheduler: Scheduler, actions: RunnerActions) {
    this.#key = planned.key;
    this.#clock = clock;
    this.#scheduler = scheduler;
    this.#actions = actions;
    const [now, jitter] = [instantOn(clock), Math.random()];
    this.#state =
      planned.kind === 'shadow' ? new ShadowState(planned, now, jitter) : new ProbeState(planned.key, now, jitter);
  }

  get isShadow(): boolean {
    return this.#state instanceof ShadowState;
  }

  get pendingStartup(): PendingStartup | undefined {
    return this.#state.pendingStartup;
  }

  update(change: PodChange): void {
    const probe = probeOf(change.plan);
    const files = probe && secretFilesOf(probe.handler).join('\0');
    if (files !== this.#kept?.files) {
      this.#kept?.memory.close();
      this.#kept = files === undefined ? undefined : { files, memory: this.#actions.newMemory() };
    }
    this.#send({ kind: 'pod-changed', ...change });
  }

  /** For good, and with no last write. */
  stop(): void {
    this.#isStopped = true;
    this.#scheduler.cancel(this.#onTimer);
    this.#attempts.abort();
    this.#kept?.memory.close();
  }

  sample(): Omit<ProbeSample, 'labels' | 'shadowOf'> {
    const { condition, isInvalid } = this.#state;
    const now = this.#clock.now();
    const shadow = this.#state instanceof ShadowState ? this.#state : undefined;
    return {
      condition,
      counts: this.#counts,
      seconds: this.#seconds,
      timeoutRatio: this.#state.headroom.slowestAt(now),
      invalid: isInvalid,
      disagrees: shadow?.disagrees ?? false,
      blamesNetwork: shadow?.blamesNetwork(now) ?? false,
    };
  }

  readonly #onTimer = (): void => this.#send({ kind: 'time-passed' });

  #send(input: Input): void {
    if (this.#isStopped) return;
    this.#actions.onHandling();
    const effects = this.#state.handle(input, instantOn(this.#clock));
    this.#scheduler.schedule(this.#onTimer, this.#state.wakeAt);
    for (const effect of effects) this.#carryOut(effect);
  }

  #carryOut(effect: Effect): void {
    switch (effect.kind) {
      case 'attempt':
        void this.#attempt(effect);
        break;
      case 'cancel-attempt':
        this.#attempts.abort();
        this.#attempts = new AbortController();
        break;
      case 'write-condition':
        this.#actions.writeCondition(effect.condition, effect.periodMs);
        break;
      case 'raise-event':
        this.#actions.raiseEvent(this.#key, effect.event);
        break;
      case 'stop-container':
        this.#stopContainer(effect);
        break;
      case 'ask-kubelet':
        void this.#actions
          .askKubelet(effect.container, effect.since)
          .then((report) => this.#send({ kind: 'kubelet-answered', about: effect.about, report }));
        break;
      case 'startup-changed':
        this.#actions.onStartupChanged();
        break;
      case 'report-error':
        this.#actions.reportError(effect.error);
        break;
      case 'report-lateness':
        this.#actions.reportLateness(effect.ms);
        break;
      case 'report-stop':
        this.#actions.reportStop();
    }
  }

  #stopContainer({ container, graceSeconds, kubeletStopsSince, httpHook, target }: StopOrder): void {
    this.#actions.stopContainer({
      containerId: container.id,
      graceSeconds,
      isKubeletStopping: () => this.#actions.isKubeletStopping(container.name, kubeletStopsSince),
      stillWanted: () => !this.#isStopped && this.#state.containerToStop?.id === container.id,
      onStopping: () => this.#send({ kind: 'stop-began', container }),
      callHttpHook: httpHook && ((signal) => callHttpHook(httpHook, target, this.#actions, signal)),
      onHookFailed: (cause) => this.#send({ kind: 'hook-failed', container, cause }),
    });
  }

  async #attempt(request: AttemptRequest): Promise<void> {
    const { signal } = this.#attempts;
    const outcome = await this.#actions.attempt({ ...request, memory: this.#kept?.memory }, signal);
    if (signal.aborted) return;
    this.#seconds += outcome?.seconds ?? 0;
    if (outcome) this.#counts[RESULT_LABELS[outcome.result]]++;
    this.#send(outcome ? { kind: 'attempt-ended', outcome } : { kind: 'attempt-declined' });
  }
}
