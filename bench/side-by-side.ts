// Both probers on the same pods, in the same window, each with two probes a pod every second.
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentOptions } from '../test/support/cluster/agent.js';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { step } from '../test/support/progress.js';
import { underLoad } from './agent-load.js';
import { cpuMsPerProbe, type Figures } from './figures.js';
import { Fleet, KUBELETS_PORT, PORT, PROBES } from './fleet.js';
import { type Handler, HELD_TO_RELEASE, type Options } from './options.js';
import { releasedAgent } from './released-agent.js';
import { arrivalsIn, httpsServer, TEST_APP, THINKING_APP } from './servers.js';
import { cpuSeconds } from './usage.js';
import { measure } from './window.js';

/** Kubelet is busy with new pods for a while after they are Ready. */
const SETTLE_SECONDS = 10;

/** The share of a core that kubelet takes for a fleet that it does not probe. */
export async function kubeletIdleCores(cluster: Cluster, options: Options): Promise<number> {
  step('Measuring kubelet with no probes');
  await sleep(SETTLE_SECONDS * 1000);
  const { used, seconds } = await measure(options.seconds, { kubelet: () => cpuSeconds(cluster, 'kubelet') });
  return used.kubelet / seconds;
}

export async function sideBySide(
  cluster: Cluster,
  handler: Handler,
  idleCores: number,
  options: Options,
): Promise<Figures> {
  const server = handler === 'https' ? await httpsServer(cluster) : handler === 'think' ? THINKING_APP : TEST_APP;
  const [ours, theirs] = [PORT, KUBELETS_PORT].map((port) => ({ ...PROBES[handler](port), periodSeconds: 1 })) as [
    object,
    object,
  ];
  // While a hundred pods start, one may be slow to answer.
  const livenessProbe = { ...theirs, failureThreshold: 1000 };
  const fleet = await Fleet.create(cluster, options.pods, {
    app: { ...server.app, readinessProbe: theirs, livenessProbe },
  });

  step(`Measuring both sides' ${handler} probes`);
  const clocks = { kubelet: () => cpuSeconds(cluster, 'kubelet') };
  const measureOne = async (settings: Options, agent?: AgentOptions) => {
    const load = await underLoad(cluster, fleet, { ready: ours, second: ours }, settings, clocks, agent);
    const { window, figures } = load;
    const [byUs, byKubelet] = [
      (await arrivalsIn(window, fleet, server, PORT)).flat().length,
      (await arrivalsIn(window, fleet, server, KUBELETS_PORT)).flat().length,
    ];
    const nsprobeMs = cpuMsPerProbe(window.used.nsprobe, window.seconds, byUs);
    const kubeletMs = cpuMsPerProbe(window.used.kubelet, window.seconds, byKubelet, idleCores);
    const deliveredPercent = (100 * Math.min(byUs, byKubelet)) / (2 * options.pods * window.seconds);
    return { ...figures, nsprobeMs, kubeletMs, ratio: nsprobeMs / kubeletMs, deliveredPercent };
  };
  const today = await measureOne(options);
  const isCompared = options.againstRelease && HELD_TO_RELEASE.includes(handler);
  const released = isCompared && (await measureOne({ ...options, profile: false }, await releasedAgent(cluster)));
  await fleet.ns.remove();
  if (!released) return today;
  // Two agents cannot share a node, so each is held against kubelet in its own window, and the machine's drift cancels.
  return {
    ...today,
    releaseMs: released.nsprobeMs,
    releaseRatio: released.ratio,
    ofRelease: today.ratio / released.ratio,
  };
}
