// A probe through the relay against an exec probe, in the same kind of gVisor sandbox and at the same period.
import type { V1Pod } from '@kubernetes/client-node';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { TEST_IMAGE } from '../test/support/cluster/images/test-image.js';
import { IN_GVISOR } from '../test/support/cluster/node/gvisor.js';
import type { PodOptions } from '../test/support/cluster/pods.js';
import { installWithSandboxes } from '../test/support/cluster/sandboxes.js';
import { uninstallChart } from '../test/support/deploy/release.js';
import { step } from '../test/support/progress.js';
import { cpuMsPerProbe, type Figures } from './figures.js';
import { Fleet, PORT } from './fleet.js';
import type { Options } from './options.js';
import { sum } from './stats.js';
import { cpuSeconds, kubeletsPasses, podCgroup, pssMiB } from './usage.js';
import { measure } from './window.js';

const host = '127.0.0.1';
const TIMING = { periodSeconds: 1, timeoutSeconds: 5 };
const APP = { name: 'app', image: TEST_IMAGE, command: ['app', host, String(PORT)] };

/** Each side costs what kubelet, containerd and the sandboxes use beyond their idle cost, the server's work included. */
export async function inSandbox(cluster: Cluster, options: Options): Promise<Figures> {
  await installWithSandboxes(cluster);
  const agentPod = await cluster.agent.pod();
  const pssOf = ({ metadata }: V1Pod) =>
    sum(
      cluster.node
        .processes()
        .flatMap(({ pid, cgroups }) => (cgroups.includes(metadata!.uid!) ? pssMiB(cluster, pid) : [])),
    );

  async function side(what: string, pod: PodOptions, passes: (fleet: Fleet) => Promise<number>) {
    const fleet = await Fleet.create(cluster, options.execPods, { containers: [APP], spec: IN_GVISOR, ...pod });
    step(`Measuring sandboxes with ${what}`);
    await sleep((options.warmup / 2) * 1000);
    const before = await passes(fleet);
    const { used, seconds } = await measure(options.seconds, {
      node: () => sum(['kubelet', 'containerd', ...fleet.pods.map(podCgroup)].map((each) => cpuSeconds(cluster, each))),
      nsprobe: () => cpuSeconds(cluster, podCgroup(agentPod)),
    });
    const count = (await passes(fleet)) - before;
    const podMiB = sum(fleet.pods.map(pssOf)) / fleet.pods.length;
    const tunnels = cluster.node.processes().filter(({ name }) => name === 'nsprobe-tunnel');
    const tunnelMiB = sum(tunnels.map(({ pid }) => pssMiB(cluster, pid))) / fleet.pods.length;
    await fleet.ns.remove();
    return { ...used, seconds, count, podMiB, tunnelMiB };
  }

  const idle = await side('no probe', {}, () => Promise.resolve(0));
  const command = ['wget', '-q', '-O', '/dev/null', `http://${host}:${PORT}/healthz`];
  const containers = [{ ...APP, readinessProbe: { exec: { command }, ...TIMING } }];
  const exec = await side('an exec probe', { containers }, ({ ns }) => kubeletsPasses(cluster, ns.name));
  const probes = { ready: { httpGet: { host, port: PORT, path: '/healthz' }, ...TIMING } };
  const relay = await side('the relay', { probes }, async () =>
    (await cluster.agent.metrics()).sum('nsprobe_probe_total', { result: 'successful' }),
  );
  await uninstallChart(cluster);

  const idleCores = idle.node / idle.seconds;
  const kubeletMs = cpuMsPerProbe(exec.node, exec.seconds, exec.count, idleCores);
  const nsprobeMs = cpuMsPerProbe(relay.node + relay.nsprobe, relay.seconds, relay.count, idleCores);
  const memory = { sidecarMiB: relay.podMiB - idle.podMiB, tunnelMiB: relay.tunnelMiB };
  return { nsprobeMs, kubeletMs, timesCheaper: kubeletMs / nsprobeMs, ...memory };
}
