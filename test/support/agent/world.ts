import { ProbeState } from '../../../src/agent/state/probe-state.js';
import type { AttemptRequest, Input, Outcome } from '../../../src/agent/state/types.js';
import type { Condition, PodEvent } from '../../../src/conditions/types.js';
import type { OwnProbe, Probe } from '../../../src/spec/types.js';
import { AgentError } from '../../../src/util/agent-error.js';
import { containerWith, KEY, runnable, T0, TYPO, viewWith } from './fixtures.js';

const OUTCOMES = {
  pass: { result: 'passed', message: 'fine' },
  fail: { result: 'failed', message: 'HTTP status 503' },
  refuse: { result: 'failed', message: 'refused', refusal: { address: '10.0.0.2', wasUnseen: true } },
  failInDoubt: { result: 'failed', message: 'HTTP status 503', isInDoubt: true },
  helperError: { result: 'agent-error', error: new AgentError('helper_exited', 'gone') },
  noNamespace: { result: 'agent-error', error: new AgentError('namespace', 'not found') },
} satisfies Record<string, Outcome>;

export const STEP_WEIGHTS = {
  pass: 16,
  fail: 20,
  refuse: 12,
  failInDoubt: 3,
  helperError: 3,
  noNamespace: 4,
  decline: 2,
  stop: 1,
  start: 3,
  startBehindStartupProbe: 1,
  passStartupProbe: 3,
  edit: 1,
  typo: 1,
  fix: 3,
  agentRestart: 3,
  restartWhileDown: 2,
  typoWhileDown: 2,
  stepClockForward: 2,
  terminate: 1,
  kubeletInterrupts: 2,
  kubeletResumes: 4,
  addBrokenStartup: 1,
  removeBrokenStartup: 3,
};
export type Step = keyof typeof STEP_WEIGHTS;

/** What one input led to. */
export interface Turn {
  cause: Step | 'wake';
  before: Condition | undefined;
  wasProven: boolean;
  msSinceWrite: number;
  writes: Condition[];
  events: PodEvent[];
  stops: string[];
  errors: string[];
  attempt?: AttemptRequest;
}

/** A pod and its agent, with a record of the truth that is kept apart from the state under test. */
export class World {
  now = 0;
  state = new ProbeState(KEY, { monotonic: 0, wall: T0 }, 0.5);
  container = containerWith();
  /** When the container really started. */
  startedAt = 0;
  hasTypo = false;
  isTerminating = false;
  /** The pod has an annotation that was meant as a startup probe, and cannot run. */
  hasBrokenStartup = false;
  /** As it is stored on the pod. */
  condition: Condition | undefined;
  readonly announced: PodEvent[] = [];
  inFlight: { at: number; isExtra: boolean; isOnSchedule: boolean; wasInterrupted: boolean } | undefined;
  /** When an attempt last gave a verdict, or the agent last began afresh. */
  checkedAt = 0;
  /** In a row, under this agent, container and annotation. */
  passes = 0;
  failures = 0;
  /** The latest of them, as far back as nothing but the app can have been at fault. */
  sureFailures = 0;
  hasPassed = false;
  wasEdited = false;
  hasVerdictOnContainer = false;
  firstAttemptAt = Infinity;
  /** Whether this agent process has seen the annotation when it was valid. */
  #knowsProbe = true;
  /** The container whose pass is behind the stored True. */
  #provenId: string | undefined;
  #wallOffset = T0;
  #writtenAt = 0;

  constructor(
    public probe: Probe,
    readonly onTurn: (turn: Turn, world: World) => void,
  ) {
    this.#tell('start', false);
  }

  get isProven(): boolean {
    return this.#provenId !== undefined && this.#provenId === this.container.id;
  }

  get isProbing(): boolean {
    const isOff = this.probe.type !== 'readiness' && this.isTerminating;
    return this.#knowsProbe && this.container.id !== undefined && !isOff;
  }

