// Every rule of ProbeState, over random histories of a pod, its app, its agent and the node's clock.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { probeWith } from '../../../support/agent/fixtures.js';
import { type Step, STEP_WEIGHTS, type Turn, World } from '../../../support/agent/world.js';

const step = fc.oneof(
  ...Object.entries(STEP_WEIGHTS).map(([name, weight]) => ({ weight, arbitrary: fc.constant(name as Step) })),
);
const histories = fc.array(fc.tuple(step, fc.constantFrom(0, 100, 1000, 6000, 40_000)), {
  maxLength: 120,
  size: 'max',
});
const probes = fc
  .record({
    type: fc.constantFrom('readiness' as const, 'liveness' as const, 'startup' as const),
    dryRun: fc.constantFrom(undefined, undefined, true as const),
    successThreshold: fc.integer({ min: 1, max: 3 }),
    failureThreshold: fc.integer({ min: 1, max: 3 }),
    periodSeconds: fc.constantFrom(0.3, 1, 10, 15),
    initialDelaySeconds: fc.constantFrom(0, 0, 20),
    startupSeconds: fc.constantFrom(undefined, 60),
  })
  .map((fields) =>
    probeWith({
      ...fields,
      ...(fields.type === 'readiness' ? { dryRun: undefined } : { successThreshold: 1 }),
      ...(fields.type !== 'liveness' && { startupSeconds: undefined }),
    }),
  );

/** `rule` sees every input's outcome, and returns true when it had something to check. */
function holds(rule: (turn: Turn, world: World) => boolean): void {
  let checked = 0;
  const property = fc.property(probes, histories, (probe, history) => {
    const world = new World(probe, (turn, self) => (checked += Number(rule(turn, self))));
    for (const [name, afterMs] of history) world.take(name, afterMs);
  });
  fc.assert(property, { seed: 20260101, numRuns: 400 });
  expect(checked, 'the histories reach this rule').toBeGreaterThan(20);
}

it('keeps a current True, unless the probe fails or the container goes', () => {
  holds(({ wasProven }, world) => {
    if (!wasProven || !world.isProven) return false;
    const { status, reason } = world.condition!;
    expect([status, reason]).toEqual(['True', expect.stringMatching(/^(ProbeSucceeded|Unverified)$/)]);
    return true;
  });
});

it('calls a True Unverified only after 30 s with no verdict, and never that of a startup probe', () => {
  holds(({ before, writes }, { now, checkedAt, probe }) => {
    if (writes[0]?.reason !== 'Unverified' || before?.reason === 'Unverified') return false;
    expect([before?.reason, probe.type]).toEqual(['ProbeSucceeded', expect.not.stringMatching('startup')]);
    expect(now - checkedAt).toBeGreaterThanOrEqual(29_999);
    return true;
  });
});

it('leaves no ProbeSucceeded that nothing is checking without a time at which it ends', () => {
  holds((_, { condition, isProven, isProbing, isWaiting, isResting, isTerminating, state, now }) => {
    if (!isProven || condition!.reason !== 'ProbeSucceeded' || isResting || isTerminating) return false;
    if (isProbing && !isWaiting) return false;
    expect(state.wakeAt - now).toBeLessThanOrEqual(30_000);
    return true;
  });
});

it('holds a True only for the container that passed, or until the one attempt that settles it', () => {
  holds((_, world) => {
    if (world.condition?.status !== 'True' || world.isProven) return false;
    expect(world.container.id).toBeDefined();
    expect(world.hasVerdictOnContainer).toBe(false);
    if (world.isProbing && !world.inFlight) expect(world.state.wakeAt).toBeLessThanOrEqual(world.now + 1000);
    return true;
  });
});

it('gives each verdict at its threshold and no sooner, and counts every bad answer whatever else went wrong', () => {
  holds(({ before, cause }, { condition, passes, failures, probe }) => {
    const reason = condition?.reason;
    if (passes >= probe.successThreshold)
      expect(reason).toMatch(cause === 'pass' ? 'ProbeSucceeded' : /ProbeSucceeded|Unverified/);
    else if (before?.status !== 'True') expect(reason).not.toBe('ProbeSucceeded');
    if (failures >= probe.failureThreshold) expect(reason).toBe('ProbeFailed');
    else if (before?.reason !== 'ProbeFailed') expect(reason).not.toBe('ProbeFailed');
    return failures >= probe.failureThreshold;
  });
});

it('writes nothing for a restart of the agent or a pass over a current True', () => {
  holds(({ wasProven, before, writes, cause }, world) => {
    const agrees =
      cause === 'agentRestart' || (cause === 'pass' && !world.wasEdited && before?.reason !== 'Unverified');
    if (!wasProven || !agrees) return false;
    expect(writes).toEqual([]);
    return true;
  });
});

it('rewrites the message of a False at most every 30 s', () => {
  holds(({ before, writes, msSinceWrite }) => {
    if (before?.status !== 'False' || writes[0]?.reason !== before.reason) return false;
    expect(msSinceWrite).toBeGreaterThanOrEqual(30_000);
    return true;
  });
});

