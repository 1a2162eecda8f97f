import { BLAME_THE_NETWORK } from '../../conditions/explanations.js';
import { formatLastStop, type LastStop } from '../../conditions/last-stop.js';
import type { KubeletStop } from '../../conditions/types.js';
import type { ContainerView, PodView } from '../../pod/view.js';
import type { ShadowProbe } from '../../spec/types.js';
import type { Instant } from '../../util/clock.js';
import { AttemptLog } from './attempt-log.js';
import { isDue } from './cadence.js';
import type { Effect, Outcome } from './types.js';

/** Kubelet sends its Event as it begins the stop, and the container can be gone before that is stored. */
const ASK_AFTER_MS = 1500;
/** Longer than kubelet's longest back-off, so that a pod in a restart loop counts all the time. */
const NETWORK_BLAME_MS = 10 * 60_000;

interface Ended {
  readonly container: ContainerView;
  readonly log: AttemptLog;
  readonly goneAt: number;
  askAt: number;
}

/** Finds out whether kubelet stopped a container for the probe that a shadow copies, and why that failed. */
export class RestartInquiry {
  #container: ContainerView | undefined;
  #log = new AttemptLog();
  #attemptBegan = 0;
  #ended: Ended | undefined;
  #lastStop: string | undefined;
  #blamesNetworkUntil = -Infinity;

  /** As a condition stores it. */
  get lastStop(): string | undefined {
    return this.#lastStop;
  }

  /** A container has ended, and the cause is not known yet. */
  get isOpen(): boolean {
    return this.#ended !== undefined;
  }

  get dueAt(): number {
    return this.#ended?.askAt ?? Infinity;
  }

  blamesNetwork(now: number): boolean {
    return now < this.#blamesNetworkUntil;
  }

  onAttemptBegan(now: Instant): void {
    this.#attemptBegan = now.wall;
  }

  onAttemptEnded(outcome: Outcome, now: Instant): void {
    this.#log.add(outcome, this.#attemptBegan, now.wall);
  }

  onPodChanged({ shadowOf, probe }: ShadowProbe, view: PodView, now: Instant): void {
    const before = this.#container;
    this.#container = view.containers.find(({ name }) => name === shadowOf.container);
    if (!before?.id || before.id === this.#container?.id) return;
    const log = this.#log;
    this.#log = new AttemptLog();
    // Each question costs the API server a list, so none is asked where the probe cannot have been the cause.
    const soonestMs = (probe.initialDelaySeconds + (probe.failureThreshold - 1) * probe.periodSeconds) * 1000;
    const wasInForce = shadowOf.type === (before.started ? 'liveness' : 'startup');
    if (!wasInForce || view.terminating || log.isEmpty || now.wall - before.startedAt < soonestMs) return;
    this.#ended ??= { container: before, log, goneAt: now.wall, askAt: now.monotonic + ASK_AFTER_MS };
  }

  onTimePassed(now: Instant): Effect[] {
    if (!this.#ended || !isDue(this.#ended.askAt, now.monotonic)) return [];
    this.#ended.askAt = Infinity;
    const { name, startedAt } = this.#ended.container;
    // A stop in the second in which this container started was that of the one before it.
    return [{ kind: 'ask-kubelet', container: name, since: startedAt + 1000 }];
  }

  /** `stop` is undefined if kubelet has told of none. It drops Events when a pod has many, so that proves nothing. */
  onAnswer(plan: ShadowProbe, stop: KubeletStop | undefined, now: Instant): Effect[] {
    const ended = this.#ended;
    this.#ended = undefined;
    const found = ended && explain(plan, ended, stop);
    if (!found) return [];
    const { container, type } = plan.shadowOf;
    this.#lastStop = formatLastStop({ container, type, id: ended.container.id ?? '', ...found });
    if (found.by !== 'kubelet') return [];
    this.#blamesNetworkUntil = found.cause === BLAME_THE_NETWORK ? now.monotonic + NETWORK_BLAME_MS : -Infinity;
    const message = `kubelet stopped container ${container} for its ${type} probe: ${found.cause}`;
    return [{ kind: 'raise-event', event: { type: 'Warning', reason: 'ProbeExplained', message } }];
  }
}

function explain(
  plan: ShadowProbe,
  { log, goneAt }: Ended,
  stop: KubeletStop | undefined,
): Pick<LastStop, 'by' | 'at' | 'cause'> | undefined {
  if (stop) {
    const isForThisProbe = stop.forProbe === plan.shadowOf.type && stop.at <= goneAt;
    return isForThisProbe ? { by: 'kubelet', at: stop.at, cause: log.causeOfStop(plan, stop.at, goneAt) } : undefined;
  }
  // Any app that crashes as it starts is failing its startup probe.
  const cause = plan.shadowOf.type === 'liveness' ? log.finalFailure(plan) : undefined;
  return cause === undefined ? undefined : { by: 'unknown', at: goneAt, cause };
}
