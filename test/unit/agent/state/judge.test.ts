import { describe, expect, it } from 'vitest';
import { Judge, type Situation } from '../../../../src/agent/state/judge.js';
import type { Condition } from '../../../../src/conditions/types.js';
import { followedContainers } from '../../../../src/pod/followed-containers.js';
import type { ContainerView } from '../../../../src/pod/view.js';
import type { Probe } from '../../../../src/spec/types.js';
import {
  conditionWith,
  containerWith,
  instant,
  KEY,
  probeWith,
  T0,
  TYPO,
  viewWith,
} from '../../../support/agent/fixtures.js';

const following = (fields: Partial<ContainerView> = {}) => followedContainers(viewWith(containerWith(fields)), ['app']);

function judging(fields: Partial<Probe> = {}, found?: Condition, changes: Partial<Situation> = {}) {
  let now = instant(1000);
  const judge = new Judge(KEY, now);
  const update = (more: Partial<Situation> = {}) =>
    judge.update({ probe: probeWith(fields), followed: following(), ...changes, ...more }, now);
  const hear = (ok: boolean, times = 1, message = ok ? 'fine' : 'refused', isScheduled = true) => {
    for (let i = 0; i < times; i++) judge.record({ ok, message, began: now, isScheduled }, now);
    return judge.condition?.reason;
  };
  const wait = (ms: number) => judge.releaseMessage((now = instant(now.monotonic + ms)));
  if (found) judge.adopt(found);
  update();
  return { judge, update, hear, wait };
}

describe('thresholds', () => {
  it('need that many results in a row', () => {
    const { hear } = judging({ successThreshold: 2 });
    expect([hear(true), hear(false), hear(true), hear(true)]).toEqual([
      undefined,
      undefined,
      undefined,
      'ProbeSucceeded',
    ]);
    expect([hear(false, 2), hear(true), hear(false, 2)]).toEqual(Array(3).fill('ProbeSucceeded'));
    expect(hear(false)).toBe('ProbeFailed');
  });

  it('leave out the failures of extra attempts', () => {
    const { hear } = judging();
    expect(hear(false, 50, 'refused', false)).toBeUndefined();
    expect(hear(true, 1, 'fine', false)).toBe('ProbeSucceeded');
  });

  it('start again after an edit, which keeps the status', () => {
    const { hear, update } = judging();
    hear(true);
    hear(false, 2);
    expect(update({ probe: probeWith({ port: 9090 }) })).toBe(true);
    expect([hear(false, 2), hear(false)]).toEqual(['ProbeSucceeded', 'ProbeFailed']);
  });
});

describe('a condition found on the pod', () => {
  it('is left as it is while probes agree, whatever its wording', () => {
    const found = conditionWith('ProbeSucceeded');
    const { judge, hear, wait } = judging({}, found);
    hear(true);
    wait(60_000);
    hear(true);
    expect(judge.condition).toBe(found);
  });

  it('is Released only until the next verdict, with no transition', () => {
    const found = conditionWith('Released');
    const { judge, hear } = judging({}, found);
    expect([hear(false), hear(true)]).toEqual(['Released', 'ProbeSucceeded']);
    expect(judge.condition!.lastTransitionTime).toBe(found.lastTransitionTime);
  });

  it.each([
    [true, 'ProbeSucceeded'],
    [false, 'ContainerNotRunning'],
  ])('is settled by one attempt (%s) if it is a True from before the container', (ok, reason) => {
    const { judge, hear } = judging({ successThreshold: 5 }, conditionWith('ProbeSucceeded', T0 - 1000));
    expect(judge.isStaleTrue).toBe(true);
    expect(hear(ok)).toBe(reason);
    expect(judge.isStaleTrue).toBe(false);
  });

  it("gives way to the last agent's late write, but not to anyone once this agent has a verdict", () => {
    const { judge, hear } = judging({}, conditionWith('ProbeSucceeded'));
    expect(judge.adopt(conditionWith('ProbeFailed'))).toBe(true);
    hear(true);
    expect(judge.adopt(conditionWith('ProbeFailed'))).toBe(false);
  });

  it('rides out an annotation that this agent cannot read, until the container stops', () => {
    const { judge, update } = judging({}, conditionWith('ProbeSucceeded'), { probe: undefined, problem: TYPO });
    expect(judge.condition!.status).toBe('True');
    update({ followed: following({ id: undefined }) });
    expect(judge.condition).toMatchObject({ status: 'False', reason: 'InvalidProbe' });
  });
});

