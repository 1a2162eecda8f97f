// Nobody is told that a pod passes while nothing is checking it.
import { describe, expect, it } from 'vitest';
import { AgentError } from '../../../src/util/agent-error.js';
import { OK, onePod, UNAVAILABLE } from '../../support/agent/fake-node.js';

const READY = { httpGet: { port: 80 }, periodSeconds: 1 };
const STARTUP = { ...READY, type: 'startup', container: 'app' };
const NO_HELPER = new AgentError('helper_spawn', 'no helper');
const saying = (text: string) => ({
  status: 'True',
  reason: 'Unverified',
  message: expect.stringContaining(text) as string,
});

async function passing(probes: Record<string, object> = { ready: READY }) {
  const started = onePod(probes, OK);
  await started.clock.advance(500);
  return started;
}

describe("the agent's own error", () => {
  it('makes a True Unverified after 30 s, with a Warning, and one pass makes it ProbeSucceeded again', async () => {
    const { pod, clock } = await passing({ ready: { ...READY, successThreshold: 3 } });
    await clock.advance(2000);
    const passed = pod.condition()!;
    pod.enterError = NO_HELPER;
    await clock.advance(60_000);
    expect(pod.condition()).toEqual({ ...passed, ...saying('no helper') });
    expect(pod.events).toMatchObject([{ type: 'Warning', reason: 'Unverified' }]);
    pod.enterError = undefined;
    await clock.advance(1000);
    expect(pod.history).toEqual(['2001 ProbeSucceeded', '33001 Unverified', '63001 ProbeSucceeded']);
  });

  it('changes nothing if it ends within 30 s, however long the period', async () => {
    const { pod, clock } = await passing({ ready: { ...READY, periodSeconds: 600 } });
    pod.enterError = NO_HELPER;
    await clock.advance(615_000);
    pod.enterError = undefined;
    await clock.advance(600_000);
    expect([pod.history, pod.errors.length]).toEqual([['1 ProbeSucceeded'], 2]);
  });

  it('leaves an Unverified True to go False like any other', async () => {
    const { pod, clock } = await passing();
    pod.enterError = NO_HELPER;
    await clock.advance(40_000);
    pod.enterError = undefined;
    pod.replyWith(UNAVAILABLE);
    await clock.advance(3000);
    expect(pod.history.slice(1)).toEqual(['31001 Unverified', '43001 ProbeFailed']);
  });
});

describe('a new agent', () => {
  it.each([
    ['an invalid annotation', { 'nsprobe.io/ready': 'perod: 1' }, {}, 'unknown field'],
    ['a gate with no annotation', {}, {}, 'has no annotation'],
    ['a namespace that it leaves out', undefined, { namespaces: ['other'] }, '--namespaces'],
  ])(
    'that finds %s makes the True Unverified after 30 s, and the next agent leaves that',
    async (_, annotations, settings, why) => {
      const { node, pod, clock } = await passing();
      if (annotations) node.update(pod, ({ metadata }) => (metadata!.annotations = annotations));
      await node.restartAgent(settings);
      await clock.advance(40_000);
      await node.restartAgent(settings);
      await clock.advance(120_000);
      expect([pod.history, pod.condition()]).toMatchObject([['1 ProbeSucceeded', '30501 Unverified'], saying(why)]);
      node.restart(pod);
      await clock.advance(0);
      expect(pod.condition()!.status).toBe('False');
    },
  );

  it.each([{ namespaces: ['other'] }, { liveness: false }])(
    'leaves a startup probe that has passed, with %j',
    async (settings) => {
      const { node, pod, clock } = await passing({ startup: STARTUP });
      await node.restartAgent(settings);
      await clock.advance(120_000);
      expect(pod.history).toEqual(['1 ProbeSucceeded']);
    },
  );

  it('takes the Unverified of a startup probe for a pass, and says so', async () => {
    const { node, pod, clock, attempts } = await passing({ startup: STARTUP, ready: READY });
    node.annotate(pod, { startup: '{' });
    await node.restartAgent();
    await clock.advance(40_000);
    expect([pod.condition('startup')!.reason, pod.condition()!.reason]).toEqual(['Unverified', 'ProbeSucceeded']);
    node.annotate(pod, { startup: STARTUP });
    await clock.advance(5000);
    expect([pod.condition('startup')!.reason, (await attempts()).startup]).toEqual(['ProbeSucceeded', 0]);
  });

  it('leaves Released alone, which never claimed a pass', async () => {
    const { node, pod, clock } = await passing();
    await node.agent.stop();
    Object.assign(pod.condition()!, { reason: 'Released' });
    await node.restartAgent({ namespaces: ['other'] });
    await clock.advance(120_000);
    expect(pod.condition()!.reason).toBe('Released');
  });
});

it('a gate whose annotation is removed goes on with its last valid probe', async () => {
  const { node, pod, clock } = await passing();
  node.update(pod, ({ metadata }) => (metadata!.annotations = { 'operator.example/hash': 'a' }));
  await clock.advance(60_000);
  expect([pod.condition()!.reason, pod.events]).toMatchObject(['ProbeSucceeded', [{ reason: 'ProbeNotDefined' }]]);
  pod.replyWith(UNAVAILABLE);
  await clock.advance(4000);
  expect(pod.condition()).toMatchObject({ status: 'False', reason: 'ProbeFailed' });
});

it("a probe that never gets its turn among its pod's hanging ones is Unverified", async () => {
  const { node, pod, clock } = await passing();
  const hanging = { httpGet: { port: 80, path: '/hang' }, ipFamily: 'Both', timeoutSeconds: 86_400 };
  const probes = Object.fromEntries(Array.from({ length: 15 }, (_, index) => [`p${index}`, hanging]));
  for (const name of ['a', 'b', 'c', 'd', 'e', 'f']) node.start(name, probes).replyWith('');
  await clock.advance(1000);
  pod.answer = (socket, request) => request.includes('/hang') || socket.push(OK);
  node.annotate(pod, probes);
  await clock.advance(35_000);
  expect(pod.condition()).toMatchObject(saying('share of the agent'));
});

it('a shadow takes back its pass too, in silence', async () => {
  const { pod, clock } = onePod({}, OK, ({ metadata, spec }) => {
    metadata!.namespace = 'shadowed';
    spec!.containers[0]!.readinessProbe = READY;
  });
  await clock.advance(500);
  pod.enterError = NO_HELPER;
  await clock.advance(60_000);
  expect([pod.history, pod.events, pod.errors]).toEqual([['1 ProbeSucceeded', '31001 Unverified'], [], []]);
});
