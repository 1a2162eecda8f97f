// The real controller and the real agent, on one fake clock and API server.
import type { V1Pod } from '@kubernetes/client-node';
import { pino } from 'pino';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Controller } from '../../../src/controller/controller.js';
import { AgentError } from '../../../src/util/agent-error.js';
import { type FakePod, FakeNode, OK, UNAVAILABLE } from '../../support/agent/fake-node.js';
import { Metrics } from '../../support/cluster/metrics.js';
import { refusal } from '../../support/kube/fake-server.js';

const GRACE_MS = 120_000;
const ready = { httpGet: { port: 8080 }, periodSeconds: 10, successThreshold: 2 };
const NO_AGENT = 'node node has no working agent';

const replica = ({ metadata, spec }: V1Pod, nodeName = 'node') => {
  metadata!.ownerReferences = [{ apiVersion: '', name: '', kind: 'ReplicaSet', uid: 'web', controller: true }];
  spec!.nodeName = nodeName;
};
const statesOf = ({ writes }: FakePod) => writes.map(({ condition }) => `${condition!.status} ${condition!.reason}`);

/** `web` has passed on `node`. Its workload has another pod, which is Ready and needs no agent. */
async function start(probes: Record<string, object> = { ready }, change?: (pod: V1Pod, node: FakeNode) => unknown) {
  const node = new FakeNode();
  const { api, clock } = node;
  for (const name of ['node', 'other']) api.saveNode(name);
  const agentPod = node.startAgentPod('agent');
  const web = node.start('web', probes, (pod) => {
    replica(pod);
    change?.(pod, node);
  });
  web.replyWith(OK);
  node.setReady(
    node.start('sibling', {}, (pod) => replica(pod, 'other')),
    true,
  );

  const running = new AbortController();
  onTestFinished(() => running.abort());
  const policy = { graceMs: GRACE_MS, whenUnverified: 'unready' } as const;
  const log = pino({ level: 'silent' });
  const controller = new Controller({
    client: api,
    clock,
    log,
    policy,
    ownNamespace: 'nsprobe',
    signal: running.signal,
  });
  void controller.run();
  await clock.advance(15_000);
  web.writes.length = web.events.length = 0;

  const loseAgent = async () => {
    await node.agent.stop();
    node.setReady(agentPod, false);
  };
  /** A new agent is at work some seconds before its pod is Ready. */
  const regainAgent = async () => {
    await node.restartAgent();
    node.restart(agentPod);
    await clock.advance(3000);
    node.setReady(agentPod, true);
  };
  const metrics = async () => new Metrics(await controller.metrics.render());
  return { node, clock, agentPod, web, controller, loseAgent, regainAgent, metrics };
}