describe('containers', () => {
  it('cost no write before they first run', () => {
    expect(
      judging({}, undefined, { followed: following({ id: undefined, hasRun: false }) }).judge.condition,
    ).toBeUndefined();
  });

  it.each([
    ['stopped', following({ id: undefined })],
    ['was replaced within the same second', following({ id: 'second' })],
    ['has a new IP', { ...following(), podIP: '10.0.0.3' }],
  ])('clear the True at once when one %s', (_, followed) => {
    const { judge, hear, update } = judging();
    hear(true);
    expect(update({ followed })).toBe(true);
    expect(judge.condition).toMatchObject({ status: 'False', reason: 'ContainerNotRunning' });
  });

  it('that finish for good leave the others their True', () => {
    const both = (job: Partial<ContainerView>) =>
      followedContainers(viewWith(containerWith(), containerWith({ name: 'job', id: 'j', ...job })), ['app', 'job']);
    const { judge, hear, update } = judging({}, undefined, { followed: both({}) });
    hear(true);
    expect(update({ followed: both({ id: undefined, finished: true }) })).toBe(false);
    expect(judge.isCurrentTrue).toBe(true);
  });

  it('that seem to start in the future, after a clock step, can still be current', () => {
    const { judge, hear } = judging({}, undefined, { followed: following({ startedAt: T0 + 3_600_000 }) });
    hear(true);
    expect(judge.isCurrentTrue).toBe(true);
  });
});

it('rewrites a message for a new cause only, and at most every 30 s', () => {
  const { judge, hear, wait } = judging();
  hear(false, 3, 'refused');
  const first = judge.condition!;
  wait(10_000);
  hear(false, 1, 'timed out');
  wait(19_000);
  expect(judge.condition).toBe(first);
  wait(1000);
  expect(judge.condition).toMatchObject({ message: 'timed out', lastTransitionTime: first.lastTransitionTime });
  const second = judge.condition;
  hear(false, 1, 'refused');
  hear(false, 1, 'timed out');
  wait(60_000);
  expect(judge.condition).toBe(second);
});

describe('liveness', () => {
  const liveness = { type: 'liveness', startupSeconds: 60 } as const;

  it('counts no failure within startupSeconds, however the start time was rounded', () => {
    const { judge, hear, wait } = judging(liveness);
    wait(59_999);
    hear(false, 10);
    expect(judge.callsForStop).toBe(false);
    wait(1);
    hear(false, 3);
    expect(judge.callsForStop).toBe(true);
  });

  it('ends that allowance at the first pass', () => {
    const { judge, hear } = judging(liveness);
    hear(true);
    hear(false, 3);
    expect(judge.callsForStop).toBe(true);
  });

  it.each([
    ['ProbeSucceeded', T0, true],
    ['ProbeSucceeded', T0 - 1000, false],
    ['Released', T0, false],
    ['ProbeFailed', T0, false],
  ] as const)(
    "ends that allowance for the last agent's %s only if this container passed (%i)",
    (reason, at, counts) => {
      const { judge, hear } = judging(liveness, conditionWith(reason, at));
      hear(false, 4);
      expect(judge.callsForStop).toBe(counts);
    },
  );

  it('gives that allowance again after an edit, even over an adopted True', () => {
    const { judge, hear, update } = judging(liveness, conditionWith('ProbeSucceeded'));
    update({ probe: probeWith({ ...liveness, port: 9090 }) });
    update({ probe: probeWith({ ...liveness, port: 9090 }) });
    hear(false, 10);
    expect(judge.callsForStop).toBe(false);
  });

  it("does not count the last agent's failures", () => {
    const { judge, hear } = judging({ type: 'liveness' }, conditionWith('ProbeFailed'));
    hear(false, 2);
    expect(judge.callsForStop).toBe(false);
  });
});
