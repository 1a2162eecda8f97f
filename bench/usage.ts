// What things cost, as the kernel counts it.
import type { V1Pod } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../src/util/errors.js';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { Metrics } from '../test/support/cluster/metrics.js';
import { accountingCgroup, CGROUP_V2, cgroupCpuSeconds } from '../test/support/cluster/node/cgroups.js';
import { sum } from './stats.js';

const MIB = 1024 * 1024;

/** A pod's cgroup, relative to the cluster's. */
export function podCgroup({ metadata, status }: V1Pod): string {
  const qos = status!.qosClass === 'Guaranteed' ? '' : status!.qosClass!.toLowerCase();
  return join('kubepods', qos, `pod${metadata!.uid!}`);
}

/** `cgroup` is a service's name or a `podCgroup`. Threads, children and processes that have ended all count. */
export function cpuSeconds({ node }: Cluster, cgroup: string): number {
  return cgroupCpuSeconds(accountingCgroup(node.state, cgroup));
}

/** Zero for a process that has ended. */
export function pssMiB({ node }: Pick<Cluster, 'node'>, pid: number): number {
  try {
    return Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`${node.proc}/${pid}/smaps_rollup`, 'utf8'))?.[1] ?? 0) / 1024;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return 0;
    throw error;
  }
}

export async function kubeletsPasses({ api, node }: Cluster, namespace: string): Promise<number> {
  const page = await api.text('GET', `/api/v1/nodes/${node.name}/proxy/metrics/probes`);
  return new Metrics(page).sum('prober_probe_total', { namespace, result: 'successful' });
}

export interface Memory {
  /** The agent, its supervisor, the launcher and the helpers. */
  pssMiB: number;
  helpersPssMiB: number;
  /** The most that has counted against the pod's memory limit, kernel memory included. */
  cgroupPeakMiB: number;
}

export async function agentMemory({ agent, node }: Cluster): Promise<Memory> {
  const pss = (pid: number) => pssMiB({ node }, pid);
  const helpersPssMiB = sum(agent.helpers().map(({ pid }) => pss(pid)));
  const agentPid = await agent.pid();
  const supervisorPid = node.processes().find(({ pid }) => pid === agentPid)!.parent;
  const cgroup = accountingCgroup(node.state, podCgroup(await agent.pod()));
  const peak = CGROUP_V2
    ? join(cgroup, 'memory.peak')
    : join(cgroup.replace('cpuacct', 'memory'), 'memory.max_usage_in_bytes');
  return {
    pssMiB: pss(agentPid) + pss(supervisorPid) + pss(await agent.pid('launcher')) + helpersPssMiB,
    helpersPssMiB,
    cgroupPeakMiB: Number(readFileSync(peak, 'utf8')) / MIB,
  };
}
