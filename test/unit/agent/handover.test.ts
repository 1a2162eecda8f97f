import { describe, expect, it } from 'vitest';
import { AgentError } from '../../../src/util/agent-error.js';
import { type FakePod, FakeNode, OK, UNAVAILABLE } from '../../support/agent/fake-node.js';
import { refusal } from '../../support/kube/fake-server.js';

const ready = { httpGet: { port: 8080 }, periodSeconds: 1, failureThreshold: 1 };
const live = { ...ready, type: 'liveness', container: 'app' };
const CANNOT_ENTER = new AgentError('helper_spawn', 'the launcher refused with EPERM');

/** An earlier agent has seen `web` pass and has fallen silent. The agent that runs is that of the pod `new`. */
async function upgrade(prepare?: (node: FakeNode, old: FakePod, web: FakePod) => unknown) {
  const node = new FakeNode();
  const old = node.startAgentPod('old');
  const web = node.start('web', { ready, live });
  web.replyWith(OK);
  await node.clock.advance(3000);
  node.startAgentPod('new');
  prepare?.(node, old, web);
  await node.restartAgent({ ownPod: 'new' });
  for (const seen of [web.arrivals, web.writes, web.events]) seen.length = 0;
  const deleteOld = () => node.update(old, ({ metadata }) => (metadata!.deletionTimestamp = new Date()));
  return { node, clock: node.clock, old, web, deleteOld };
}

describe('beside an earlier agent', () => {
  it('is ready, and sends, writes and stops nothing until that one has no process left', async () => {
    const { node, clock, old, web, deleteOld } = await upgrade();
    web.replyWith(UNAVAILABLE);
    await clock.advance(600_000);
    expect(node.agent.problem).toBeUndefined();
    deleteOld();
    await clock.advance(5000);
    node.delete(old);
    await clock.advance(5000);
    expect([web.arrivals, web.writes, web.events, web.stops, web.hasHelper]).toEqual([[], [], [], [], false]);

    old.hasProcesses = false;
    await clock.advance(1200);
    expect([web.condition()!.reason, web.stops.length]).toEqual(['ProbeFailed', 1]);
  });

  it('takes over with no write', async () => {
    const { clock, old, web, deleteOld } = await upgrade();
    deleteOld();
    old.hasProcesses = false;
    await clock.advance(1200);
    expect(web.arrivals.length).toBeGreaterThanOrEqual(2);
    await clock.advance(60_000);
    expect([web.writes, web.events]).toEqual([[], []]);
  });

  it('waits for one that has crashed, since kubelet will start it again, and is then not ready itself', async () => {
    const { node, clock, old, web } = await upgrade();
    old.hasProcesses = false;
    node.setReady(old, false);
    await clock.advance(29_000);
    expect(node.agent.problem).toBeUndefined();
    await clock.advance(2000);
    expect([node.agent.problem, web.arrivals]).toEqual([
      'it cannot take over: it waits for old, which neither works nor ends',
      [],
    ]);
  });

  it('takes over from one that went while its watch was down', async () => {
    const { node, clock, old, web } = await upgrade();
    node.api.muteWatch();
    node.delete(old);
    old.hasProcesses = false;
    await clock.advance(90_000);
    expect(web.arrivals).not.toEqual([]);
  });

  it('does not act while it cannot tell whether there is one', async () => {
    const { node, clock, web } = await upgrade(({ api }) => {
      api.refusalOf = (_, path) => (path.includes('labelSelector') ? refusal(500) : undefined);
    });
    await clock.advance(60_000);
    expect([node.agent.problem, web.arrivals]).toEqual([expect.stringContaining('it cannot watch pods'), []]);
  });

  it('the earlier one, when it restarts, does not wait for the later', async () => {
    const { node, clock, web } = await upgrade();
    await node.restartAgent({ ownPod: 'old' });
    await clock.advance(1200);
    expect(web.arrivals).not.toEqual([]);
  });

  it("a tenant's copy of an agent's pod holds no agent back", async () => {
    const { clock, web } = await upgrade((node, old) =>
      node.update(old, ({ metadata }) => (metadata!.namespace = 'shop')),
    );
    await clock.advance(1200);
    expect(web.arrivals).not.toEqual([]);
  });
});

describe('it is not ready', () => {
  const forbidden = (text: string) => (method: string, path: string) =>
    `${method} ${path}`.includes(text) ? refusal(403, { message: 'forbidden' }) : undefined;

  it.each([
    ['PATCH', 'it cannot write conditions: the API server answered 403: forbidden'],
    ['watch=true', 'it cannot watch pods: the API server answered 403: forbidden'],
  ])('while %s is refused', async (refused, problem) => {
    const { node, clock } = await upgrade(({ api }) => (api.refusalOf = forbidden(refused)));
    await clock.advance(20_000);
    expect(node.agent.problem).toBe(problem);
    node.api.refusalOf = () => undefined;
    await clock.advance(5000);
    expect(node.agent.problem).toBeUndefined();
  });

  it('until it has entered a pod, of which any one will do', async () => {
    const { node, clock, web } = await upgrade((_, old, web) => (old.enterError = web.enterError = CANNOT_ENTER));
    await clock.advance(20_000);
    expect(node.agent.problem).toBe('it cannot enter a pod: the launcher refused with EPERM');
    web.enterError = undefined;
    await clock.advance(5000);
    expect(node.agent.problem).toBeUndefined();
  });

  it("with another node's name", async () => {
    const { node } = await upgrade((node) => node.startAgentPod('new', 'elsewhere'));
    expect(node.agent.problem).toContain('its pod is on node elsewhere, not node: correct --node-name');
  });

  it('while its launcher is gone', async () => {
    const { node, clock } = await upgrade();
    node.launcherError = new Error('ECONNREFUSED');
    await clock.advance(5000);
    expect(node.agent.problem).toBe('it has no launcher: ECONNREFUSED');
    node.launcherError = undefined;
    await clock.advance(5000);
    expect(node.agent.problem).toBeUndefined();
  });

  it.each([
    ['every write', 'PATCH', 'it cannot write conditions: the API server answered 403: forbidden'],
    ["only a tenant's", 'PATCH /api/v1/namespaces/shop/', undefined],
  ])('once %s is refused: %s gives %s', async (_, refused, problem) => {
    const { node, clock, web } = await upgrade((node, old) => node.delete(old));
    await clock.advance(10_000);
    node.api.refusalOf = forbidden(refused);
    web.replyWith(UNAVAILABLE);
    await clock.advance(2000);
    expect(node.agent.problem).toBe(problem);
  });
});

it('a pod that nobody could enter keeps no agent from being ready', async () => {
  const node = new FakeNode();
  node.startAgentPod('new');
  node.start('sandboxed', { ready }).enterError = CANNOT_ENTER;
  await node.restartAgent({ ownPod: 'new' });
  await node.clock.advance(1000);
  expect(node.agent.problem).toBeUndefined();
});
