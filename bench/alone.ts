// The agent's own figures, on a fleet that kubelet does not probe.
import { uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { step } from '../test/support/progress.js';
import { waitFor } from '../test/support/wait-for.js';
import { underLoad } from './agent-load.js';
import { cpuMsPerProbe, type Figures } from './figures.js';
import { type Fleet, PROBES } from './fleet.js';
import type { Options } from './options.js';
import { arrivalsIn, TEST_APP } from './servers.js';
import { lateness, quantile } from './stats.js';
import { agentMemory } from './usage.js';

const CLOCK_TICK_MS = 10;
/** V8 gives back the memory of its start once it has been idle for 8 s. */
const SETTLE_MS = 15_000;

/** One HTTP probe a pod. */
export async function steadyLoad(
  cluster: Cluster,
  fleet: Fleet,
  periodSeconds: number,
  options: Options,
): Promise<Figures> {
  step(`Measuring nsprobe alone: ${fleet.pods.length} pods, every ${periodSeconds} s`);
  const { window, figures } = await underLoad(cluster, fleet, { ready: { ...PROBES.http(), periodSeconds } }, options);
  const arrivals = await arrivalsIn(window, fleet, TEST_APP);
  const count = arrivals.flat().length;
  return {
    ...figures,
    nsprobeMs: cpuMsPerProbe(window.used.nsprobe, window.seconds, count),
    deliveredPercent: (100 * count * periodSeconds) / (fleet.pods.length * window.seconds),
    latenessMs: quantile(
      arrivals.flatMap((times) => lateness(times, periodSeconds * 1000)),
      0.99,
    ),
  };
}

export async function withNoPods(cluster: Cluster, options: Options): Promise<Figures> {
  await cluster.agent.deploy({ env: options.agentEnv });
  await sleep(SETTLE_MS);
  const memory = await agentMemory(cluster);
  await cluster.agent.stop();
  return { ...memory };
}

/** From the start of the agent's process until the last pod has seen a probe. The fleet must have its probes. */
export async function secondsToAllProbed(cluster: Cluster, fleet: Fleet, options: Options): Promise<number> {
  step("Measuring the agent's start");
  await cluster.agent.deploy({ env: options.agentEnv });
  const pid = await cluster.agent.pid();
  const { startedAt } = cluster.node.processes().find((each) => each.pid === pid)!;
  const since = Date.now() - uptime() * 1000 + startedAt * CLOCK_TICK_MS;
  const firstOfEach = async () => {
    const arrivals = await arrivalsIn({ since, until: Infinity }, fleet, TEST_APP);
    return arrivals.every((times) => times.length > 0) && arrivals.map((times) => times[0]!);
  };
  const firsts = await waitFor('every pod to be probed', firstOfEach, { intervalMs: 2000 });
  await cluster.agent.stop();
  return (Math.max(...firsts) - since) / 1000;
}
