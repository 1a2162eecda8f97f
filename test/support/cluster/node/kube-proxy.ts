import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { waitFor } from '../../wait-for.js';
import type { Cluster } from '../cluster.js';
import { locate, tool } from '../tools/index.js';
import { SERVICE_RANGES } from './addresses.js';
import type { Spawned, TestNode } from './node.js';

const PROGRAMS = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);

const programFolder = (node: TestNode) => join(node.state, 'iptables');

async function iptablesEnvironment(node: TestNode): Promise<NodeJS.ProcessEnv> {
  const { libraryPath } = await locate('xtables-legacy-multi');
  return {
    PATH: `${programFolder(node)}:${process.env.PATH ?? ''}`,
    LD_LIBRARY_PATH: libraryPath.join(':'),
    // A fetched iptables is not where it expects its extensions.
    XTABLES_LIBDIR: libraryPath.map((path) => join(path, 'xtables')).find(existsSync),
  };
}

/** Makes Services' addresses work from the first node, as `node.connect` uses them. */
export async function startKubeProxy(cluster: Cluster): Promise<Spawned> {
  const { node } = cluster;
  const { binary } = await locate('xtables-legacy-multi');
  mkdirSync(programFolder(node));
  for (const name of PROGRAMS) symlinkSync(binary, join(programFolder(node), name));
  const env = await iptablesEnvironment(node);
  // The API server listens on that Service's address itself, and its connections would break.
  await cluster.kubectl(['label', 'service/kubernetes', 'service.kubernetes.io/service-proxy-name=none']);
  await node.run([await tool('ip'), 'route', 'add', SERVICE_RANGES[0], 'dev', 'node0']);
  const flags = [
    `--kubeconfig=${node.kubeconfig}`,
    '--proxy-mode=iptables',
    '--masquerade-all',
    // The defaults of these would change settings of the whole machine.
    '--conntrack-max-per-core=0',
    '--conntrack-tcp-timeout-established=0',
    '--conntrack-tcp-timeout-close-wait=0',
    '--oom-score-adj=0',
  ];
  const proxy = await node.spawn([await tool('kube-proxy'), ...flags], { env });
  await waitFor('kube-proxy', async () => {
    const response = await node.http('http://127.0.0.1:10256/healthz').catch(() => undefined);
    if (response?.status !== 200) throw new Error(proxy.output());
    return true;
  });
  return proxy;
}

/**
 * Waits until kube-proxy forwards a Service's address. The kernel remembers an earlier connection as untranslated for
 * two minutes, in which any other that draws the same source port fails too.
 */
export async function waitForForwarding(node: TestNode, clusterIP: string): Promise<void> {
  const env = await iptablesEnvironment(node);
  const isForwarded = async () =>
    (await node.run(['iptables-save', '-t', 'nat'], { env })).stdout.includes(`-d ${clusterIP}/32`);
  await waitFor(`kube-proxy to forward ${clusterIP}`, isForwarded, { intervalMs: 200 });
}