describe('on a node that loses its agent', () => {
  it('a True is marked after the grace and then taken out, and one pass brings it back', async () => {
    const { clock, web, loseAgent, regainAgent, metrics } = await start();
    const { lastProbeTime } = web.condition()!;
    await loseAgent();
    await clock.advance(GRACE_MS - 100);
    expect(web.writes).toEqual([]);
    await clock.advance(1200);
    const message = `it passed once, and nothing is checking it now: ${NO_AGENT}`;
    expect(web.condition()).toMatchObject({ status: 'True', reason: 'Unverified', message, lastProbeTime });
    await clock.advance(6000);
    expect(web.condition()).toMatchObject({ status: 'False', reason: 'Unverified', message, lastProbeTime });
    expect((await metrics()).sum('nsprobe_unverified_pods', { node: 'node' })).toBe(1);
    expect((await metrics()).sum('nsprobe_agent_missing', { node: 'node' })).toBe(1);

    await regainAgent();
    expect(web.condition()!.reason).toBe('ProbeSucceeded');
    await clock.advance(10 * GRACE_MS);
    expect(statesOf(web)).toEqual(['True Unverified', 'False Unverified', 'True ProbeSucceeded']);
    expect(web.events.map(({ reason }) => reason)).toEqual(['Unverified', 'Unverified', 'ProbeSucceeded']);
    expect((await metrics()).select('nsprobe_unverified_pods')).toEqual([]);
  });

  it('a False keeps its cause and says that it is not checked, until an agent is back', async () => {
    const { clock, web, loseAgent, regainAgent } = await start();
    web.replyWith(UNAVAILABLE);
    await clock.advance(40_000);
    const failed = { ...web.condition()! };
    await loseAgent();
    await clock.advance(GRACE_MS + 1200);
    const message = `nothing is checking it now, as ${NO_AGENT}; last known: ${failed.message!}`;
    expect(web.condition()).toEqual({ ...failed, reason: 'ProbeFailed', message });
    await regainAgent();
    expect(web.condition()).toEqual(failed);
  });

  it('a new pod has a grace of its own, and then an Event that names the node', async () => {
    const { node, clock, loseAgent } = await start();
    await loseAgent();
    await clock.advance(2 * GRACE_MS);
    const late = node.start('late', { ready });
    await clock.advance(GRACE_MS);
    node.update(late, replica);
    await clock.advance(GRACE_MS - 100);
    expect(late.writes).toEqual([]);
    await clock.advance(1200);
    expect(statesOf(late)).toEqual(['False Unverified']);
    expect(late.events).toMatchObject([{ type: 'Warning', message: `it has never been checked: ${NO_AGENT}` }]);
  });

  it.each([
    ['the app, which declares the port', {}, 0, ['False ContainerNotRunning']],
    ['a sidecar that it does not follow', {}, 1, []],
    ['the sidecar that it names', { container: 'proxy' }, 1, ['False ContainerNotRunning']],
    ['any one, if none declares the port', { httpGet: { port: 1 } }, 1, ['False ContainerNotRunning']],
  ])('a restart of %s', async (_, fields, index, expected) => {
    const { node, clock, web, loseAgent } = await start(
      { ready: { ...ready, ...fields } },
      ({ spec, status }, node) => {
        spec!.containers = [{ name: 'app', ports: [{ containerPort: 8080 }] }, { name: 'proxy' }];
        status!.containerStatuses!.push(node.runningStatus('proxy', 'web.proxy'));
      },
    );
    await loseAgent();
    node.update(web, ({ status }) => {
      status!.containerStatuses![index] = node.runningStatus(index ? 'proxy' : 'app', 'web.new');
    });
    await clock.advance(100);
    expect(statesOf(web)).toEqual(expected);
  });

  it('a startup probe that has passed is left alone until its container restarts', async () => {
    const startup = { httpGet: { port: 8080 }, type: 'startup', container: 'app' };
    const { node, clock, web, loseAgent } = await start({ startup });
    await loseAgent();
    await clock.advance(3 * GRACE_MS);
    expect(web.writes).toEqual([]);
    node.restart(web);
    await clock.advance(100);
    expect(statesOf(web)).toEqual(['False ContainerNotRunning']);
  });
});

describe('as agents come back, no pod is taken out for being last', () => {
  const passed = () => ({ type: 'nsprobe.io/ready', status: 'True', reason: 'ProbeSucceeded' });
  const verify = (node: FakeNode, pod: FakePod) =>
    node.update(pod, ({ status }) => (status!.conditions = [passed(), { type: 'Ready', status: 'True' }]));

  it('after an outage, until the last node has had a grace more', async () => {
    const { node, clock, web, loseAgent } = await start();
    await loseAgent();
    const other = node.start('sibling', { ready }, (pod) => replica(pod, 'other'));
    verify(node, other);
    await clock.advance(3 * GRACE_MS);
    node.startAgentPod('returned', 'other');
    verify(node, other);
    await clock.advance(GRACE_MS - 2000);
    expect(statesOf(web)).toEqual(['True Unverified']);
    await clock.advance(4000);
    expect(statesOf(web)).toEqual(['True Unverified', 'False Unverified']);
  });

  it('while an agent that has just arrived has yet to get to it', async () => {
    const { node, clock, agentPod, web, loseAgent } = await start();
    await loseAgent();
    const neighbour = node.start('sibling', { ready }, replica);
    verify(node, neighbour);
    await clock.advance(3 * GRACE_MS);
    node.setReady(agentPod, true);
    verify(node, neighbour);
    await clock.advance(GRACE_MS - 2000);
    expect(statesOf(web)).toEqual(['True Unverified']);
  });
});

