import { AgentError } from '../pod-transport.js';
import type { Condition, PodRef } from '../kube/conditions.js';
import type { PodEvent } from '../kube/events.js';
import { type PlannedProbe, PREFIX, type Probe } from '../spec/types.js';
import type { AttemptResult, ProbeSample } from '../telemetry/metrics.js';
import { Announcer, type Notice } from './announcer.js';
import { Judge } from './judge.js';
import type { PodAccess } from './pod-access.js';
import type { PodView } from '../pod/view.js';
import { type LoopOwner, ProbeLoop } from './probe-loop.js';
import { runOf } from '../pod/followed-containers.js';
import type { Services } from './services.js';

/** For conditions that have no probe, and so no period. */
export const DEFAULT_PERIOD_MS = 10_000;
/** A container that has just exited is missing from /proc a moment before its status says so. */
const NAMESPACE_PATIENCE_MS = 5000;

export interface WorkerHost {
  readonly ref: PodRef;
  readonly services: Services;
  readonly access: PodAccess;
  publish(condition: Condition, periodMs: number): void;
  announce(key: string, event: PodEvent): void;
}

/** One annotation or gate of one pod: it connects the attempts to the judge, and the judge to the world. */
export class Worker implements LoopOwner {
  readonly judge: Judge;
  readonly services: Services;
  readonly access: PodAccess;
  readonly #announcer = new Announcer();
  readonly #counts = { successful: 0, failed: 0, error: 0 };
  #loop: ProbeLoop | undefined;
  #followed: readonly string[] | undefined;
  #published: Condition | undefined;
  #shutOut: { notice: Notice; since: number } | undefined;

  constructor(
    private readonly host: WorkerHost,
    private plan: PlannedProbe,
    private view: PodView,
  ) {
    this.judge = new Judge(plan.key, Date.now());
    this.services = host.services;
    this.access = host.access;
  }

  get probe(): Probe | undefined {
    return this.plan.probe;
  }

  update(plan: PlannedProbe, view: PodView, observed: Condition | undefined): void {
    const movedIPs = view.podIPs.join() !== this.view.podIPs.join();
    this.plan = plan;
    this.view = view;
    this.#followed = plan.probe?.containers ?? this.#followed ?? plan.containers;
    const adopted = observed !== undefined && this.judge.adopt(observed);
    if (adopted) this.#announcer.adopt(observed, performance.now());

    const { probe, problem } = plan;
    const run = runOf(view, this.#followed);
    const reset = this.judge.update({ probe, problem, run }, Date.now());
    const canProbe = run.stopped === undefined && view.podIPs.length > 0;
    const wanted = probe && canProbe && !(probe.type === 'liveness' && view.terminating);
    if (reset || movedIPs || adopted || !wanted) this.stop();
    if (wanted) this.#loop ??= new ProbeLoop(probe, run, view.podIPs, this);
    this.onChange();
  }

  stop(): void {
    this.#loop?.stop();
    this.#loop = undefined;
    this.#shutOut = undefined;
  }

  /** For what falls due by time alone. */
  review(): void {
    this.judge.review(Date.now());
    this.onChange();
  }

  onAttempt(result: AttemptResult, error?: unknown): void {
    this.#counts[result]++;
    if (result === 'error') this.services.reportError('internal', error, this.host.ref);
    if (error instanceof AgentError && error.cause === 'namespace') {
      const notice = { reason: 'NamespaceUnavailable', message: `the agent cannot probe this pod: ${error.message}` };
      this.#shutOut ??= { notice, since: performance.now() };
    } else {
      this.#shutOut = undefined;
    }
    if (this.judge.condition !== this.#published) this.onChange();
    if (result === 'failed' && this.judge.callsForStop) this.#stopContainer();
  }

  onChange(): void {
    const { condition } = this.judge;
    const now = performance.now();
    if (condition && condition !== this.#published) {
      this.host.publish(condition, this.probe ? this.probe.periodSeconds * 1000 : DEFAULT_PERIOD_MS);
    }
    this.#published = condition;
    const shutOut = this.#shutOut && now - this.#shutOut.since > NAMESPACE_PATIENCE_MS ? this.#shutOut : undefined;
    const ending = this.view.terminating || this.view.finished;
    for (const event of this.#announcer.due(condition, this.plan.problem ?? shutOut?.notice, ending, now)) {
      this.host.announce(this.plan.key, event);
    }
  }

  sample(): ProbeSample {
    const { namespace, name } = this.host.ref;
    return {
      labels: { namespace, pod: name, probe: this.plan.key.slice(PREFIX.length) },
      condition: this.judge.condition,
      counts: this.#counts,
      invalid: this.plan.problem !== undefined,
    };
  }

  #stopContainer(): void {
    const { probe, services, host } = this;
    const loop = this.#loop;
    const container = this.view.containers.find(({ name }) => name === probe?.containers[0]);
    if (!probe || !container?.id) return;
    services.stopper
      ?.stop({
        containerId: container.id,
        podUid: host.ref.uid,
        graceSeconds: Math.ceil(probe.terminationGracePeriodSeconds ?? this.view.graceSeconds),
        stillWanted: () => loop === this.#loop && this.judge.callsForStop,
        onStopping: () => {
          services.metrics.countStop(host.ref.namespace);
          const message = `container ${container.name} failed its liveness probe and is being stopped`;
          host.announce(this.plan.key, { type: 'Warning', reason: 'Killing', message });
        },
      })
      .catch((error: unknown) => services.reportError('cri', error, host.ref));
  }
}
