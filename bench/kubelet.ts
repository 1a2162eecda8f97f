// What kubelet's own probes cost: the CPU used with them, less the CPU used with the same pods and no probes.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/cluster/cluster.js';
import { step } from '../test/support/progress.js';
import { type Cost, cost, idleCores } from './cost.js';
import { Fleet, PROBES, type Window } from './fleet.js';
import type { Handler, Options } from './options.js';
import { sum } from './stats.js';
import { cpuSeconds, podCgroup, processCpuSeconds } from './usage.js';

async function measure(what: string, fleet: Fleet, options: Options, clock: () => number): Promise<Window[]> {
  step(`Measuring ${what}`);
  await sleep((options.warmup * 1000) / 2);
  return fleet.measure(options, clock);
}

/** In cores. `fleet` must have no probes. */
export async function kubeletIdle(cluster: Cluster, fleet: Fleet, options: Options): Promise<number> {
  return idleCores(await measure('kubelet with no probes', fleet, options, () => cpuSeconds(cluster, 'kubelet')));
}

export async function kubeletCost(cluster: Cluster, handler: Handler, idle: number, options: Options): Promise<Cost> {
  const fleet = await Fleet.create(cluster, options.pods, { ...PROBES[handler], periodSeconds: 1 });
  const windows = await measure(`kubelet's ${handler} probes`, fleet, options, () => cpuSeconds(cluster, 'kubelet'));
  await fleet.ns.remove();
  return cost(windows, options.pods, idle);
}

/** Counts kubelet, containerd with its shims and runc, and all that runs in the pods but the servers themselves. */
export async function execCost(cluster: Cluster, options: Options): Promise<Cost> {
  const run = async (what: string, probe?: object) => {
    const fleet = await Fleet.create(cluster, options.execPods, probe);
    const servers = await Promise.all(fleet.pods.map(({ metadata }) => fleet.ns.mainProcess(metadata!.name!)));
    const cgroups = ['kubelet', 'containerd', ...fleet.pods.map(podCgroup)];
    const clock = () =>
      sum(cgroups.map((cgroup) => cpuSeconds(cluster, cgroup))) -
      sum(servers.map(({ pid }) => processCpuSeconds(cluster, pid)));
    const windows = await measure(what, fleet, options, clock);
    await fleet.ns.remove();
    return windows;
  };
  const idle = idleCores(await run('kubelet and containerd with no probes'));
  return cost(await run('exec probes', { ...PROBES.exec, periodSeconds: 1 }), options.execPods, idle);
}