  get isWaiting(): boolean {
    return !this.container.started || (this.hasBrokenStartup && this.probe.type === 'liveness');
  }

  /** A startup probe that has passed. */
  get isResting(): boolean {
    return this.probe.type === 'startup' && this.isProven;
  }

  take(step: Step, afterMs: number): void {
    this.#runUntil(this.now + afterMs);
    if (step in OUTCOMES) this.#endAttempt(step as keyof typeof OUTCOMES);
    else if (step === 'stepClockForward') this.#wallOffset += 600_000;
    else if (step !== 'decline') this.#change(step);
    else if (this.inFlight?.isExtra) {
      this.inFlight = undefined;
      this.#send({ kind: 'attempt-declined' }, step, this.isProven);
    }
  }

  #runUntil(until: number): void {
    while (this.state.wakeAt <= until) {
      this.now = Math.max(this.now, this.state.wakeAt);
      this.#send({ kind: 'time-passed' }, 'wake', this.isProven);
    }
    this.now = until;
  }

  #endAttempt(step: keyof typeof OUTCOMES): void {
    const { inFlight, probe, isProven } = this;
    if (!inFlight) return;
    this.inFlight = undefined;
    const outcome = OUTCOMES[step];
    const settlesStale = this.condition?.status === 'True' && !isProven;
    if (outcome.result === 'passed') {
      [this.passes, this.failures, this.hasPassed] = [this.passes + 1, 0, true];
      this.sureFailures = 0;
      if (settlesStale || this.passes >= probe.successThreshold) this.#provenId = this.container.id;
    } else if (outcome.result === 'failed') {
      // A second is added for the rounding of start times.
      const allowanceMs = probe.startupSeconds && !this.hasPassed ? (probe.startupSeconds + 1) * 1000 : 0;
      const counts = inFlight.isOnSchedule && !settlesStale && inFlight.at - this.startedAt >= allowanceMs;
      [this.passes, this.failures] = [0, this.failures + Number(counts)];
      const isSure = step !== 'failInDoubt' && !inFlight.wasInterrupted;
      if (!settlesStale) this.sureFailures = isSure ? this.sureFailures + Number(counts) : 0;
      if (this.failures >= probe.failureThreshold) this.#provenId = undefined;
    }
    if (outcome.result !== 'agent-error') this.checkedAt = this.now;
    this.hasVerdictOnContainer ||= outcome.result !== 'agent-error';
    this.#send({ kind: 'attempt-ended', outcome }, step, isProven);
    if (outcome.result === 'passed' && this.isProven) this.wasEdited = false;
  }

  #change(step: Step): void {
    const wasProven = this.isProven;
    const facts = () => JSON.stringify([this.container.id, this.isWaiting, this.hasTypo, this.probe]);
    const [factsBefore, idBefore, typoBefore] = [facts(), this.container.id, this.hasTypo];
    if (step === 'stop') this.container = containerWith({ id: undefined, startedAt: 0, started: false });
    if (step === 'start' || step === 'restartWhileDown' || step === 'startBehindStartupProbe') this.#start(step);
    if (step === 'passStartupProbe' && this.container.id) this.container = { ...this.container, started: true };
    if (step === 'edit') this.probe = { ...this.probe, port: this.probe.port + 1 };
    if (step === 'typo' || step === 'fix' || step === 'edit') this.hasTypo = step === 'typo';
    if (step === 'typoWhileDown') this.hasTypo = true;
    if (step === 'terminate') this.isTerminating = true;
    if (step === 'addBrokenStartup' || step === 'removeBrokenStartup')
      this.hasBrokenStartup = step === 'addBrokenStartup';
    if (step === 'kubeletInterrupts' || step === 'kubeletResumes') this.#interrupt(step === 'kubeletInterrupts');

    const restarts = step === 'agentRestart' || step === 'typoWhileDown' || step === 'restartWhileDown';
    const isEdit = step === 'edit' || typoBefore !== this.hasTypo;
    if (restarts || facts() !== factsBefore) {
      [this.passes, this.failures, this.sureFailures, this.firstAttemptAt] = [0, 0, 0, Infinity];
    }
    if (restarts) this.checkedAt = this.now;
    if (isEdit || idBefore !== this.container.id) this.hasPassed = false;
    this.wasEdited ||= isEdit;
    this.#knowsProbe = !this.hasTypo || (this.#knowsProbe && !restarts);
    if (restarts) {
      this.state = new ProbeState(KEY, this.#instant, 0.5);
      [this.inFlight, this.hasPassed, this.wasEdited] = [undefined, this.isProven, false];
    }
    this.#tell(step, wasProven);
  }

  #interrupt(interrupted: boolean): void {
    this.container = { ...this.container, interrupted };
    if (!interrupted) return;
    this.sureFailures = 0;
    if (this.inFlight) this.inFlight.wasInterrupted = true;
  }

  #start(step: Step): void {
    // Times are stored to the second, so no container here starts in the second of the last one's verdict.
    this.now = Math.ceil(this.now / 1000) * 1000 + 1000;
    this.startedAt = this.now;
    this.hasVerdictOnContainer = false;
    const times = { startedAt: this.#instant.wall, runningSince: this.now };
    this.container = containerWith({ id: String(this.now), ...times, started: step !== 'startBehindStartupProbe' });
  }

  get #instant() {
    return { monotonic: this.now, wall: this.now + this.#wallOffset };
  }

  #tell(cause: Step, wasProven: boolean): void {
    const intent = { containers: undefined, isStartup: this.probe.type === 'startup' ? 'yes' : 'no' } as const;
    const plan: OwnProbe = this.#knowsProbe
      ? runnable(this.probe, this.hasTypo ? TYPO : undefined)
      : { kind: 'invalid', key: KEY, gated: true, problem: TYPO, intent };
    const pendingStartups = this.hasBrokenStartup
      ? [{ key: 'nsprobe.io/startup', containers: ['app'], holdsReadiness: false }]
      : [];
    const view = { ...viewWith(this.container), terminating: this.isTerminating };
    this.#send({ kind: 'pod-changed', plan, view, observed: this.condition, pendingStartups }, cause, wasProven);
  }

  #send(input: Input, cause: Turn['cause'], wasProven: boolean): void {
    const facts = { cause, wasProven, before: this.condition, msSinceWrite: this.now - this.#writtenAt };
    const turn: Turn = { ...facts, writes: [], events: [], stops: [], errors: [] };
    const effects = this.state.handle(input, this.#instant);
    // The attempt that settles a stale True is no extra one, and need not be on schedule either.
    const isOnSchedule = effects.some(({ kind }) => kind === 'report-lateness');
    for (const effect of effects) {
      if (effect.kind === 'cancel-attempt') this.inFlight = undefined;
      if (effect.kind === 'raise-event') turn.events.push(effect.event);
      if (effect.kind === 'stop-container') turn.stops.push(effect.container.id);
      if (effect.kind === 'report-error') turn.errors.push(effect.error.cause);
      // The writer sends only what differs.
      if (effect.kind === 'write-condition' && effect.condition !== this.condition) {
        turn.writes.push((this.condition = effect.condition));
        this.#writtenAt = this.now;
      }
      if (effect.kind !== 'attempt') continue;
      if (this.inFlight) throw new Error('two attempts overlap');
      this.inFlight = {
        at: this.now,
        isExtra: effect.isExtra,
        isOnSchedule,
        wasInterrupted: this.container.interrupted,
      };
      this.firstAttemptAt = Math.min(this.firstAttemptAt, this.now);
      turn.attempt = effect;
    }
    this.announced.push(...turn.events);
    this.onTurn(turn, this);
  }
}
