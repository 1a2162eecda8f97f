// How long a pod waits to be Ready once its port is open, with every timing field at its default.
import type { V1Pod } from '@kubernetes/client-node';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { isReady } from '../test/support/cluster/pods.js';
import { step } from '../test/support/progress.js';
import { waitFor } from '../test/support/wait-for.js';
import type { Figures } from './figures.js';
import { PORT, PROBES } from './fleet.js';
import type { Options } from './options.js';
import { compared } from './stats.js';

const EARLIEST_OPEN_MS = 2000;
const DEFAULT_PERIOD_MS = 10_000;

/** In seconds. Ports open at times spread evenly over one period, so neither side gains from its phase. */
export async function portOpenToReady(cluster: Cluster, options: Options): Promise<Figures> {
  step('Measuring the time from a port opening to the pod being Ready');
  await cluster.agent.deploy({ env: options.agentEnv });
  const ns = await cluster.createNamespace('bench-ready');
  const readyAt = new Map<string, number>();
  const stopWatching = await cluster.api.watch(`${ns.path}/pods`, (pod: V1Pod) => {
    if (isReady(pod) && !readyAt.has(pod.metadata!.name!)) readyAt.set(pod.metadata!.name!, Date.now());
  });
  for (let index = 0; index < options.readyPods; index++) {
    const listenAfterMs = EARLIEST_OPEN_MS + ((index + 0.5) / options.readyPods) * DEFAULT_PERIOD_MS;
    const app = { listen: [`0.0.0.0:${PORT}`], listenAfterMs };
    await ns.createPod(`kubelet-${index}`, { app: { ...app, readinessProbe: PROBES.http() } });
    await ns.createPod(`nsprobe-${index}`, { app, probes: { ready: PROBES.http() } });
    // Pods started all at once would measure a saturated kubelet.
    await sleep(1000);
  }
  await waitFor('every pod to be Ready', () => readyAt.size === 2 * options.readyPods);
  stopWatching();

  const waits = async (side: string) => {
    const pods = [...readyAt].filter(([name]) => name.startsWith(side));
    const seconds = pods.map(
      async ([name, time]) => (time - (await (await ns.app(name)).stats()).listeningSince) / 1000,
    );
    return Promise.all(seconds);
  };
  const result = compared({ kubelet: await waits('kubelet'), nsprobe: await waits('nsprobe') });
  await cluster.agent.stop();
  await ns.remove();
  return result;
}
