// Upgrades that go well and badly, and nodes that lose their agent: two real nodes, with requests through kube-proxy.
import type { V1DaemonSet, V1Pod } from '@kubernetes/client-node';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { VERSION } from '../../src/util/version.js';
import { agentImageArchive } from '../support/cluster/images/agent-image.js';
import {
  cluster,
  condition,
  containerStatus,
  describeCluster,
  isReady,
  type TestApp,
  tool,
  useNamespace,
  waitFor,
} from '../support/cluster/index.js';
import { FIRST_NODE, SECOND_NODE } from '../support/cluster/node/addresses.js';
import { startKubeProxy } from '../support/cluster/node/kube-proxy.js';
import { joinSecondNode, type RunningNode } from '../support/cluster/start.js';
import { controllerMetrics, controllerWrites } from '../support/controller/deployed.js';
import { Traffic } from '../support/controller/traffic.js';
import { CHART } from '../support/deploy/chart.js';
import { nsprobe } from '../support/deploy/nsprobe.js';
import { installChart } from '../support/deploy/release.js';
import { helm } from '../support/deploy/upgrade.js';
import { conditionsIn, probe, probingGoesOn, READY, writesIn } from '../support/faults/observe.js';

const [FIRST, SECOND] = [FIRST_NODE.name, SECOND_NODE.name];
const GRACE_SECONDS = 15;
const DAEMON_SET = '/apis/apps/v1/namespaces/nsprobe/daemonsets/nsprobe';
const AGENTS = '/api/v1/namespaces/nsprobe/pods?labelSelector=app.kubernetes.io/name=nsprobe';
const on = (node: string) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });
const VALUES = {
  controller: { graceSeconds: GRACE_SECONDS, ...on(FIRST) },
  // A test takes a node's agent away by this label.
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key: 'no-agent', operator: 'DoesNotExist' }] }],
      },
    },
  },
};

const agents = () => cluster.api.list<V1Pod>(AGENTS);
const upgrade = (...flags: string[]) => helm('upgrade', 'nsprobe', CHART, '--reset-then-reuse-values', ...flags);
const takeAgentFrom = (...nodes: string[]) => cluster.kubectl(['label', 'node', ...nodes, 'no-agent=true']);

async function waitForAgents(): Promise<void> {
  await waitFor(
    'one new, Ready agent on each node',
    async () => {
      const [{ metadata, status }, pods] = [await cluster.api.get<V1DaemonSet>(DAEMON_SET), await agents()];
      const isDone = status!.observedGeneration === metadata!.generation && status!.updatedNumberScheduled === 2;
      return isDone && pods.length === 2 && pods.every(isReady);
    },
    { timeoutMs: 120_000, intervalMs: 250 },
  );
}

async function giveAgentsBack(): Promise<void> {
  await cluster.kubectl(['label', 'node', FIRST, SECOND, 'no-agent-']);
  await waitForAgents();
}

async function longestGapMs(apps: readonly TestApp[], since: number): Promise<number> {
  await probingGoesOn(apps);
  const gapsOf = (times: number[]) =>
    times.map((time, index) => (time < since ? 0 : time - (times[index - 1] ?? since)));
  const arrivals = await Promise.all(apps.map((app) => app.arrivals(9090)));
  return Math.max(...arrivals.flatMap(gapsOf));
}

