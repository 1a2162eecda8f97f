// The controller's rules, over random clusters. Each expectation is worked out from the API's objects, not its records.
import type { V1Pod, V1PodCondition } from '@kubernetes/client-node';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Policy } from '../../../src/controller/rules.js';
import { isReady } from '../../support/cluster/pods.js';
import { clusters, gatesOf, Model, Observer, ours } from '../../support/controller/model.js';

const GRACE_MS = 120_000;
const UNREADY: Policy = { graceMs: GRACE_MS, whenUnverified: 'unready' };
const TIMES = [0, 1000, GRACE_MS - 1, GRACE_MS, GRACE_MS + 5000, 2 * GRACE_MS, 10 * GRACE_MS, 20 * GRACE_MS];

interface Change {
  model: Model;
  at: number;
  pod: V1Pod;
  before: V1PodCondition | undefined;
  after: V1PodCondition;
}

function changesBetween(old: V1Pod, pod: V1Pod) {
  const pairs = ours(pod).map((after) => ({ after, before: ours(old).find(({ type }) => type === after.type) }));
  return pairs.filter(({ before, after }) => JSON.stringify(before) !== JSON.stringify(after));
}

/** `rule` sees each change to a condition just after it is made, and returns true when it had something to check. */
function holds(rule: (change: Change) => boolean, policy = UNREADY): void {
  let checked = 0;
  const property = fc.property(clusters, (description) => {
    const model = new Model(description);
    const observer = new Observer(model, policy);
    for (const at of TIMES) {
      for (const write of observer.look(at).decide(at)) {
        const pod = model.podOf(write.pod.uid);
        for (const pair of changesBetween(model.apply(write)!, pod))
          checked += Number(rule({ model, at, pod, ...pair }));
      }
      observer.look(at);
    }
  });
  fc.assert(property, { seed: 20261231, numRuns: 150 });
  expect(checked, 'the clusters reach this rule').toBeGreaterThan(20);
}

const hasRestarted = (pod: V1Pod) => String(pod.status!.containerStatuses![0]!.state!.running!.startedAt) > '2026';
const isStartup = (pod: V1Pod, { type }: V1PodCondition) => pod.metadata!.annotations![type]!.includes('startup');
const isDown = ({ model, pod }: Change) =>
  model.nodes.find(({ metadata }) => metadata!.name === pod.spec!.nodeName)!.status!.conditions![0]!.status !== 'True';
const isKnownStale = (change: Change) =>
  change.model.lacksAgent(change.pod) && (hasRestarted(change.pod) || isDown(change));
const isTakenOut = (change: Change) =>
  change.before?.status === 'True' && change.after.status === 'False' && !isKnownStale(change);

it('sets no condition True that was not, and leaves none claiming a check', () => {
  holds(({ before, after }) => {
    if (after.status !== 'True') return false;
    expect([before?.status, after.reason, after.lastProbeTime]).toEqual(['True', 'Unverified', before?.lastProbeTime]);
    return true;
  });
});

it('leaves Released alone, and a startup probe that the running container has passed', () => {
  holds(({ pod, before }) => {
    expect(before?.reason).not.toBe('Released');
    if (before?.status === 'True' && isStartup(pod, before)) expect(hasRestarted(pod)).toBe(true);
    return true;
  });
});

it('within the grace, only clears a True that is known to be stale', () => {
  holds((change) => {
    if (change.at >= GRACE_MS) return false;
    expect([change.before?.status, change.after.status, isKnownStale(change)]).toEqual(['True', 'False', true]);
    return true;
  });
});

it('on a node that has an agent, only takes out what that agent has called Unverified', () => {
  holds((change) => {
    if (change.model.lacksAgent(change.pod)) return false;
    expect([change.before?.reason, isTakenOut(change)]).toEqual(['Unverified', true]);
    return true;
  });
});

