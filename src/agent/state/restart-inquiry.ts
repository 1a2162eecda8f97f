import { BLAME_THE_ANSWER, BLAME_THE_NETWORK } from '../../conditions/explanations.js';
import { formatLastStop, type LastStop } from '../../conditions/last-stop.js';
import type { KubeletsReport } from '../../conditions/types.js';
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

  onPodChanged(plan: ShadowProbe, view: PodView, now: Instant): void {
    const [before, log] = [this.#container, this.#log];
    this.#container = view.containers.find(({ name }) => name === plan.shadowOf.container);
    if (before?.id && before.id !== this.#container?.id) {
      this.#log = new AttemptLog();
      const isBeingDeleted = view.terminating && !this.#container?.finished;
      if (!isBeingDeleted && !log.isEmpty && mayHaveEnded(plan, before, now)) {
        this.#ended ??= { container: before, log, goneAt: now.wall, askAt: now.monotonic + ASK_AFTER_MS };
      }
    }
    // The agent lets go of a pod that has finished, so its last write cannot wait.
    if (view.terminating || view.finished) this.onAnswer(plan, undefined, now);
  }

  onTimePassed(now: Instant): Effect[] {
    if (!this.#ended || !isDue(this.#ended.askAt, now.monotonic)) return [];
    this.#ended.askAt = Infinity;
    const { name, startedAt } = this.#ended.container;
    // A stop in the second in which this container started was that of the one before it.
    return [{ kind: 'ask-kubelet', about: 'restart', container: name, since: startedAt + 1000 }];
  }

  /** Kubelet drops Events when a pod has many, so a report with no stop proves nothing. */
  onAnswer(plan: ShadowProbe, report: KubeletsReport | undefined, now: Instant): Effect[] {
    const ended = this.#ended;
    this.#ended = undefined;
    const found = ended && explain(plan, ended, report);
    if (!found) return [];
    const { container, type } = plan.shadowOf;
    this.#lastStop = formatLastStop({ container, type, id: ended.container.id ?? '', ...found });
    if (found.by !== 'kubelet') return [];
    this.#blamesNetworkUntil = found.cause === BLAME_THE_NETWORK ? now.monotonic + NETWORK_BLAME_MS : -Infinity;
    const message = `kubelet stopped container ${container} for its ${type} probe: ${found.cause}`;
    return [{ kind: 'raise-event', event: { type: 'Warning', reason: 'ProbeExplained', message } }];
  }
}

/** Each question costs the API server a list, so none is asked where the probe cannot have been the cause. */
function mayHaveEnded({ shadowOf, probe }: ShadowProbe, { started, startedAt }: ContainerView, now: Instant): boolean {
  const soonestMs = (probe.initialDelaySeconds + (probe.failureThreshold - 1) * probe.periodSeconds) * 1000;
  return shadowOf.type === (started ? 'liveness' : 'startup') && now.wall - startedAt >= soonestMs;
}

function explain(
  plan: ShadowProbe,
  { container, log, goneAt }: Ended,
  report: KubeletsReport | undefined,
): Pick<LastStop, 'by' | 'at' | 'cause'> | undefined {
  const { stop, answered = [] } = report ?? {};
  // Of a container that it will not restart, kubelet says only that it is stopping it.
  if (stop && (stop.forProbe !== undefined || !container.mayFinish)) {
    if (stop.forProbe !== plan.shadowOf.type || stop.at > goneAt) return undefined;
    const cause = log.causeOfStop(plan, stop.at, goneAt);
    const isDisproved = cause === BLAME_THE_NETWORK && answered.includes(plan.shadowOf.type);
    return { by: 'kubelet', at: stop.at, cause: isDisproved ? BLAME_THE_ANSWER : cause };
  }
  // Any app that crashes as it starts is failing its startup probe.
  const cause = plan.shadowOf.type === 'liveness' ? log.finalFailure(plan) : undefined;
  return cause === undefined ? undefined : { by: 'unknown', at: goneAt, cause };
}
