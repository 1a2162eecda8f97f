import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentOptions } from '../test/support/cluster/agent.js';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Metrics } from '../test/support/cluster/metrics.js';
import { waitFor } from '../test/support/wait-for.js';
import type { Figures } from './figures.js';
import type { Fleet } from './fleet.js';
import type { Options } from './options.js';
import { profiled, saveProfile } from './profile.js';
import { sum } from './stats.js';
import { agentMemory, cpuSeconds, podCgroup } from './usage.js';
import { measure, type Window } from './window.js';

export interface Load<Name extends string> {
  window: Window<Name | 'nsprobe'>;
  /** Its memory, and what its own metrics say. */
  figures: Figures;
}

/**
 * Measures nsprobe's whole pod, with nothing taken off as idle cost, and `clocks` in the same window.
 * Each load gets a new agent, which writes every condition itself and inherits no heap or compiled code.
 */
export async function underLoad<Name extends string = never>(
  cluster: Cluster,
  fleet: Fleet,
  probes: Record<string, object>,
  options: Options,
  clocks = {} as Record<Name, () => number>,
  agentOptions: AgentOptions = options.profile ? profiled(cluster, options.agentEnv) : { env: options.agentEnv },
): Promise<Load<Name>> {
  const { agent } = cluster;
  const names = Object.keys(probes);
  await fleet.annotate(probes);
  const pod = await agent.deploy(agentOptions);
  const allPass = async () => (await agent.metrics()).sum('nsprobe_probe_status') === fleet.pods.length * names.length;
  await waitFor('every probe to pass', allPass, { intervalMs: 1000 }).catch(async (error: unknown) => {
    throw new Error(
      `${String(error)}. If they time out, the machine is too small for this many --pods.\n${(await agent.logs()).slice(-4000)}`,
    );
  });
  await sleep(options.warmup * 1000);

  const before = await agent.metrics();
  const began = process.hrtime.bigint();
  const window = await measure<Name | 'nsprobe'>(options.seconds, {
    ...clocks,
    nsprobe: () => cpuSeconds(cluster, podCgroup(pod)),
  });
  const after = await agent.metrics();
  const increase = (name: string, labels?: Record<string, string>) =>
    after.sum(name, labels) - before.sum(name, labels);
  const restarts = sum((await agent.pod()).status!.containerStatuses!.map(({ restartCount }) => restartCount));
  const figures = {
    ...(await agentMemory(cluster)),
    attempts: increase('nsprobe_probe_total'),
    ownLatenessMs: reportedLagP99Ms(before, after),
    apiRequests: agent.requests(window.since).filter(({ verb }) => verb !== 'watch').length,
    faults: increase('nsprobe_probe_total', { result: 'failed' }) + increase('nsprobe_agent_errors_total') + restarts,
  };
  await agent.stop();
  if (options.profile)
    saveProfile(cluster, `${options.out}/${fleet.ns.name}-${names[0]!}.cpuprofile`, began, window.seconds * 1000);
  return { window, figures };
}

/** The upper bound of the bucket that holds the 99th percentile. */
function reportedLagP99Ms(before: Metrics, after: Metrics): number {
  const name = 'nsprobe_schedule_lag_seconds_bucket';
  const buckets = after.select(name).map(({ labels, value }) => ({
    bound: Number(labels.le!.replace('Inf', 'Infinity')),
    count: value - before.sum(name, labels),
  }));
  return (buckets.find(({ count }) => count >= 0.99 * buckets.at(-1)!.count)?.bound ?? NaN) * 1000;
}