it('takes a pod out only within both brakes', () => {
  holds((change) => {
    if (!isTakenOut(change)) return false;
    const { model, pod, before } = change;
    expect(before?.reason).toBe('Unverified');
    expect(gatesOf(pod).map((gate) => gate?.type)).toContain(before?.type);

    const gated = model.pods.filter((each) => gatesOf(each).length > 0);
    const nodesOf = (pods: V1Pod[]) => new Set(pods.map(({ spec }) => spec!.nodeName)).size;
    const lacking = nodesOf(gated.filter((each) => model.lacksAgent(each)));
    expect(lacking <= 1 || lacking * 10 <= nodesOf(gated)).toBe(true);

    const ownerOf = ({ metadata }: V1Pod) => metadata!.ownerReferences![0]?.kind;
    const isChecked = (each: V1Pod, gate: V1PodCondition) =>
      isStartup(each, gate) || (gate.reason === 'ProbeSucceeded' && !model.lacksAgent(each));
    const siblings = model.pods.filter((each) => ownerOf(each) === ownerOf(pod));
    const verified = siblings.filter((each) => isReady(each) && gatesOf(each).every((gate) => isChecked(each, gate!)));
    expect(['ReplicaSet', 'StatefulSet']).toContain(ownerOf(pod));
    expect(verified.length * 2).toBeGreaterThanOrEqual(siblings.length);
    return true;
  });
});

it('takes none out with hold', () => {
  holds(
    (change) => {
      expect(isTakenOut(change)).toBe(false);
      return change.after.reason === 'Unverified';
    },
    { ...UNREADY, whenUnverified: 'hold' },
  );
});

function settle(observer: Observer): void {
  for (const at of TIMES) {
    for (const write of observer.look(at).decide(at)) observer.model.apply(write);
    observer.look(at);
  }
}

it('comes to rest, with every gate of a node that has no agent saying how much is known', () => {
  const property = fc.property(clusters, (description) => {
    const observer = new Observer(new Model(description), UNREADY);
    settle(observer);
    expect(observer.decide(1000 * GRACE_MS)).toEqual([]);
    for (const pod of observer.model.pods.filter((each) => observer.model.lacksAgent(each))) {
      for (const gate of gatesOf(pod)) {
        const needsNoCheck = gate?.reason === 'Released' || (gate?.status === 'True' && isStartup(pod, gate));
        if (!needsNoCheck) expect(`${gate?.reason} ${gate?.message}`).toMatch(/^Unverified|nothing is checking it/);
      }
    }
  });
  fc.assert(property, { seed: 20261231, numRuns: 150 });
});

it('two at once, each with a view that lags, end where one alone does, and write no condition thrice', () => {
  const turns = fc.array(fc.record({ who: fc.nat(1), looks: fc.boolean(), share: fc.nat(4) }), {
    minLength: 30,
    maxLength: 30,
  });
  let conflicts = 0;
  const property = fc.property(clusters, turns, (description, schedule) => {
    const [alone, shared] = [new Model(description), new Model(description)];
    settle(new Observer(alone, UNREADY));

    const pair = [new Observer(shared, UNREADY).look(0), new Observer(shared, UNREADY).look(0)];
    const writes = new Map<string, number>();
    const ending = TIMES.map(() => ({ who: 0, looks: true, share: 4 }));
    for (const [index, { who, looks, share }] of [...schedule, ...ending].entries()) {
      const at = (index * GRACE_MS) / 4;
      const wanted = (looks ? pair[who]!.look(at) : pair[who]!).decide(at);
      for (const write of wanted.slice(0, (wanted.length * share) / 4)) {
        const old = shared.apply(write);
        conflicts += Number(!old);
        for (const { after } of old ? changesBetween(old, shared.podOf(write.pod.uid)) : []) {
          const key = `${write.pod.uid} ${after.type}`;
          writes.set(key, (writes.get(key) ?? 0) + 1);
        }
      }
    }
    expect(shared.pods.map(ours)).toEqual(alone.pods.map(ours));
    expect(Math.max(0, ...writes.values())).toBeLessThanOrEqual(2);
  });
  fc.assert(property, { seed: 20261231, numRuns: 100 });
  expect(conflicts, 'the two get in each other’s way').toBeGreaterThan(20);
});