it('stops a container only for a threshold of failures by one agent, under a valid annotation, in a live pod', () => {
  holds(({ stops, cause }, world) => {
    const { probe, sureFailures, hasTypo, isTerminating, container } = world;
    const mayStop = probe.type !== 'readiness' && !probe.dryRun;
    const isCalledFor = mayStop && !hasTypo && !isTerminating && sureFailures >= probe.failureThreshold;
    expect(world.state.containerToStop?.id).toBe(isCalledFor ? container.id : undefined);
    expect(stops).toEqual(isCalledFor && (cause === 'refuse' || cause === 'fail') ? [container.id] : []);
    return stops.length > 0;
  });
});

it('stops no container while kubelet is ending it, or while a startup probe that was meant has not had its time', () => {
  holds(({ stops }, { container, isTerminating, isWaiting, failures, probe, state }) => {
    if (!container.interrupted && !isTerminating && !isWaiting) return false;
    expect([stops, state.containerToStop]).toEqual([[], undefined]);
    return probe.type !== 'readiness' && failures >= probe.failureThreshold;
  });
});

it('warns in place of a stop under dryRun', () => {
  holds(({ events }, { probe, sureFailures, hasTypo }) => {
    if (!events.some(({ reason }) => reason === 'WouldStop')) return false;
    expect([probe.dryRun, hasTypo, sureFailures]).toEqual([true, false, probe.failureThreshold]);
    return true;
  });
});

it('gives a starting container all of failureThreshold times periodSeconds', () => {
  holds(({ stops }, { probe, now, startedAt }) => {
    if (probe.type !== 'startup' || stops.length === 0) return false;
    const allowedSeconds = probe.initialDelaySeconds + probe.failureThreshold * probe.periodSeconds;
    expect(now - startedAt).toBeGreaterThanOrEqual(Math.floor(allowedSeconds * 1000));
    return true;
  });
});

it('rests a startup probe from its pass until the container is replaced, whatever else happens', () => {
  holds(({ attempt, stops }, { isResting, state }) => {
    if (!isResting) return false;
    expect([attempt, stops, state.pendingStartup]).toEqual([undefined, [], undefined]);
    return true;
  });
});

it('probes only a running container, after its delay and its startup probe, but to settle a stale True', () => {
  holds(({ attempt }, world) => {
    if (!attempt) return false;
    expect(world.isProbing).toBe(true);
    if (world.condition?.status === 'True' && !world.isProven) return true;
    expect(world.isWaiting).toBe(false);
    expect(world.now - world.startedAt).toBeGreaterThanOrEqual(world.probe.initialDelaySeconds * 1000);
    return true;
  });
});

it('never falls silent: a probe that should run has an attempt in flight, or one due within its delay and period', () => {
  holds((_, { isProbing, isResting, inFlight, isWaiting, state, probe, now }) => {
    if (!isProbing || isResting || inFlight || isWaiting) return false;
    expect(state.wakeAt - now).toBeLessThanOrEqual((probe.initialDelaySeconds + probe.periodSeconds + 2) * 1000);
    return true;
  });
});

it('never asks to be woken again at once, having done nothing', () => {
  holds(({ cause }, { state, now }) => {
    if (cause !== 'wake') return false;
    expect(state.wakeAt).toBeGreaterThan(now);
    return true;
  });
});

it('makes extra attempts only while there is no verdict, readiness or startup has yet to pass, or errors last', () => {
  holds(({ attempt }, { condition, probe, hasPassed, isProven, inFlight, now, checkedAt }) => {
    if (!attempt?.isExtra) return false;
    expect(inFlight!.isOnSchedule).toBe(false);
    if (isProven) expect([probe.periodSeconds, now - checkedAt >= 9900]).toEqual([15, true]);
    if (condition?.reason === 'ProbeFailed') expect([probe.type === 'liveness', hasPassed]).toEqual([false, false]);
    return true;
  });
});

it('has a False to show 5 s after the first attempt, if it has no verdict', () => {
  holds(({ cause }, { firstAttemptAt, now, condition, isWaiting }) => {
    if (cause !== 'wake' || isWaiting || now < firstAttemptAt + 5000) return false;
    expect(condition).toBeDefined();
    return true;
  });
});

it('announces each new False, and each new cause of one, in a pod that is not ending', () => {
  holds(({ before, writes, events }, world) => {
    const [written] = writes;
    if (written?.status !== 'False' || world.isTerminating) return false;
    if (written.reason === before?.reason && written.message === before.message) return false;
    const warning = { type: 'Warning', reason: written.reason, message: written.message };
    // These two may have been announced while a True still hid them.
    const isProblem = written.reason === 'InvalidProbe' || written.reason === 'NamespaceUnavailable';
    expect(isProblem ? world.announced : events).toContainEqual(warning);
    return true;
  });
});

it('warns of nothing, and counts no missing namespace as an error, in a pod that is ending', () => {
  holds(({ events, errors }, { isTerminating }) => {
    if (!isTerminating) return false;
    expect(events.filter(({ type }) => type === 'Warning')).toEqual([]);
    expect(errors).not.toContain('namespace');
    return true;
  });
});
