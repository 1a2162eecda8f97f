// What one pod can cost another.
import { describe, expect, it } from 'vitest';
import { SHARES } from '../../../src/agent/shares/limits.js';
import { LIMITS } from '../../../src/spec/limits.js';
import { FakeNode, type FakePod, OK } from '../../support/agent/fake-node.js';
import { conditionWith } from '../../support/agent/fixtures.js';

const READY = { httpGet: { port: 80 }, periodSeconds: 0.2 };
const many = (count: number, fields: object) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, { ...READY, ...fields }]));
const reasonsOf = ({ writes }: FakePod) => new Set(writes.map(({ condition }) => condition?.reason));
const delayWarnings = ({ events }: FakePod) => events.filter(({ reason }) => reason === 'ProbeDelayed');

/** Starts a pod that uses all of its share of connections, and checks after `ms` that each attempt was on time. */
async function expectNeighbourUnharmed(node: FakeNode, ms: number) {
  const began = node.clock.now();
  const neighbour = node.start('neighbour', many(SHARES.connectionsPerPod, { periodSeconds: 0.5 }));
  neighbour.answer = (socket) => node.clock.after(50, () => socket.push(OK));
  await node.clock.advance(ms);
  const ticks = Array.from({ length: ms / 500 }, (_, index) => began + 1 + index * 500);
  expect(neighbour.arrivals).toEqual(ticks.flatMap((at) => Array<number>(SHARES.connectionsPerPod).fill(at)));
  expect([reasonsOf(neighbour), neighbour.events]).toEqual([new Set(['ProbeSucceeded']), []]);
}

it("a pod at every limit, whose servers hang, drip and stream, costs its neighbour's probes nothing", async () => {
  const node = new FakeNode();
  const periodSeconds = LIMITS.probesPerPod / LIMITS.attemptsPerSecond;
  const pod = node.start('costly', many(LIMITS.probesPerPod, { periodSeconds, expect: { contains: 'never sent' } }));
  pod.answer = (socket) => {
    const [bytes, everyMs] = [
      ['', 1000],
      ['a', 100],
      ['a'.repeat(4096), 1],
    ][pod.arrivals.length % 3] as [string, number];
    const send = () => {
      if (socket.destroyed) return;
      socket.push(bytes);
      node.clock.after(everyMs, send);
    };
    if (bytes) socket.push('HTTP/1.1 200 OK\r\n\r\n');
    send();
  };
  await expectNeighbourUnharmed(node, 10_000);
  expect(reasonsOf(pod)).toEqual(new Set(['ProbeFailed']));
});

it('pods that hang for ever hold no more connections than their shares and the spare', async () => {
  const node = new FakeNode();
  const probes = many(LIMITS.probesPerPod, { periodSeconds: 1, timeoutSeconds: 86_400, ipFamily: 'Both' });
  const hogs = Array.from({ length: 20 }, (_, index) => node.start(`hog-${index}`, probes));
  for (const hog of hogs) hog.replyWith('');
  await node.clock.advance(1000);
  await expectNeighbourUnharmed(node, 10_000);

  const open = () => hogs.map(({ sockets }) => sockets.size);
  expect(open().reduce((sum, count) => sum + count)).toBe(20 * SHARES.connectionsPerPod + SHARES.spareConnections);
  expect(Math.min(...open())).toBe(SHARES.connectionsPerPod);
  for (const hog of hogs) {
    expect(reasonsOf(hog)).toEqual(new Set(['Starting']));
    expect(delayWarnings(hog)).toHaveLength(hog.sockets.size < 2 * LIMITS.probesPerPod ? 1 : 0);
  }
});

describe('replies over 64 KiB', () => {
  /** A head of 100 kB that takes 600 ms to come. */
  function slowAndLarge(node: FakeNode, pod: FakePod, onLarge: (change: number) => void) {
    pod.answer = (socket) => {
      socket.push(`HTTP/1.1 200 OK\r\nA: ${'a'.repeat(100_000)}`);
      node.clock.after(1, () => socket.destroyed || onLarge(1));
      node.clock.after(600, () => socket.destroyed || (onLarge(-1), socket.push('\r\nContent-Length: 0\r\n\r\n')));
    };
  }

  it('take turns within a pod, which is told so and fails no probe for it', async () => {
    const node = new FakeNode();
    const pod = node.start('large', many(8, { periodSeconds: 1, timeoutSeconds: 1, failureThreshold: 1 }));
    const large = { now: 0, most: 0 };
    slowAndLarge(node, pod, (change) => (large.most = Math.max(large.most, (large.now += change))));
    await expectNeighbourUnharmed(node, 20_000);
    expect(large.most).toBe(1);
    expect(pod.history).toEqual([1, 2, 3, 4, 5, 6, 7, 8].map((turn) => `${turn * 600 + 1} ProbeSucceeded`));
    expect(delayWarnings(pod)).toMatchObject([{ at: 1001, message: expect.stringContaining('64 KiB') as string }]);
  });

  it('do not wait for those of other pods', async () => {
    const node = new FakeNode();
    const pods = ['a', 'b', 'c'].map((name) => node.start(name, many(1, { periodSeconds: 1 })));
    for (const pod of pods) slowAndLarge(node, pod, () => undefined);
    await node.clock.advance(5000);
    for (const pod of pods) expect([pod.history, pod.events]).toEqual([['601 ProbeSucceeded'], []]);
  });
});

describe('a pod with 20,000 gates', () => {
  const types = Array.from({ length: 20_000 }, (_, index) => `nsprobe.io/gate-${index}`);
  const gated = (node: FakeNode, conditions: object[] = []) =>
    node.start('gates', { ready: READY }, ({ spec, status }) => {
      spec!.readinessGates!.push(...types.map((conditionType) => ({ conditionType })));
      status!.conditions = conditions as never;
    });

  it('gets one Warning, and its own probe still runs', async () => {
    const node = new FakeNode();
    const pod = gated(node);
    pod.replyWith(OK);
    await expectNeighbourUnharmed(node, 5000);
    expect(pod.history).toEqual(['0 InvalidProbe', '1 ProbeSucceeded']);
    expect(pod.events).toMatchObject([
      { message: expect.stringContaining('20001 nsprobe.io/ readiness gates') as string },
    ]);
  });

  it('loses the conditions that an earlier agent gave them, a few at a time', async () => {
    const node = new FakeNode();
    const pod = gated(
      node,
      types.map((type) => ({ ...conditionWith('ProbeNotDefined'), type })),
    );
    await node.clock.advance(0);
    const removals = pod.writes.filter(({ condition }) => !condition);
    // A pod gets ten writes at once.
    expect(removals).toHaveLength(10 * 64);
  });
});
