import type { Cluster } from '../test/cluster/cluster.js';
import { tool } from '../test/cluster/tools/index.js';

/** Installs the agent as the install guide does, with the chart's default values, and waits until it is Ready. */
export async function installChart(cluster: Cluster): Promise<void> {
  await Promise.all([cluster.agent.loadImage(), cluster.kubectl(['apply', '-f', 'deploy/namespace.yaml'])]);
  await cluster.node.run([await tool('helm'), 'install', 'nsprobe', 'deploy/chart', '--namespace=nsprobe']);
  await cluster.agent.waitForReady();
}
