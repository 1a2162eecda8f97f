// Fills the node's CPUs with a batch pod, and reads from the kernel what that leaves the agent.
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, dirname, join } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { TEST_IMAGE } from '../test/support/cluster/images/test-image.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import { CGROUP_V2 } from '../test/support/cluster/node/cgroups.js';
import { sum } from './stats.js';
import { cpuSeconds, podCgroup } from './usage.js';

const CORES = availableParallelism();
const BUSY_PROCESSES = 10 * CORES;

export function requestedMillicores({ spec }: V1Pod): number {
  const requests = spec!.containers.map(({ resources }) => resources?.requests?.cpu ?? '0');
  return sum(requests.map((cpu) => (cpu.endsWith('m') ? parseInt(cpu) : Number(cpu) * 1000)));
}

/** It requests all the CPU that is left, so that every other pod's share is just its own request. */
export async function startBatchPod({ api }: Cluster, ns: Namespace): Promise<V1Pod> {
  const left = CORES * 1000 - sum((await api.list<V1Pod>('/api/v1/pods')).map(requestedMillicores));
  const script = `for i in $(seq ${BUSY_PROCESSES}); do while :; do :; done & done; wait`;
  const resources = { requests: { cpu: `${left}m` } };
  await ns.createPod('batch', {
    containers: [{ name: 'busy', image: TEST_IMAGE, command: ['sh', '-c', script], resources }],
  });
  return ns.waitForRunning('batch');
}

/** What a pod's cgroup weight gives it of the node, if every pod of its QoS class wants all that it can get. */
export function shareMillicores({ node }: Cluster, pod: V1Pod): number {
  const own = join('/sys/fs/cgroup', CGROUP_V2 ? '' : 'cpu', basename(node.state), podCgroup(pod));
  const weight = (cgroup: string) =>
    Number(readFileSync(join(cgroup, CGROUP_V2 ? 'cpu.weight' : 'cpu.shares'), 'utf8'));
  const siblings = readdirSync(dirname(own)).filter((name) => name.startsWith('pod'));
  return Math.round((CORES * 1000 * weight(own)) / sum(siblings.map((name) => weight(join(dirname(own), name)))));
}

/** Starts to measure. The function that it returns gives the averages since. */
export function measureContention(cluster: Cluster, agent: V1Pod, agentPid: number, batch: V1Pod) {
  const read = () => {
    const ticks = readFileSync('/proc/stat', 'utf8').split(/\s+/, 9).slice(1).map(Number);
    const waitNs = Number(readFileSync(`${cluster.node.proc}/${agentPid}/schedstat`, 'utf8').split(' ')[1]);
    return {
      seconds: performance.now() / 1000,
      ticks: sum(ticks),
      idleTicks: ticks[3]! + ticks[4]!,
      batchSeconds: cpuSeconds(cluster, podCgroup(batch)),
      agentSeconds: cpuSeconds(cluster, podCgroup(agent)),
      waitSeconds: waitNs / 1e9,
    };
  };
  const before = read();
  return () => {
    const after = read();
    const change = (key: keyof typeof before) => after[key] - before[key];
    const msPerSecond = (key: keyof typeof before) => Math.round((1000 * change(key)) / change('seconds'));
    return {
      idlePercent: Math.round((100 * change('idleTicks')) / change('ticks')),
      batchMillicores: msPerSecond('batchSeconds'),
      agentMillicores: msPerSecond('agentSeconds'),
      /** Of its main thread: how long it was ready to run and had no CPU. */
      agentRunQueueMsPerSecond: msPerSecond('waitSeconds'),
    };
  };
}
