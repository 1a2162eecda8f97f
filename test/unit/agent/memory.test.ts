// What pods keep in the agent between attempts, against the node's totals.
import { describe, expect, it } from 'vitest';
import { MemoryLedger } from '../../../src/agent/shares/memory-ledger.js';
import { FakeNode, type FakePod, OK } from '../../support/agent/fake-node.js';

const MIB = 2 ** 20;
const READY = { httpGet: { port: 80 }, periodSeconds: 1 };
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const sixteen = (probe: object) => Object.fromEntries(times(16, (index) => [`p${index}`, probe]));
const reasonsOf = ({ events }: FakePod) => [...new Set(events.map(({ reason }) => reason))];
const withHeaders = (count: number) => ({
  httpGet: { port: 80, httpHeaders: times(count, (index) => ({ name: `x-${index}`, valueFile: 'value' })) },
  ipFamily: 'Both',
  periodSeconds: 1,
});

function start(node: FakeNode, ...args: Parameters<FakeNode['start']>): FakePod {
  const pod = node.start(...args);
  pod.replyWith(OK);
  pod.files = { value: 'v'.repeat(65_000) };
  return pod;
}

function startWithContainers(node: FakeNode, name: string, count: number): FakePod {
  return start(node, name, { ready: { ...READY, container: 'app' } }, ({ spec }) =>
    spec!.containers.push(...times(count, (index) => ({ name: `c${index}` }))),
  );
}

it('a ledger evicts only those who hold more than the newcomer, the costliest first, and none in vain', () => {
  const ledger = new MemoryLedger(100);
  const evicted: string[] = [];
  const add = (name: string, bytes: number) => ledger.resize({ evict: () => evicted.push(name) }, bytes);
  expect([add('a', 30), add('b', 45), add('c', 20), add('d', 45)]).toEqual([true, true, true, false]);
  expect([add('e', 10), evicted]).toEqual([true, ['b']]);
  expect([add('f', 41), add('g', 40), evicted]).toEqual([false, true, ['b']]);
});

describe('pods that take more than the node has', () => {
  // A sixth of this holds two pods of 2,000 containers, and little else.
  const memoryLimit = 10.2 * MIB;

  it('are refused with an Event and False, until there is room', async () => {
    const node = new FakeNode({ memoryLimit });
    const [first, second, third] = ['a', 'b', 'c'].map((name) => startWithContainers(node, name, 2000));
    await node.clock.advance(5000);
    expect([first, second].map((pod) => pod!.condition()!.reason)).toEqual(['ProbeSucceeded', 'ProbeSucceeded']);
    expect([third!.arrivals, reasonsOf(third!)]).toEqual([[], ['ProbeRefused']]);
    expect(third!.condition()).toMatchObject({ status: 'False', reason: 'Unverified' });
    expect((await node.metrics()).sum('nsprobe_refused_pods', { namespace: 'shop' })).toBe(1);
    node.delete(first!);
    await node.clock.advance(3000);
    expect([third!.condition()!.reason, node.api.lists.length]).toEqual(['ProbeSucceeded', 2]);
  });

  it('give way to ordinary pods, the costliest first, and keep their True as Unverified', async () => {
    const node = new FakeNode({ memoryLimit });
    const [costly, costliest] = [startWithContainers(node, 'a', 1900), startWithContainers(node, 'b', 2100)];
    await node.clock.advance(2000);
    const ordinary = times(5, (index) => start(node, `ordinary-${index}`, { ready: READY }));
    await node.clock.advance(31_000);
    for (const pod of [costly, ...ordinary])
      expect([pod.condition()!.reason, pod.events]).toEqual(['ProbeSucceeded', []]);
    expect(costliest.condition()).toMatchObject({ status: 'True', reason: 'Unverified' });
    expect([reasonsOf(costliest), costliest.hasHelper]).toEqual([['ProbeRefused'], false]);
  });
});

it("250 pods of 16 plain probes fit the chart's limit", async () => {
  const node = new FakeNode();
  const pods = times(250, (index) => start(node, `pod-${index}`, sixteen({ ...READY, initialDelaySeconds: 3600 })));
  await node.clock.advance(1000);
  expect(pods.filter(({ hasHelper }) => !hasHelper).length).toBe(0);
});

it('a file that is named in 60 headers is refused before it is copied', async () => {
  const node = new FakeNode();
  const pod = start(node, 'web', { ready: withHeaders(60) });
  await node.clock.advance(1000);
  const message = expect.stringContaining('over 256 KiB') as string;
  expect([pod.condition(), pod.arrivals]).toMatchObject([{ reason: 'InvalidProbe', message }, []]);
});

it('requests that there is no room to keep take turns, fail no probe, and delay no ordinary pod', async () => {
  const node = new FakeNode({ memoryLimit: 64 * MIB });
  const costly = times(4, (index) => start(node, `costly-${index}`, { ready: withHeaders(4), other: withHeaders(4) }));
  await node.clock.advance(1000);
  const ordinary = start(node, 'ordinary', { ready: withHeaders(1) });
  ordinary.files = { value: 'token' };
  await node.clock.advance(20_000);
  expect([ordinary.arrivals.length, ordinary.events]).toEqual([2 * 20, []]);
  for (const pod of costly) expect(pod.writes.at(-1)!.condition!.reason).toBe('ProbeSucceeded');
  const delayed = costly.filter((pod) => reasonsOf(pod).includes('ProbeDelayed'));
  expect(delayed.length).toBeGreaterThanOrEqual(3);
  expect(costly.flatMap(reasonsOf)).not.toContain('ProbeFailed');
  expect(costly.flatMap(({ arrivals }) => arrivals).length).toBeLessThan(2 * 8 * 20 * 0.6);
});