describe('a node that is NotReady', () => {
  it('has its Trues cleared at once when kubelet is silent', async () => {
    const { node, clock, web } = await start();
    await node.agent.stop();
    node.api.saveNode('node', 'Unknown');
    await clock.advance(100);
    expect(statesOf(web)).toEqual(['False Unverified']);
  });

  it('keeps them through the moment for which a restarted kubelet says so', async () => {
    const { node, clock, agentPod, web } = await start();
    node.api.saveNode('node', 'False');
    node.setReady(agentPod, false);
    await clock.advance(4000);
    node.api.saveNode('node');
    await clock.advance(30_000);
    expect(web.writes).toEqual([]);
  });
});

describe('it and the agent never take turns', () => {
  it.each([
    ['whose pod is not Ready', 'True', 'True Unverified'],
    ['whose node is NotReady', 'Unknown', 'False Unverified'],
  ])('an agent %s, but that works, has the last word', async (_, nodeReady, mark) => {
    const { node, clock, agentPod, web } = await start();
    node.setReady(agentPod, false);
    node.api.saveNode('node', nodeReady);
    await clock.advance(5 * GRACE_MS);
    expect(statesOf(web)).toEqual([mark, 'True ProbeSucceeded']);

    await node.agent.stop();
    node.delete(agentPod);
    await clock.advance(7000);
    expect(web.condition()).toMatchObject({ status: 'False', reason: 'Unverified' });
  });

  it('an agent that cannot check a pod leaves it out of service until it passes', async () => {
    const { clock, web } = await start();
    web.enterError = new AgentError('helper_spawn', 'the launcher is at its limit for this node');
    await clock.advance(GRACE_MS);
    expect(statesOf(web)).toEqual(['True Unverified']);
    await clock.advance(5 * GRACE_MS);
    expect(statesOf(web)).toEqual(['True Unverified', 'False Unverified', 'False NamespaceUnavailable']);
    web.enterError = undefined;
    await clock.advance(21_000);
    expect(web.condition()!.reason).toBe('ProbeSucceeded');
  });

  it('nor with a pod that is suspended', async () => {
    const { node, clock, web } = await start();
    await node.crashIn(web);
    await clock.advance(290_000);
    expect(statesOf(web)).toEqual(['True Unverified', 'False Unverified', 'False Unverified']);
  });
});

describe('it limits itself', () => {
  const patchesOf = ({ api }: FakeNode, refused: RegExp) => {
    const paths: string[] = [];
    api.refusalOf = (method, path) => {
      if (method === 'PATCH') paths.push(path);
      return refused.test(`${method} ${path}`) ? refusal(500) : undefined;
    };
    return paths;
  };

  it('to 120 writes at once and 25 a second, and a pod whose writes fail to one in 10 s', async () => {
    const { node, clock, loseAgent, metrics } = await start();
    await loseAgent();
    for (let count = 0; count < 400; count++) node.start(`new-${count}`, { ready }, replica);
    const patches = patchesOf(node, /^PATCH .*\/web\//);
    await clock.advance(GRACE_MS + 4000);
    expect(patches.length).toBeGreaterThan(180);
    expect(patches.length).toBeLessThanOrEqual(120 + 4 * 25);
    await clock.advance(96_000);
    expect(patches.filter((path) => path.includes('/new-'))).toHaveLength(400);
    expect((await metrics()).sum('nsprobe_controller_writes_total', { result: 'error' })).toBeLessThanOrEqual(15);
  });

  it('to no write while it cannot see whether an agent is back', async () => {
    const { node, clock, web, controller, loseAgent } = await start();
    await loseAgent();
    patchesOf(node, /^GET \/api\/v1\/pods/);
    await clock.advance(3 * GRACE_MS);
    expect([web.writes, controller.problem]).toEqual([[], expect.stringContaining('it cannot watch pods')]);
  });

  it("and takes no tenant's pod for an agent", async () => {
    const { node, clock, web, loseAgent } = await start();
    await loseAgent();
    const copy = node.start('copy', {}, ({ metadata, spec }) => {
      metadata!.labels = { 'app.kubernetes.io/name': 'nsprobe' };
      spec!.nodeName = 'node';
    });
    node.setReady(copy, true);
    await clock.advance(GRACE_MS + 1200);
    expect(statesOf(web)).toEqual(['True Unverified']);
  });
});