// The steps build on each other.
describeCluster('with nobody watching', () => {
  let second: RunningNode | undefined;
  afterAll(() => second?.stop());
  const ns = useNamespace('unattended');
  /** `web` has a replica on each node, and `solo` its only one on the second. */
  let pods: Record<'first' | 'second' | 'solo', V1Pod>;
  let apps: Record<keyof typeof pods, TestApp>;
  let web: Traffic;
  let solo: Traffic;
  const nameOf = (which: keyof typeof pods) => pods[which].metadata!.name!;
  const gateOf = async (which: keyof typeof pods) => condition(await ns.pod(nameOf(which)), READY)!;

  /** Probes go to a port of their own, so that they can be told from requests. */
  async function deploy(name: string, replicas: number, spec: object, listenAfterMs = 0): Promise<V1Pod[]> {
    const labels = { app: name };
    const probes = { ready: probe({ httpGet: { host: 'localhost', port: 9090 }, periodSeconds: 0.5 }) };
    const app = { listen: ['0.0.0.0:8080', '127.0.0.1:9090'], listenAfterMs };
    const template = ns.manifest(name, { labels, probes, app, spec });
    const deployment = { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template } };
    await cluster.api.post(`/apis/apps/v1/namespaces/${ns.name}/deployments`, deployment);
    return waitFor(`the pods of ${name}`, async () => {
      const ready = (await cluster.api.list<V1Pod>(`${ns.path}/pods?labelSelector=app=${name}`)).filter(isReady);
      return ready.length === replicas && ready.sort((a, b) => b.spec!.nodeName!.localeCompare(a.spec!.nodeName!));
    });
  }

  /** Returns when `change` began. */
  async function changesNoPod(change: () => Promise<unknown>, types = [READY, 'Ready']): Promise<number> {
    const [before, since] = [await conditionsIn(ns, types), Date.now()];
    await change();
    await Promise.all([web.waitForOnly('200'), solo.waitForOnly('200')]);
    expect(await conditionsIn(ns, types)).toEqual(before);
    expect([web.statusesSince(since), solo.statusesSince(since)]).toEqual([['200'], ['200']]);
    return since;
  }

  beforeAll(async () => {
    await installChart(cluster, VALUES);
    second = await joinSecondNode(cluster, [await agentImageArchive()]);
    await Promise.all([waitForAgents(), startKubeProxy(cluster)]);
    const apart = { labelSelector: { matchLabels: { app: 'web' } }, topologyKey: 'kubernetes.io/hostname' };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
    const [[first, other], [only]] = await Promise.all([deploy('web', 2, { affinity }), deploy('solo', 1, on(SECOND))]);
    pods = { first: first!, second: other!, solo: only! };
    expect(Object.values(pods).map(({ spec }) => spec!.nodeName)).toEqual([FIRST, SECOND, SECOND]);
    apps = { first: await ns.app(first!), second: await ns.app(other!), solo: await ns.app(only!) };
    [web, solo] = await Promise.all([Traffic.start(ns, 'web'), Traffic.start(ns, 'solo')]);
    return () => Promise.all([web.stop(), solo.stop()]);
  });

  it('a good upgrade leaves no gap of over 2 s', async () => {
    const since = await changesNoPod(() => upgrade('--set=logLevel=debug').then(waitForAgents));
    const gapMs = await longestGapMs(Object.values(apps), since);
    console.log(`The longest time between two probes, at a period of 500 ms: ${gapMs} ms`);
    expect(gapMs).toBeLessThan(2000);
    expect([writesIn(ns, { since }), controllerWrites(cluster)]).toEqual([[], []]);
  });

  it('an upgrade to a missing image stalls on one node, and leaves probing on time', async () => {
    const before = (await agents()).map(({ metadata }) => metadata!.uid);
    const since = await changesNoPod(async () => {
      const waited = upgrade(
        '--set=image.tag=missing,image.pullPolicy=Never',
        '--wait',
        `--timeout=${2 * GRACE_SECONDS}s`,
      );
      await expect(waited).rejects.toThrow('DaemonSet');
    });
    const [ready, stuck] = [(await agents()).filter(isReady), (await agents()).filter((pod) => !isReady(pod))];
    expect(ready.map(({ metadata }) => metadata!.uid)).toEqual(before);
    expect(stuck.map((pod) => containerStatus(pod)!.state!.waiting!.reason)).toEqual(['ErrImageNeverPull']);
    expect(await longestGapMs(Object.values(apps), since)).toBeLessThan(1000);
    await changesNoPod(() => helm('rollback', 'nsprobe').then(waitForAgents));
  });

  it('an upgrade that may not patch stalls, says why, and lets release work', async () => {
    const chart = join(cluster.node.state, 'chart');
    cpSync(CHART, chart, { recursive: true });
    const rbac = join(chart, 'templates/rbac.yaml');
    writeFileSync(rbac, readFileSync(rbac, 'utf8').replace('verbs: [patch]', 'verbs: [get]'));
    const before = (await agents()).map(({ metadata }) => metadata!.uid);
    await changesNoPod(async () => {
      const flags = ['--reset-then-reuse-values', '--set=logLevel=info', '--wait', `--timeout=${2 * GRACE_SECONDS}s`];
      await expect(helm('upgrade', 'nsprobe', chart, ...flags)).rejects.toThrow('DaemonSet');
    });
    expect((await agents()).filter(isReady).map(({ metadata }) => metadata!.uid)).toEqual(before);
    expect(await agents()).toHaveLength(3);
    await waitFor("kubelet's Event", async () =>
      /not ready: it cannot write conditions: .*403/.test(await cluster.kubectl(['get', 'events', '-n', 'nsprobe'])),
    );

    await ns.createPod('held', { probes: { ready: probe() } });
    await ns.waitForRunning('held');
    expect(await nsprobe('release', '-n', ns.name)).toMatchObject({ code: 0 });
    await ns.waitForReady('held');
    await ns.deletePod('held');
    await changesNoPod(() => helm('rollback', 'nsprobe').then(waitForAgents));
  });

  it('an upgrade stalls where no room can be made for a second pod', async () => {
    const since = await changesNoPod(async () => {
      await upgrade('--set=resources.requests.cpu=1000');
      const isUnschedulable = (pod: V1Pod) => condition(pod, 'PodScheduled')?.reason === 'Unschedulable';
      await waitFor('a pod that does not fit', async () => (await agents()).some(isUnschedulable));
    });
    expect(await longestGapMs(Object.values(apps), since)).toBeLessThan(1000);
    await helm('rollback', 'nsprobe').then(waitForAgents);
  });

  it("with one node's agent gone, its dead replica loses its requests after the grace, and a last one keeps them", async () => {
    const since = Date.now();
    await takeAgentFrom(SECOND);
    await waitFor('the agent to go', async () => (await agents()).length === 1);
    await apps.second.setMode('503');
    await waitFor('the gate to close', async () => (await gateOf('second')).status === 'False');
    await web.waitForOnly('200');
    const lastFailure = web.answers.findLast(({ status }) => status === '503')!.at;
    console.log(`The last request reached the dead replica ${lastFailure - since} ms after its agent was taken`);
    expect(lastFailure - since).toBeGreaterThan(GRACE_SECONDS * 1000);
    expect(await gateOf('second')).toMatchObject({
      reason: 'Unverified',
      message: expect.stringContaining(SECOND) as string,
    });
    expect(await gateOf('solo')).toMatchObject({ status: 'True', reason: 'Unverified' });
    expect(solo.statusesSince(since)).toEqual(['200']);
    expect((await controllerMetrics(cluster)).sum('nsprobe_unverified_pods', { node: SECOND })).toBe(2);

    await apps.second.setMode('ok');
    const [back, writes] = [Date.now(), controllerWrites(cluster).length];
    await cluster.kubectl(['label', 'node', SECOND, 'no-agent-']);
    for (const which of ['second', 'solo'] as const) await ns.waitForReason(nameOf(which), 'ProbeSucceeded');
    console.log(`Both were verified ${Date.now() - back} ms after the node was given an agent again`);
    await waitForAgents();
    // Kubelet follows the gate in its own time, and the next step starts from Ready pods.
    await ns.waitForReady(nameOf('second'));
    expect(controllerWrites(cluster)).toHaveLength(writes);
  });

  it('with both gone, no healthy pod loses traffic', async () => {
    await changesNoPod(async () => {
      await takeAgentFrom(FIRST, SECOND);
      for (const which of ['first', 'second', 'solo'] as const) await ns.waitForReason(nameOf(which), 'Unverified');
      // A pod that comes now is explained a whole grace later, by when any other would have been taken out.
      await ns.createPod('late', { probes: { ready: probe() } });
      await ns.waitForReason('late', 'Unverified');
      await ns.deletePod('late');
      await giveAgentsBack();
    }, ['Ready']);
  });

  it('after a reboot with the agent held back, no pod is Ready before its app listens', async () => {
    const { node } = second!;
    const [slow] = await deploy('slow', 1, on(SECOND), 15_000);
    const seen: { at: number; pod: V1Pod }[] = [];
    const stopWatching = await cluster.api.watch(`${ns.path}/pods?labelSelector=app=slow`, (pod: V1Pod) => {
      if (containerStatus(pod)!.restartCount > 0) seen.push({ at: Date.now(), pod });
    });

    await node.run([await tool('ctr'), '--namespace=k8s.io', 'images', 'remove', ...(await agentImagesOn(second!))]);
    await Promise.all([node.stop('kubelet', 'SIGKILL'), node.stop('containerd', 'SIGKILL')]);
    const ofPods = node.processes().filter(({ cgroups }) => cgroups.includes('kubepods'));
    await Promise.all(ofPods.map(({ pid }) => node.kill(pid, 'SIGKILL').catch(() => undefined)));
    await node.start('containerd');
    // It exits until containerd has gone through the containers that were.
    await waitFor('kubelet to stay up', () => node.start('kubelet').then(() => true));

    const name = slow!.metadata!.name!;
    await ns.waitForPod(
      name,
      'to run again',
      (pod) => containerStatus(pod)!.restartCount && containerStatus(pod)!.state!.running,
    );
    const app = await ns.app(slow!);
    await waitFor('the app to listen', async () => (await app.stats()).listeningSince > 0);
    stopWatching();
    const windowMs = seen.reduce(
      (sum, { at, pod }, index) => sum + (isReady(pod) ? (seen[index + 1]?.at ?? Date.now()) - at : 0),
      0,
    );
    console.log(`The restarted pod was Ready for ${windowMs} ms before its app listened`);
    expect(seen).not.toEqual([]);
    expect(seen.filter(({ pod }) => isReady(pod))).toEqual([]);
    expect(condition(await ns.pod(name), READY)).toMatchObject({ status: 'False', reason: 'ContainerNotRunning' });
  });
});

/** Every name of the agent's image, without which kubelet cannot start the agent again. */
async function agentImagesOn({ node }: RunningNode): Promise<string[]> {
  const { stdout } = await node.run([await tool('ctr'), '--namespace=k8s.io', 'images', 'list', '--quiet']);
  return stdout.split('\n').filter((name) => name.endsWith(`/nsprobe:${VERSION}`));
}
