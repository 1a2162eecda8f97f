import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { agentImageArchive } from '../support/cluster/images/agent-image.js';
import { cluster, condition, describeCluster, isReady, useNamespace, waitFor } from '../support/cluster/index.js';
import { FIRST_NODE, SECOND_NODE } from '../support/cluster/node/addresses.js';
import type { TestNode } from '../support/cluster/node/node.js';
import { joinSecondNode, type RunningNode } from '../support/cluster/start.js';
import { probe, READY, startPod } from '../support/faults/observe.js';
import { writesByNode } from './writers.js';

const [FIRST, SECOND] = [FIRST_NODE.name, SECOND_NODE.name];
const probes = { ready: probe() };
const on = (node: string) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });
const nameOf = (pod: V1Pod) => pod.metadata!.name!;
const helpersOn = (node: TestNode) => node.processes().filter(({ name }) => name.startsWith('nsprobe-helper'));

const readyAgentOn = (node: string) =>
  waitFor(
    `a Ready agent on ${node}`,
    async () =>
      (await cluster.api.list<V1Pod>(`/api/v1/namespaces/nsprobe/pods?fieldSelector=spec.nodeName=${node}`)).find(
        isReady,
      ),
    { timeoutMs: 120_000, intervalMs: 200 },
  );

describeCluster('two nodes', () => {
  let second: RunningNode | undefined;
  // Hooks that clean up run last first, and the namespace's pods need their node until they have gone.
  afterAll(() => second?.stop());
  const ns = useNamespace('two-nodes');

  beforeAll(async () => {
    await cluster.agent.deploy();
    // As under an autoscaler, the pod is there before its node, and so races the node's agent.
    await ns.createPod('early', { probes, spec: on(SECOND) });
    await ns.waitForPod('early', 'to lack a node', (pod) => condition(pod, 'PodScheduled')?.reason === 'Unschedulable');
    second = await joinSecondNode(cluster, [await agentImageArchive()]);
  });

  it('gives a new node an agent, which makes a gated pod there Ready', async () => {
    await readyAgentOn(SECOND);
    const pod = await ns.waitForReady('early');
    expect(pod.spec!.nodeName).toBe(SECOND);
    expect(condition(pod, READY)?.reason).toBe('ProbeSucceeded');

    const app = second!.node.processes().find(({ cgroups }) => cgroups.includes(pod.metadata!.uid!));
    expect(helpersOn(second!.node).map(({ netns }) => netns)).toEqual([app!.netns]);
    expect(helpersOn(cluster.node)).toEqual([]);
  });

  it("has each agent write to its own node's pods only", async () => {
    const followed = async (node: string) => {
      const app = await startPod(ns, `on-${node}`, { spec: on(node) });
      await app.setMode('503');
      await ns.waitForReady(`on-${node}`, false);
      await app.setMode('ok');
      await ns.waitForReady(`on-${node}`);
    };
    await Promise.all([FIRST, SECOND].map(followed));

    // A stray write would be here even if the admission policy had refused it.
    const writes = writesByNode(cluster.node.state, ns.name);
    for (const node of [FIRST, SECOND]) {
      const toItsPod = writes.filter(({ pod }) => pod === `on-${node}`);
      expect(toItsPod.length).toBeGreaterThanOrEqual(3);
      for (const write of toItsPod) expect(write).toMatchObject({ from: node, code: 200 });
    }
    await Promise.all([FIRST, SECOND].map((node) => ns.deletePod(`on-${node}`)));
  });

  it('lets a drain move a gated Deployment to the other node, within its disruption budget', async () => {
    const labels = { app: 'web' };
    const selector = { matchLabels: labels };
    const deployments = `/apis/apps/v1/namespaces/${ns.name}/deployments`;
    const webPods = () => cluster.api.list<V1Pod>(`${ns.path}/pods?labelSelector=app=web`);
    const waitForAvailable = () =>
      waitFor(
        'both replicas to be available',
        async () => (await cluster.api.get<V1Deployment>(`${deployments}/web`)).status?.availableReplicas === 2,
      );
    const { metadata, spec } = ns.manifest('web', { probes, labels });
    const agent = await readyAgentOn(FIRST);

    await cluster.kubectl(['cordon', SECOND]);
    await cluster.api.post(deployments, {
      metadata: { name: 'web' },
      spec: { replicas: 2, selector, template: { metadata, spec } },
    });
    // With this, the drain can finish only if the other node's agent opens the gate of the first replacement.
    await cluster.api.post(`/apis/policy/v1/namespaces/${ns.name}/poddisruptionbudgets`, {
      metadata: { name: 'web' },
      spec: { minAvailable: 1, selector },
    });
    await waitForAvailable();
    expect((await webPods()).map((pod) => pod.spec!.nodeName)).toEqual([FIRST, FIRST]);
    expect(helpersOn(cluster.node)).toHaveLength(2);
    await cluster.kubectl(['uncordon', SECOND]);

    await cluster.kubectl(['drain', FIRST, '--ignore-daemonsets', '--timeout=150s']);

    const moved = await webPods();
    expect(moved.map((pod) => pod.spec!.nodeName)).toEqual([SECOND, SECOND]);
    expect(moved.some(isReady)).toBe(true);
    for (const name of moved.map(nameOf)) {
      expect(condition(await ns.waitForReady(name), READY)?.reason).toBe('ProbeSucceeded');
      const writers = writesByNode(cluster.node.state, ns.name).filter(({ pod }) => pod === name);
      expect(new Set(writers.map(({ from }) => from))).toEqual(new Set([SECOND]));
    }
    await waitFor('the drained node to have no helper', () => helpersOn(cluster.node).length === 0);
    expect((await readyAgentOn(FIRST)).metadata!.uid).toBe(agent.metadata!.uid);
  });
});
