import { expect, it } from 'vitest';
import { type FakePod, OK, onePod, UNAVAILABLE } from '../../../support/agent/fake-node.js';
import { throttledIn, usageOf } from '../../../support/agent/usage.js';

const HTTP = { httpGet: { port: 80 }, periodSeconds: 1 };
const hang = (pod: FakePod) => (pod.answer = () => undefined);
const reasonsOf = (pod: FakePod) => pod.writes.map(({ condition }) => condition?.reason);

async function passingPod(probe: object = HTTP, change?: Parameters<typeof onePod>[2]) {
  const started = onePod({ ready: probe }, OK, change);
  started.pod.usageAt = usageOf(throttledIn(0.9));
  await started.clock.advance(5000);
  return started;
}

it('reads nothing for a pass, a bad answer or a refusal', async () => {
  const { pod, clock } = await passingPod();
  pod.replyWith(UNAVAILABLE);
  await clock.advance(10_000);
  pod.answer = undefined;
  await clock.advance(10_000);
  expect(pod.readings).toBe(0);
});

it.each([1, 2, 3])(
  'has the cause in its one write with a threshold of %i, through drift and a new agent',
  async (failureThreshold) => {
    const { node, pod, clock } = await passingPod({ ...HTTP, failureThreshold });
    hang(pod);
    await clock.advance(120_000);
    pod.usageAt = usageOf(throttledIn(0.6));
    await clock.advance(120_000);
    await node.restartAgent();
    await clock.advance(120_000);
    expect(reasonsOf(pod)).toEqual(['ProbeSucceeded', 'ProbeFailed']);
    expect(pod.condition()!.message).toMatch(
      /waiting for a reply; its CPU limit of 20m throttled it in \d+ of \d+ periods/,
    );
    expect(pod.events.map(({ reason }) => reason)).toEqual(['ProbeFailed']);
    expect(pod.readings).toBeLessThan(60);
  },
);

it('takes back a cause that no longer holds', async () => {
  const { pod, clock } = await passingPod();
  hang(pod);
  await clock.advance(60_000);
  pod.usageAt = usageOf({});
  await clock.advance(62_000);
  expect(pod.condition()!.message).toMatch(/waiting for a reply$/);
});

it('delays no verdict on an app that sleeps, and others by the time of one look', async () => {
  const failsAt = async (doing: Parameters<typeof usageOf>[0] | undefined) => {
    const { pod, clock } = await passingPod({ ...HTTP, failureThreshold: 1 });
    pod.usageAt = doing && usageOf(doing);
    hang(pod);
    await clock.advance(5000);
    return pod.writes[1]!.at;
  };
  const unread = await failsAt(undefined);
  expect([(await failsAt({})) - unread, (await failsAt(throttledIn(1))) - unread]).toEqual([0, 400]);
});

it('waits a second at most for a reading that hangs, and begins no other', async () => {
  const { pod, clock } = await passingPod({ ...HTTP, failureThreshold: 1 });
  pod.usageAt = () => new Promise(() => undefined) as never;
  hang(pod);
  await clock.advance(3100);
  expect(pod.condition()!.reason).toBe('ProbeFailed');
  await clock.advance(120_000);
  expect(pod.readings).toBe(1);
});

it("blames no container's limit if it is not known which one listens", async () => {
  const { node, pod, clock } = await passingPod(HTTP, ({ spec }) => spec!.containers.push({ name: 'sidecar' }));
  node.update(pod, ({ status }) => status!.containerStatuses!.push(node.runningStatus('sidecar', 'web.sidecar')));
  hang(pod);
  await clock.advance(10_000);
  expect([pod.condition()!.message, pod.readings]).toEqual([expect.stringMatching(/waiting for a reply$/), 0]);
});

it.each([
  [[], /; in container app, its CPU limit/],
  [[{ containerPort: 80 }], /waiting for a reply$/],
])('names the container that it follows, unless another has the port: %j', async (ports, message) => {
  const { node, pod, clock } = await passingPod({ ...HTTP, container: 'app' }, ({ spec }) =>
    spec!.containers.push({ name: 'proxy', ports }),
  );
  node.update(pod, ({ status }) => status!.containerStatuses!.push(node.runningStatus('proxy', 'web.proxy')));
  hang(pod);
  await clock.advance(10_000);
  expect(pod.condition()!.message).toMatch(message);
});

it("keeps its readings within the pod's own share, however its probes flap", async () => {
  const probes = Object.fromEntries(
    Array.from({ length: 16 }, (_, index) => [`p${index}`, { ...HTTP, failureThreshold: 1 }]),
  );
  const { pod, clock } = onePod(probes);
  pod.usageAt = usageOf({ threads: Array.from({ length: 64 }, () => ({ state: 'R', runs: 1 })) });
  pod.answer = (socket) => Math.floor(clock.now() / 2000) % 2 === 0 && socket.push(OK);
  await clock.advance(120_000);
  // 10 ms a second, at 21 ms a reading.
  expect(pod.readings).toBeGreaterThan(0);
  expect(pod.readings).toBeLessThan(120);
  expect(pod.events.filter(({ reason }) => reason === 'ProbeDelayed')).toEqual([]);
});

it('counts failures by cause', async () => {
  const { node, pod, clock } = await passingPod();
  for (const act of [() => pod.replyWith(UNAVAILABLE), () => (pod.answer = undefined), () => hang(pod)]) {
    act();
    await clock.advance(6000);
  }
  const counts = (await node.metrics()).select('nsprobe_probe_failures_total').filter(({ value }) => value > 0);
  expect(counts.map(({ labels }) => labels.cause)).toEqual(['refused', 'bad_answer', 'timeout', 'cpu_throttled']);
});

it('warns once in 30 minutes of passes near the timeout, with no write, and not for one slow answer', async () => {
  const { node, pod, clock } = await passingPod();
  const ratio = async () => (await node.metrics()).sum('nsprobe_probe_timeout_ratio');
  const answerAfter = (ms: number) => (pod.answer = (socket) => clock.after(ms, () => socket.push(OK)));
  answerAfter(900);
  await clock.advance(1500);
  answerAfter(100);
  await clock.advance(20_000);
  expect([pod.events, await ratio()]).toEqual([[], 0.9]);
  await clock.advance(300_000);
  expect(await ratio()).toBeCloseTo(0.1);
  answerAfter(800);
  await clock.advance(1_000_000);
  expect(pod.events).toMatchObject([
    {
      reason: 'ProbeNearTimeout',
      message: expect.stringContaining('1 s, with answers that take up to 0.8 s') as string,
    },
  ]);
  expect(pod.writes).toHaveLength(1);
});
