// Whether the agent's work for a pod grows with the number of pods. They are bound to a node that has no kubelet,
// since no real one could start them this fast, so each is listed, watched and planned, and none is probed.
import type { V1DaemonSet } from '@kubernetes/client-node';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { step } from '../test/support/progress.js';
import type { Figures } from './figures.js';
import { PROBES } from './fleet.js';
import type { Options } from './options.js';
import { cpuSeconds, podCgroup } from './usage.js';

const NODE_NAME = 'bench-idle';
const USUAL_CHURN_A_SECOND = 2;
const CHURN_SECONDS = 5;
/** A list of 110 pods costs less than the CPU of one start differs from the next. */
const SHORT_LIST = 500;

/** Each figure is the CPU for ten times the pods, over the CPU for the smaller number. Linear is 10. */
export async function growth(cluster: Cluster, options: Options): Promise<Figures> {
  step('Measuring ten times the list and the churn');
  const { api, agent } = cluster;
  await api.post('/api/v1/nodes', { metadata: { name: NODE_NAME } });
  const ns = await cluster.createNamespace('bench-growth');
  let made = 0;
  const create = () =>
    ns.createPod(`pod-${made++}`, { probes: { ready: PROBES.http() }, spec: { nodeName: NODE_NAME } });
  // An agent that knows its pod is not ready under another node's name.
  const patch = ({ spec }: V1DaemonSet) => {
    const container = spec!.template.spec!.containers[0]!;
    container.args = container.args!.filter((flag) => !flag.startsWith('--own-pod'));
  };
  const start = async () => podCgroup(await agent.deploy({ env: { ...options.agentEnv, NODE_NAME }, patch }));
  const used = (cgroup: string) => cpuSeconds(cluster, cgroup);

  const churn = async (cgroup: string, rate: number) => {
    const [before, began] = [used(cgroup), Date.now()];
    for (let count = 1; count <= rate * CHURN_SECONDS; count++) {
      await api.delete(`${ns.podPath((await create()).metadata!.name!)}?gracePeriodSeconds=0`);
      await sleep(Math.max(began + (count * 1000) / rate - Date.now(), 0));
    }
    return used(cgroup) - before;
  };
  const cgroup = await start();
  const [usualChurn, moreChurn] = [
    await churn(cgroup, USUAL_CHURN_A_SECOND),
    await churn(cgroup, 10 * USUAL_CHURN_A_SECOND),
  ];
  await agent.stop();

  const starts: number[] = [];
  const churned = made;
  for (const size of [0, SHORT_LIST, 10 * SHORT_LIST]) {
    while (made - churned < size) await create();
    starts.push(used(await start()));
    await agent.stop();
  }
  await api.delete(`/api/v1/nodes/${NODE_NAME}`);
  const [empty, short, long] = starts as [number, number, number];
  return { churn: moreChurn / usualChurn, list: (long - empty) / (short - empty) };
}
