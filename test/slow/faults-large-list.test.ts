import { expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, useNamespace } from '../support/cluster/index.js';
import { startPod } from '../support/faults/observe.js';

const PODS = 240;
const AT_ONCE = 4;

describeCluster('a node with 240 finished, unprobed pods of 250 kB', () => {
  const ns = useNamespace('faults-large-list');

  /** It is bound to the node once it has finished, so that kubelet never starts it. */
  async function createFinishedPod(name: string): Promise<void> {
    const { api, node } = cluster;
    // One character outside Latin-1 doubles the memory of a string that holds it.
    const annotations = { padding: `€${'x'.repeat(250_000)}` };
    await ns.createPod(name, { metadata: { annotations }, spec: { schedulerName: 'none', restartPolicy: 'Never' } });
    await api.patch(`${ns.podPath(name)}/status`, { status: { phase: 'Succeeded' } });
    await api.post(`${ns.podPath(name)}/binding`, { metadata: { name }, target: { name: node.name } });
  }

  it("does not cost the agent its life at the chart's memory limit", async () => {
    await cluster.agent.stop();
    let made = 0;
    const lane = async () => {
      while (made < PODS) await createFinishedPod(`done-${made++}`);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, lane));

    const agent = await cluster.agent.deploy();
    expect(agent.spec!.containers[0]!.resources!.limits).toMatchObject({ memory: '256Mi' });
    await startPod(ns, 'web');
    expect(containerStatus(await cluster.agent.pod())!.restartCount).toBe(0);
  });
});
