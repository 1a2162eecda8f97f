// How long a pod stays Ready once its container has been killed, with every timing field at its default.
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

/** Long enough for kubelet to have restarted the last pod, which would otherwise slow both sides. */
const BETWEEN_KILLS_MS = 3000;
/** How often kubelet asks the runtime which containers have exited. */
const RELIST_MS = 1000;

/** In seconds, until a watch sees the pod's Ready condition False. The two sides take turns. */
export async function killToUnready(cluster: Cluster, options: Options): Promise<Figures> {
  step('Measuring the time from a container being killed to the pod being unready');
  await cluster.agent.deploy({ env: options.agentEnv });
  const ns = await cluster.createNamespace('bench-crash');
  const app = { listen: [`0.0.0.0:${PORT}`] };
  for (let index = 0; index < options.readyPods; index++) {
    await ns.createPod(`kubelet-${index}`, { app: { ...app, readinessProbe: PROBES.http() } });
    await ns.createPod(`nsprobe-${index}`, { app, probes: { ready: PROBES.http() } });
  }
  await ns.waitForReadyPods(2 * options.readyPods);
  const unreadyAt = new Map<string, number>();
  const stopWatching = await cluster.api.watch(`${ns.path}/pods`, (pod: V1Pod) => {
    if (!isReady(pod) && !unreadyAt.has(pod.metadata!.name!)) unreadyAt.set(pod.metadata!.name!, performance.now());
  });

  const seconds = { kubelet: [] as number[], nsprobe: [] as number[] };
  for (let index = 0; index < options.readyPods; index++) {
    for (const side of ['kubelet', 'nsprobe'] as const) {
      const name = `${side}-${index}`;
      const { pid } = await ns.mainProcess(name);
      // The kills are spread over kubelet's cycle, so that neither side gains from its phase.
      await sleep(BETWEEN_KILLS_MS + ((index + 0.5) / options.readyPods) * RELIST_MS);
      if (unreadyAt.has(name)) throw new Error(`${name} was unready before it was killed`);
      const killedAt = performance.now();
      await cluster.node.kill(pid, 'SIGKILL');
      seconds[side].push(((await waitFor(`${name} to be unready`, () => unreadyAt.get(name))) - killedAt) / 1000);
    }
  }
  stopWatching();
  await cluster.agent.stop();
  await ns.remove();
  return compared(seconds);
}
