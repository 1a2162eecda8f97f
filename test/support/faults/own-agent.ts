// Agents that a test has to itself, each behind an API proxy that shows it one namespace.
import type { V1DaemonSet, V1PodSpec } from '@kubernetes/client-node';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cluster, type NodeProcess, waitFor } from '../cluster/index.js';
import { kubeconfigFor } from '../cluster/node/configure.js';
import { renderChart } from '../deploy/chart.js';
import { tokenBoundTo } from './account.js';
import { CalmNamespace } from './calm-namespace.js';

export interface OwnAgent {
  readonly pid: number;
  /** For `cluster.agent.metrics`. */
  readonly url: string;
  launcher(): NodeProcess | undefined;
  log(): Promise<string>;
  /** With SIGTERM. Resolves when it has ended. */
  stop(): Promise<unknown>;
}

export interface PodAgentOptions {
  /** The chart's. */
  values?: object;
  patch?: (spec: V1PodSpec) => void;
}

/** The pod of the chart's DaemonSet, without its labels. */
export async function startPodAgent(name: string, apiUrl: string, options: PodAgentOptions): Promise<OwnAgent> {
  const { api, node } = cluster;
  const ns = new CalmNamespace(cluster, 'nsprobe');
  const daemonSet = (await renderChart(options.values))('DaemonSet') as V1DaemonSet;
  const spec = { ...daemonSet.spec!.template.spec!, nodeName: node.name };
  const { hostname, port } = new URL(apiUrl);
  spec.containers[0]!.env!.push(
    { name: 'KUBERNETES_SERVICE_HOST', value: hostname },
    { name: 'KUBERNETES_SERVICE_PORT', value: port },
    // Tests freeze these agents to see what they make of it afterwards.
    { name: 'NSPROBE_FREEZE_SECONDS', value: '600' },
  );
  options.patch?.(spec);
  await api.post(`${ns.path}/pods`, { metadata: { name }, spec });
  const { metadata, status } = await ns.waitForRunning(name);
  const isOurs = ({ cgroups }: NodeProcess) => cgroups.includes(metadata!.uid!);
  return {
    pid: (await ns.supervisedProcess(name, 'agent')).pid,
    url: `http://${status!.podIP!}:9797`,
    launcher: () => node.processes().find((each) => each.name === 'nsprobe-launch' && isOurs(each)),
    log: () => ns.logs(name, 'agent'),
    stop: async () => {
      await api.delete(ns.podPath(name));
      await waitFor('the agent to end', () => !node.processes().some(isOurs), { intervalMs: 400 });
    },
  };
}

/** Mounts a file or folder of the node in the agent's container, in place of what is there. */
export function mountInAgent(spec: V1PodSpec, path: string, mountPath: string): void {
  const agent = spec.containers[0]!;
  spec.volumes!.push({ name: 'from-node', hostPath: { path } });
  agent.volumeMounts = [
    ...agent.volumeMounts!.filter((mount) => mount.mountPath !== mountPath),
    { name: 'from-node', mountPath },
  ];
}

/** `sudo nsprobe agent`, which starts a launcher of its own. */
export async function startRootAgent(name: string, apiUrl: string, helperFile: string): Promise<OwnAgent> {
  const { node } = cluster;
  const kubeconfig = join(node.state, `${name}.kubeconfig`);
  writeFileSync(kubeconfig, JSON.stringify(kubeconfigFor(node.state, await tokenBoundTo('Node', node.name), apiUrl)));
  const flags = ['--node-name', node.name, '--kubeconfig', kubeconfig, '--metrics-address=127.0.0.1:0'];
  const agent = await node.spawn([process.execPath, 'bin/nsprobe.js', 'agent', ...flags], {
    env: { NSPROBE_HELPER: helperFile },
  });
  const port = await waitFor('the agent to start', () => /"port":(\d+)/.exec(agent.output())?.[1]);
  return {
    pid: agent.pid,
    url: `http://127.0.0.1:${port}`,
    launcher: () => node.processes().find(({ name, parent }) => name === 'nsprobe-launch' && parent === agent.pid),
    log: () => Promise.resolve(agent.output()),
    stop: () => agent.stop('SIGTERM'),
  };
}
