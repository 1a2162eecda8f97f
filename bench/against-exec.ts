// A handler against the exec probe that it replaces, on real servers.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { hostPrograms } from '../test/support/cluster/host-programs.js';
import type { PodOptions } from '../test/support/cluster/pods.js';
import { step } from '../test/support/progress.js';
import { underLoad } from './agent-load.js';
import { cpuMsPerProbe, type Figures } from './figures.js';
import { Fleet, PORT } from './fleet.js';
import type { Client, Options } from './options.js';
import { sum } from './stats.js';
import { cpuSeconds, kubeletsPasses, podCgroup } from './usage.js';
import { measure } from './window.js';

const host = '127.0.0.1';
/** Ten pods then make as many attempts as a node of a hundred, over which the agent's idle cost is spread. */
const PERIOD_SECONDS = 0.1;
const SETTLE_SECONDS = 3;

interface Replacement {
  command: string;
  handler: object;
  pod(cluster: Cluster): Promise<PodOptions>;
}

const REPLACEMENTS: Record<Client, Replacement> = {
  wget: {
    command: `wget -q -O /dev/null http://${host}:${PORT}/healthz`,
    handler: { httpGet: { host, port: PORT, path: '/healthz' } },
    pod: () => Promise.resolve({}),
  },
  redis: {
    command: 'redis-cli ping',
    handler: { redis: { host } },
    pod: async (cluster) => ({
      app: {
        image: await cluster.imageWith(['redis-cli', 'redis-server']),
        command: ['redis-server', '--dir', '/tmp'],
      },
    }),
  },
  postgres: {
    command: `pg_isready -h ${host} -U postgres`,
    handler: { postgres: { host } },
    pod: async (cluster) => {
      const { container, volumes } = await hostPrograms(cluster, 'postgres');
      const script = 'initdb -D /tmp/db -U postgres --no-sync --no-locale && exec postgres -D /tmp/db -k /tmp';
      return { app: { ...container, command: ['sh', '-c', script] }, spec: { volumes } };
    },
  },
};

/** An exec probe costs what kubelet, containerd and the pods use for it, less their idle cost and the servers' work. */
export async function againstExec(cluster: Cluster, client: Client, options: Options): Promise<Figures> {
  const { command, handler, ...replacement } = REPLACEMENTS[client];
  const pod = await replacement.pod(cluster);
  const exec = { exec: { command: command.split(' ') }, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 120 };
  const clocksOf = ({ pods }: Fleet) => ({
    node: () => cpuSeconds(cluster, 'kubelet') + cpuSeconds(cluster, 'containerd'),
    pods: () => sum(pods.map((each) => cpuSeconds(cluster, podCgroup(each)))),
  });

  const unprobed = await Fleet.create(cluster, options.execPods, { ...pod, app: { ...pod.app, startupProbe: exec } });
  step(`Measuring nsprobe in place of ${command}`);
  await sleep(SETTLE_SECONDS * 1000);
  const idle = await measure(options.seconds / 2, clocksOf(unprobed));
  const probes = { ready: { ...handler, periodSeconds: PERIOD_SECONDS } };
  const { window, figures } = await underLoad(cluster, unprobed, probes, options, clocksOf(unprobed));
  await unprobed.ns.remove();
  const nsprobeMs = cpuMsPerProbe(window.used.nsprobe, window.seconds, figures.attempts!);
  const serverMs = cpuMsPerProbe(window.used.pods, window.seconds, figures.attempts!, idle.used.pods / idle.seconds);

  const probed = await Fleet.create(cluster, options.execPods, { ...pod, app: { ...pod.app, readinessProbe: exec } });
  step(`Measuring ${command}`);
  const passes = () => kubeletsPasses(cluster, probed.ns.name);
  await sleep(SETTLE_SECONDS * 1000);
  const before = await passes();
  const { used, seconds } = await measure(options.seconds / 2, clocksOf(probed));
  const count = (await passes()) - before;
  await probed.ns.remove();
  const idleCores = (idle.used.node + idle.used.pods) / idle.seconds;
  const kubeletMs = cpuMsPerProbe(used.node + used.pods, seconds, count, idleCores) - serverMs;
  return { ...figures, nsprobeMs, kubeletMs, timesCheaper: kubeletMs / nsprobeMs };
}
