import { REASONS } from '../../conditions/reasons.js';
import type { Condition } from '../../conditions/types.js';
import type { PodView } from '../../pod/view.js';
import type { RunnableProbe, ShadowProbe } from '../../spec/types.js';
import type { Instant } from '../../util/clock.js';
import { Announcer } from './announcer.js';
import { Comparison, type Verdicts } from './comparison.js';
import { ProbeState } from './probe-state.js';
import type { Effect, Input, PodChange, StateMachine } from './types.js';

/** A copy of one of kubelet's probes: an ordinary probe, most of whose effects are dropped, and a comparison. */
export class ShadowState implements StateMachine {
  readonly containerToStop = undefined;
  readonly pendingStartup = undefined;
  readonly isInvalid = false;
  readonly #probe: ProbeState;
  readonly #announcer = new Announcer();
  readonly #comparison = new Comparison();
  #plan: ShadowProbe;
  #view: PodView | undefined;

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

  get wakeAt(): number {
    return Math.min(this.#probe.wakeAt, this.#announcer.repeatAt, this.#comparison.dueAt);
  }

  handle(input: Input, now: Instant): Effect[] {
    const passedOn = input.kind === 'pod-changed' ? this.#asOrdinary(input) : input;
    const effects = this.#probe.handle(passedOn, now).flatMap((effect) => this.#ifAllowed(effect) ?? []);
    const explanation = this.#comparison.update(this.#verdicts, now.monotonic);
    const events = this.#announcer.due(undefined, explanation, this.#probe.isEnding, now.monotonic);
    return [...effects, ...events.map((event): Effect => ({ kind: 'raise-event', event }))];
  }

  #asOrdinary({ plan, view, observed }: PodChange): Input {
    if (plan.kind === 'shadow') this.#plan = plan;
    this.#view = view;
    const { key, probe, shadowOf } = this.#plan;
    const ordinary: RunnableProbe = {
      kind: 'runnable',
      key,
      gated: false,
      probe,
      problem: undefined,
      httpHook: undefined,
    };
    // The shadow of kubelet's startup probe runs just as long as that does.
    const containers =
      shadowOf.type === 'startup'
        ? view.containers.map((each) => ({ ...each, started: each.id !== undefined && !each.started }))
        : view.containers;
    return { kind: 'pod-changed', plan: ordinary, view: { ...view, containers }, observed, pendingStartups: [] };
  }

  /** Nobody asked for a shadow, so it feeds no alert, and says nothing of a pod that cannot be probed. */
  #ifAllowed(effect: Effect): Effect | undefined {
    switch (effect.kind) {
      case 'attempt':
        return { ...effect, isShadow: true };
      case 'cancel-attempt':
        return effect;
      case 'write-condition':
        return this.#plan.shadowOf.type !== 'startup' && isWorthWriting(effect.condition) ? effect : undefined;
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
    const isReadyToKubelet = this.#view?.containers.find(({ name }) => name === shadowOf.container)?.ready ?? false;
    return { shadowOf, probe, isReadyToKubelet, ...verdict };
  }
}

/** `Unverified` takes back a pass that the shadow has written. */
function isWorthWriting({ reason }: Condition): boolean {
  return reason === 'Unverified' || (reason !== 'Unknown' && REASONS[reason].isAboutTheApp);
}
