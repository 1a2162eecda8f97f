import { expect, it } from 'vitest';
import { findCause, type Finding } from '../../../../src/agent/why/causes.js';
import { activityBetween } from '../../../../src/agent/why/evidence.js';
import { haveSameCause } from '../../../../src/conditions/figures.js';
import type { AcceptQueue } from '../../../../src/net/pod-transport.js';
import { type Doing, throttledIn, usageOf } from '../../../support/agent/usage.js';

const queueOf = (waiting: number, wasConnected = true): AcceptQueue => ({ waiting, backlog: 5, wasConnected });
const starved = { state: 'R', runs: 0.1, waits: 0.9 };
const paging = { memory: { faults: 900 }, threads: [{ state: 'D' }] };

function find(doing: Doing, queue = queueOf(0), held?: Finding) {
  const container = activityBetween(usageOf(doing)(0), usageOf(doing)(1000));
  return findCause({ container, queue, queueBefore: undefined }, held);
}

it.each<[string, Doing, AcceptQueue?]>([
  ['its CPU limit of 20m throttled it in 9 of 10 periods: raise the limit or the timeout', throttledIn(0.9)],
  ['its CPU limit of 2 throttled it in 10 of 10', { cpu: { limitCores: 2, throttledPeriods: 1, throttled: 3 } }],
  ['its CPU limit of 20m throttled it in 10 of 10', { cpu: { throttledPeriods: 0.4 }, podThrottled: 0.8 }],
  ['it waited for a CPU 90% of the time', { threads: [starved] }],
  ['it waited for a CPU 100% of the time', { threads: [{ state: 'R' }] }],
  ['it is at its memory limit of 32Mi, and had to read pages back in 900 times a second', paging],
  ['it is at its memory limit of 32Mi, and waited for memory 60%', { ...throttledIn(1), memory: { stalled: 0.6 } }],
  ['it waits on I/O (1 of 2 threads', { threads: [{}, { state: 'D' }] }],
  ['its process is stopped (1 of 1 threads)', { threads: [{ state: 'T' }] }, queueOf(6, false)],
  ['its process is stopped (1 of 2 threads)', { threads: [{}, { state: 't' }] }, queueOf(1)],
  ['its cgroup is frozen', { isFrozen: true, threads: [{ state: 'D' }] }],
  ['its accept queue is full, with 6 connections against a backlog of 5', {}, queueOf(6, false)],
])('says "%s"', (start, doing, queue?) => {
  expect(find(doing, queue)?.sentence.slice(0, start.length)).toBe(start);
});

it.each<[string, Doing, AcceptQueue?]>([
  ['an app that sleeps, whatever its totals', { cpu: { active: 0 }, memory: {} }],
  ['one brief wake-up that was throttled', { cpu: { active: 0.1, throttledPeriods: 0.1, throttled: 0.09 } }],
  ['a busy loop that loses little to its limit', { cpu: { throttledPeriods: 1, throttled: 0.1 } }],
  ['a long wait for a CPU, and then sleep', { threads: [{ runs: 0.01, waits: 0.8 }] }],
  ['a wake-up at the end, after sleep', { threads: [{ state: 'R', runs: 0.01, waits: 0.55 }] }],
  ['a starved thread that asked to give way', { threads: [{}, { ...starved, nice: 19 }] }],
  ["a wait that was the pod's limit, and no busy node", { threads: [starved], podThrottled: 0.8 }],
  ["a sibling that uses up the pod's limit", { cpu: { active: 0.2 }, podThrottled: 0.8 }],
  ["a limit of the pod's that is not the container's", { cpu: { limitCores: 0.01 }, podThrottled: 0.8 }],
  ['a page cache that fills the limit', { memory: {}, threads: [{ state: 'R', runs: 1 }] }],
  [
    'pages that are read for the first time',
    { memory: { faults: 900, refaults: 0 }, threads: [{ state: 'R', runs: 1 }] },
  ],
  ['paging far below the limit', { memory: { faults: 900, full: 0.3 }, threads: [{ state: 'R', runs: 1 }] }],
  ['a stopped child, where the connection was accepted', { threads: [{}, { state: 'T' }] }],
  ['a stopped process of kubectl exec', { threads: [{}, { state: 'T', parentPid: 1 }] }, queueOf(1)],
  ['a process that is traced, and runs', { threads: [{ state: 't', runs: 0.1 }] }],
  ['a queue with room', {}, queueOf(5, false)],
  ['a queue that this very connection filled', {}, queueOf(6)],
])('blames nothing for %s', (_, doing, queue?) => {
  expect(find(doing, queue)).toBeUndefined();
});

it('counts the totals of a thread that is new, and not of one that was only left out before', () => {
  const before = usageOf({})(0);
  const causeWith = (startedAtMs: number) => {
    const after = usageOf({ threads: [{}, { state: 'R', ranMs: 50, waitedMs: 900, startedAtMs }] })(1000);
    const evidence = { container: activityBetween(before, after), queue: undefined, queueBefore: undefined };
    return findCause(evidence, undefined)?.cause;
  };
  expect([causeWith(before.beganAtMs + 10), causeWith(0)]).toEqual(['cpu_wait', undefined]);
});

it('keeps a finding word for word while its cause holds, and no longer', () => {
  const held = find(throttledIn(0.9));
  expect(find(throttledIn(0.3), undefined, held)).toBe(held);
  expect(find(throttledIn(0.3))?.cause).not.toBe('cpu_throttled');
  expect(find({}, undefined, held)).toBeUndefined();
});

it.each<[Doing, Doing]>([
  [throttledIn(0.9), throttledIn(0.6)],
  [{ threads: [starved] }, { threads: [{ ...starved, waits: 0.7 }] }],
  [paging, { ...paging, memory: { faults: 70 } }],
  [{ threads: [{ state: 'D' }] }, { threads: [{ state: 'D' }, { state: 'D' }, {}] }],
])('knows each figure that drifts: %#', (one, other) => {
  const [a, b] = [find(one)!.sentence, find(other)!.sentence];
  expect([a === b, haveSameCause(a, b), haveSameCause(a, a.replace(/its|it/, 'x'))]).toEqual([false, true, false]);
  expect(haveSameCause('HTTP status 500', 'HTTP status 503')).toBe(false);
});
