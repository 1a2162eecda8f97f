import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Judge } from '../../../src/agent/judge.js';
import { runOf } from '../../../src/pod/followed-containers.js';
import type { Condition } from '../../../src/kube/conditions.js';
import type { Probe } from '../../../src/spec/types.js';
import { containerWith, KEY, probeWith, T0, TYPO, viewWith } from './fixtures.js';

const WEIGHTS = {
  pass: 8,
  fail: 12,
  extraFail: 2,
  overdue: 1,
  shutOut: 1,
  stop: 1,
  start: 3,
  edit: 1,
  typo: 1,
  mend: 2,
  agentRestart: 2,
  restartWhileDown: 1,
};
type Step = keyof typeof WEIGHTS;

const steps = fc.array(
  fc.tuple(
    fc.oneof(...Object.entries(WEIGHTS).map(([step, weight]) => ({ weight, arbitrary: fc.constant(step as Step) }))),
    fc.constantFrom(1000, 2000, 40_000),
    fc.constantFrom('refused', 'timed out'),
  ),
  { maxLength: 80, size: 'max' },
);
const probes = fc.record({
  type: fc.constantFrom('readiness' as const, 'liveness' as const),
  successThreshold: fc.integer({ min: 1, max: 3 }),
  failureThreshold: fc.integer({ min: 1, max: 3 }),
});

/** A pod and its agent, with a record of the truth that is kept apart from the judge. */
class World {
  now = T0;
  container = containerWith();
  probe: Probe;
  typo = false;
  /** Whether this agent process has seen the annotation when it was valid. */
  knowsProbe = true;
  judge = new Judge(KEY, T0);
  /** In a row, under this agent, container and annotation. */
  passes = 0;
  failures = 0;
  /** The container whose pass is behind the latest True. */
  provenId: string | undefined;

  constructor(probe: Probe) {
    this.probe = probe;
    this.#tell();
  }

  get isProbing() {
    return this.knowsProbe && this.container.id !== undefined;
  }

  take(step: Step, cause: string) {
    if (step === 'pass' || step === 'fail' || step === 'extraFail') {
      this.#attempt(step, cause);
      return;
    }
    if (step === 'overdue' || step === 'shutOut') {
      if (this.isProbing)
        this.judge.explainWait(step === 'overdue' ? 'Starting' : 'NamespaceUnavailable', cause, this.now);
      return;
    }
    const before = JSON.stringify([this.container, this.typo, this.probe]);
    if (step === 'stop') this.container = containerWith({ id: undefined, startedAt: 0, started: false });
    if (step === 'start' || step === 'restartWhileDown') {
      this.container = containerWith({ id: String(this.now), startedAt: this.now });
    }
    if (step === 'edit') this.probe = { ...this.probe, port: this.probe.port + 1 };
    if (step === 'typo' || step === 'mend' || step === 'edit') this.typo = step === 'typo';
    const restarts = step === 'agentRestart' || step === 'restartWhileDown';
    if (restarts) {
      const { condition } = this.judge;
      this.judge = new Judge(KEY, this.now);
      this.judge.adopt(condition);
    }
    this.knowsProbe = !this.typo || (this.knowsProbe && !restarts);
    if (restarts || before !== JSON.stringify([this.container, this.typo, this.probe])) this.passes = this.failures = 0;
    this.#tell();
  }

  #attempt(step: 'pass' | 'fail' | 'extraFail', cause: string) {
    if (!this.isProbing) return;
    const ok = step === 'pass';
    const settlesStale = this.judge.condition?.status === 'True' && this.provenId !== this.container.id;
    this.passes = ok ? this.passes + 1 : 0;
    this.failures = ok ? 0 : this.failures + Number(step === 'fail' && !settlesStale);
    if (ok && (settlesStale || this.passes >= this.probe.successThreshold)) this.provenId = this.container.id;
    const result = { ok, message: ok ? 'fine' : cause, beganAt: this.now, scheduled: step !== 'extraFail' };
    this.judge.record(result, this.now);
  }

  #tell() {
    const run = runOf(viewWith(this.container), ['app']);
    this.judge.update(
      { probe: this.knowsProbe ? this.probe : undefined, problem: this.typo ? TYPO : undefined, run },
      this.now,
    );
  }
}

type Rule = (world: World, step: Step, before: Condition | undefined, wasCurrent: boolean) => void;

function holds(rule: Rule) {
  const property = fc.property(probes, steps, (fields, sequence) => {
    const world = new World(probeWith(fields));
    for (const [step, afterMs, cause] of sequence) {
      world.now += afterMs;
      const before = world.judge.condition;
      const wasCurrent = before?.status === 'True' && world.provenId === world.container.id;
      world.take(step, cause);
      rule(world, step, before, wasCurrent);
    }
  });
  fc.assert(property, { seed: 20260101, numRuns: 500 });
}

it('lets a current True ride, unless the probe fails or the container goes', () => {
  holds((world, step, _, wasCurrent) => {
    const containerWent = ['stop', 'start', 'restartWhileDown'].includes(step);
    if (!wasCurrent || containerWent) return;
    const expected = world.failures >= world.probe.failureThreshold ? 'ProbeFailed' : 'ProbeSucceeded';
    expect(world.judge.condition!.reason).toBe(expected);
  });
});

it('holds a True only for the container that passed, or until the one attempt that settles it', () => {
  holds((world, step) => {
    if (world.judge.condition?.status !== 'True' || world.provenId === world.container.id) return;
    expect(world.isProbing && world.judge.isStaleTrue).toBe(true);
    expect(['restartWhileDown', 'agentRestart', 'edit', 'typo', 'mend']).toContain(step);
  });
});

it('gives each verdict at its threshold, and no sooner', () => {
  holds(({ judge, passes, failures, probe }, _, before) => {
    const reason = judge.condition?.reason;
    if (passes >= probe.successThreshold) expect(reason).toBe('ProbeSucceeded');
    else if (before?.status !== 'True') expect(reason).not.toBe('ProbeSucceeded');
    if (failures >= probe.failureThreshold) expect(reason).toBe('ProbeFailed');
    else if (before?.reason !== 'ProbeFailed') expect(reason).not.toBe('ProbeFailed');
  });
});

it('writes nothing for a restart of the agent, or for a pass that agrees', () => {
  holds((world, step, before, wasCurrent) => {
    if (step === 'pass' && wasCurrent) expect(world.judge.condition).toBe(before);
    if (step === 'agentRestart' && before && (!world.typo || wasCurrent)) {
      const mayClear = world.container.id === undefined && before.reason !== 'ContainerNotRunning';
      if (!mayClear) expect(world.judge.condition).toBe(before);
    }
  });
});

it('calls for a stop only after a threshold of failures by one agent, of one container, under a valid annotation', () => {
  holds(({ judge, probe, failures, typo }) => {
    expect(judge.callsForStop).toBe(probe.type === 'liveness' && !typo && failures >= probe.failureThreshold);
  });
});
