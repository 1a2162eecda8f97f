// What the agent costs and how it behaves under a steady load. Nothing is taken off as idle cost.
import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/cluster/cluster.js';
import type { Metrics } from '../test/cluster/metrics.js';
import { step } from '../test/support/progress.js';
import { waitFor } from '../test/support/wait-for.js';
import { type Cost, cost } from './cost.js';
import { type Fleet, PROBES } from './fleet.js';
import type { Handler, Options } from './options.js';
import { profiled, saveProfile } from './profile.js';
import { lateness, quantile, type Spread, spread, sum } from './stats.js';
import { agentMemory, cpuSeconds, type Memory, podCgroup } from './usage.js';

export interface Load extends Cost {
  pods: number;
  duePerSecond: number;
  memory: Memory;
  latenessP99Ms: number;
  /** The upper bound of the bucket of nsprobe_schedule_lag_seconds that holds the 99th percentile. */
  reportedLagP99Ms: number;
  /** Other than watches. */
  apiRequests: number;
  failedProbes: number;
  agentErrors: number;
  restarts: number;
  resources?: V1ResourceRequirements;
}

const CLOCK_TICK_MS = 10;

/** Starts a new agent, so that no load inherits another's heap or compiled code, and stops it afterwards. */
export async function nsprobeLoad(
  cluster: Cluster,
  fleet: Fleet,
  handler: Handler,
  periodSeconds: number,
  options: Options,
): Promise<Load> {
  const { agent } = cluster;
  const pods = fleet.pods.length;
  step(`Measuring nsprobe's ${handler} probes: ${pods} pods, every ${periodSeconds} s`);
  await fleet.annotate({ ...PROBES[handler], periodSeconds });
  const pod = await agent.deploy(options.profile ? profiled(cluster, options.agentEnv) : { env: options.agentEnv });
  await waitFor('every probe to pass', async () => (await agent.metrics()).sum('nsprobe_probe_status') === pods, {
    intervalMs: 1000,
  });
  await sleep(options.warmup * 1000);

  const before = await agent.metrics();
  const [since, monotonicSince] = [Date.now(), process.hrtime.bigint()];
  const windows = await fleet.measure(options, () => cpuSeconds(cluster, podCgroup(pod)));
  const until = since + options.repeats * options.seconds * 1000;
  const memory = await agentMemory(cluster);
  const after = await agent.metrics();
  const increase = (name: string, labels?: Record<string, string>) =>
    after.sum(name, labels) - before.sum(name, labels);
  const arrivals = (await fleet.arrivals(since)).map((times) => times.filter((time) => time < until));
  const duePerSecond = pods / periodSeconds;
  const load = {
    ...cost(windows, duePerSecond),
    pods,
    duePerSecond,
    memory,
    latenessP99Ms: quantile(
      arrivals.flatMap((times) => lateness(times, periodSeconds * 1000)),
      0.99,
    ),
    reportedLagP99Ms: reportedLagP99Ms(before, after),
    apiRequests: agent.requests(since).filter(({ verb }) => verb !== 'watch').length,
    failedProbes: increase('nsprobe_probe_total', { result: 'failed' }),
    agentErrors: increase('nsprobe_agent_errors_total'),
    restarts: sum((await agent.pod()).status!.containerStatuses!.map(({ restartCount }) => restartCount)),
    resources: pod.spec!.containers[0]!.resources,
  };
  step(
    `  ${load.cpuMsPerProbe.values.map((ms) => ms.toFixed(3)).join(', ')} ms a probe; ${memory.pssMiB.toFixed(1)} MiB`,
  );
  await agent.stop();
  if (options.profile)
    saveProfile(cluster, `${options.out}/${handler}-${pods}.cpuprofile`, monotonicSince, until - since);
  return load;
}

function reportedLagP99Ms(before: Metrics, after: Metrics): number {
  const name = 'nsprobe_schedule_lag_seconds_bucket';
  const buckets = after.select(name).map(({ labels, value }) => ({
    bound: Number(labels.le!.replace('Inf', 'Infinity')),
    count: value - before.sum(name, labels),
  }));
  return (buckets.find(({ count }) => count >= 0.99 * buckets.at(-1)!.count)?.bound ?? NaN) * 1000;
}

/** The memory of an agent with no pod to probe. */
export async function emptyAgentMemory(cluster: Cluster, options: Options): Promise<Memory> {
  await cluster.agent.deploy({ env: options.agentEnv });
  const memory = await agentMemory(cluster);
  await cluster.agent.stop();
  return memory;
}

/** Seconds from the start of the agent's process until the last pod has seen a probe, at a period of 1 s. */
export async function startToAllProbed(cluster: Cluster, fleet: Fleet, options: Options): Promise<Spread> {
  step("Measuring the agent's start");
  await fleet.annotate({ ...PROBES.http, periodSeconds: 1 });
  const seconds: number[] = [];
  while (seconds.length < options.repeats) {
    await cluster.agent.deploy({ env: options.agentEnv });
    const pid = await cluster.agent.pid();
    const { startedAt } = cluster.node.processes().find((each) => each.pid === pid)!;
    const started = Date.now() - uptime() * 1000 + startedAt * CLOCK_TICK_MS;
    const firsts = await waitFor(
      'every pod to be probed',
      async () => {
        const arrivals = await fleet.arrivals(started);
        return arrivals.every((times) => times.length > 0) && arrivals.map((times) => times[0]!);
      },
      { intervalMs: 2000 },
    );
    seconds.push((Math.max(...firsts) - started) / 1000);
    await cluster.agent.stop();
  }
  return spread(seconds);
}
