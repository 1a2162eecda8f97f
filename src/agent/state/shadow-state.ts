import { REASONS } from '../../conditions/reasons.js';
import type { Condition } from '../../conditions/types.js';
import type { ContainerView } from '../../pod/view.js';
import type { RunnableProbe, ShadowProbe } from '../../spec/types.js';
import type { Instant } from '../../util/clock.js';
import { Announcer } from './announcer.js';
import { Comparison, type Verdicts } from './comparison.js';
import type { Headroom } from './headroom.js';
import { ProbeState } from './probe-state.js';
import { RestartInquiry } from './restart-inquiry.js';
import type { Effect, Input, PodChange, StateMachine } from './types.js';

type Write = Extract<Effect, { kind: 'write-condition' }>;

/** A copy of one of kubelet's probes: an ordinary probe, most of whose effects are dropped, and a comparison. */
export class ShadowState implements StateMachine {
  readonly containerToStop = undefined;
  readonly pendingStartup = undefined;
  readonly isInvalid = false;
  readonly #probe: ProbeState;
  readonly #announcer = new Announcer();
  readonly #comparison = new Comparison();
  readonly #inquiry = new RestartInquiry();
  #plan: ShadowProbe;
  /** As kubelet reports it. */
  #container: ContainerView | undefined;
  /** The newest condition, until it may be written. */
  #unwritten: Write | undefined;
  #stored: Condition | undefined;

  constructor(plan: ShadowProbe, now: Instant, jitter: number) {
    this.#plan = plan;
    this.#probe = new ProbeState(plan.key, now, jitter);
  }

  get condition(): Condition | undefined {
    return this.#probe.condition;
  }

  /** Its verdict has differed from kubelet's for longer than the thresholds explain. */
  get disagrees(): boolean {
    return this.#comparison.disagrees;
  }

  get headroom(): Headroom {
    return this.#probe.headroom;
  }

  get wakeAt(): number {
    return Math.min(this.#probe.wakeAt, this.#announcer.repeatAt, this.#comparison.dueAt, this.#inquiry.dueAt);
  }

  /** The app passes inside the pod, and kubelet holds it unready or has lately restarted it. */
  blamesNetwork(now: number): boolean {
    return this.#comparison.blamesNetwork || this.#inquiry.blamesNetwork(now);
  }

  handle(input: Input, now: Instant): Effect[] {
    const passedOn = input.kind === 'pod-changed' ? this.#asOrdinary(input) : input;
    const asked = this.#inquire(input, now);
    const effects = this.#probe.handle(passedOn, now).flatMap((effect) => this.#ifAllowed(effect, now) ?? []);
    const explanation = this.#comparison.update(this.#verdicts, now.monotonic);
    const events = this.#announcer.due(undefined, explanation, this.#probe.isEnding, now.monotonic);
    const raised = events.map((event): Effect => ({ kind: 'raise-event', event }));
    if (this.#comparison.takeQuestion()) {
      asked.push({
        kind: 'ask-kubelet',
        about: 'disagreement',
        container: this.#plan.shadowOf.container,
        since: Infinity,
      });
    }
    return [...this.#dueWrite(), ...effects, ...asked, ...raised];
  }

  #inquire(input: Input, now: Instant): Effect[] {
    if (input.kind === 'pod-changed') this.#inquiry.onPodChanged(this.#plan, input.view, now);
    if (input.kind === 'attempt-ended') this.#inquiry.onAttemptEnded(input.outcome, now);
    if (input.kind === 'kubelet-answered') {
      if (input.about === 'restart') return this.#inquiry.onAnswer(this.#plan, input.report, now);
      this.#comparison.hear(input.report?.answered.includes(this.#plan.shadowOf.type) ?? false);
    }
    return input.kind === 'time-passed' ? this.#inquiry.onTimePassed(now) : [];
  }

  /** The write that says that a container has gone waits to say why, so that a restart costs no write more. */
  #dueWrite(): Effect[] {
    const write = this.#unwritten;
    if (!write || this.#inquiry.isOpen) return [];
    const lastStop = this.#inquiry.lastStop ?? this.#stored?.lastStop;
    if (this.#plan.shadowOf.type === 'startup') {
      // It has a condition only to hold a restart's cause, and then says only that a later start has succeeded.
      const hasStarted = write.condition.reason === 'ProbeSucceeded' && this.#container?.started;
      const isNews = lastStop !== this.#stored?.lastStop || hasStarted;
      if (lastStop === undefined || !isNews) return [];
    }
    this.#unwritten = undefined;
    this.#stored = lastStop === undefined ? write.condition : { ...write.condition, lastStop };
    return [{ ...write, condition: this.#stored }];
  }

  #asOrdinary({ plan, view, observed }: PodChange): Input {
    if (plan.kind === 'shadow') this.#plan = plan;
    this.#container = view.containers.find(({ name }) => name === this.#plan.shadowOf.container);
    this.#stored ??= observed;
    const { key, probe, shadowOf } = this.#plan;
    const ordinary: RunnableProbe = {
      kind: 'runnable',
      key,
      gated: false,
      probe,
      problem: undefined,
      httpHook: undefined,
    };
    // The shadow of kubelet's startup probe runs as long as that does, and until any False of its own is put right.
    const owesPass = this.#stored?.status === 'False';
    const containers =
      shadowOf.type === 'startup'
        ? view.containers.map((each) => ({ ...each, started: each.id !== undefined && (!each.started || owesPass) }))
        : view.containers;
    return { kind: 'pod-changed', plan: ordinary, view: { ...view, containers }, observed, pendingStartups: [] };
  }

  /** Nobody asked for a shadow, so it feeds no alert, and says nothing of a pod that cannot be probed. */
  #ifAllowed(effect: Effect, now: Instant): Effect | undefined {
    switch (effect.kind) {
      case 'attempt':
        this.#inquiry.onAttemptBegan(now);
        return { ...effect, isShadow: true };
      case 'cancel-attempt':
        return effect;
      case 'write-condition':
        if (isWorthWriting(effect.condition)) this.#unwritten = effect;
        return undefined;
      case 'raise-event':
        return effect.event.reason === 'ProbeNearTimeout' ? effect : undefined;
      case 'report-error':
        return effect.error.cause === 'internal' ? effect : undefined;
      default:
        return undefined;
    }
  }

  /** While the shadow and kubelet both have a verdict on the container's readiness. */
  get #verdicts(): Verdicts | undefined {
    const { shadowOf, probe } = this.#plan;
    const { verdict } = this.#probe;
    if (!verdict || shadowOf.type === 'liveness' || this.#probe.isEnding) return undefined;
    const { ready = false, started } = this.#container ?? {};
    if (shadowOf.type === 'startup' && started) return undefined;
    return { shadowOf, probe, isReadyToKubelet: ready, isSlow: this.headroom.isTight, ...verdict };
  }
}

/** `Unverified` takes back a pass that the shadow has written. */
function isWorthWriting({ reason }: Condition): boolean {
  return reason === 'Unverified' || (reason !== 'Unknown' && REASONS[reason].isAboutTheApp);
}
