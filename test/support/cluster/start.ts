import type { V1Node } from '@kubernetes/client-node';
import { once } from 'node:events';
import { run } from '../run.js';
import { rootProblem } from '../skip.js';
import { waitFor } from '../wait-for.js';
import type { Api } from './api.js';
import { Cluster } from './cluster.js';
import { testImageArchive } from './images/test-image.js';
import { FIRST_NODE, type IpFamilies, SECOND_NODE } from './node/addresses.js';
import { bootNode, HELPER_PROGRAMS, stopAllNodes } from './node/boot.js';
import { configure, configureWorker, SERVICES } from './node/configure.js';
import { linkNodes } from './node/link.js';
import { TestNode } from './node/node.js';
import { ociRuntimeAt, toolAt, type Versions } from './node/versions.js';
import { onPath } from './tools/index.js';

export interface ClusterOptions {
  versions?: Versions;
  /** By default both, with IPv4 first. */
  ipFamilies?: IpFamilies;
}

export interface RunningCluster {
  cluster: Cluster;
  /** Resolves when nothing of the cluster is left. It also ends, and cleans up, if this process dies. */
  stop: () => Promise<void>;
}

export interface RunningNode {
  node: TestNode;
  stop: () => Promise<void>;
}

/** Why no cluster can run here, if none can. */
export async function clusterProblem(): Promise<string | undefined> {
  const problem = rootProblem();
  if (problem) return problem;
  const missing = ['unshare', 'nsenter', 'flock'].find((program) => !onPath(program));
  if (missing) return `${missing} is needed; install util-linux`;
  const { code, stderr } = await run(['unshare', '--net', '--mount', '--pid', '--fork', 'true'], {
    allowFailure: true,
  });
  return code === 0 ? undefined : `namespaces cannot be made here (${stderr.trim()}); use a host or a VM`;
}

/** Finds or fetches every program that a cluster of these versions runs. */
export async function findPrograms(versions: Versions): Promise<void> {
  const needed = [...SERVICES, ...HELPER_PROGRAMS, 'ctr', 'kubectl', 'host-local', 'openssl'] as const;
  await Promise.all([...needed.map((name) => toolAt(versions, name)), ociRuntimeAt(versions)]);
}

/** Starts a one-node cluster in namespaces of its own. Any number can run at once. */
export async function startCluster(
  report: (step: string) => void = () => undefined,
  { versions = {}, ipFamilies = ['IPv4', 'IPv6'] }: ClusterOptions = {},
): Promise<RunningCluster> {
  const problem = await clusterProblem();
  if (problem) throw new Error(`cannot start a test cluster: ${problem}`);

  report('Finding Kubernetes, etcd and containerd (fetched into the cache if they are not on PATH)');
  const [testImage] = await Promise.all([testImageArchive(), findPrograms(versions)]);

  const { state, stopNode } = await bootNode({ addresses: FIRST_NODE, ipFamilies, versions });
  let cluster: Cluster | undefined;
  const stop = async () => {
    await cluster?.node.close();
    await stopNode();
  };
  try {
    await configure(state);
    cluster = new Cluster(state);
    await startServices(cluster, testImage, report);
    return { cluster, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/**
 * Adds a node of the same versions, with the test image and the given docker-archives, and waits until it is Ready.
 * `stop` ends its processes and leaves its Node object. It also ends, and cleans up, if this process dies.
 */
export async function joinSecondNode(cluster: Cluster, images: readonly string[]): Promise<RunningNode> {
  const { ipFamilies, versions } = cluster.node;
  const { state, stopNode } = await bootNode({ addresses: SECOND_NODE, ipFamilies, versions });
  const node = new TestNode(state);
  const stop = async () => {
    await node.close();
    await stopNode();
  };
  try {
    await configureWorker(state, cluster.node.state);
    await linkNodes(cluster.node, node);
    await node.start('containerd');
    for (const image of [await testImageArchive(), ...images]) await node.importImage(image);
    await node.start('kubelet');
    await waitForNode(cluster.api, node);
    return { node, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** For scripts: runs each of `works` on a new cluster. After Ctrl-C too, the process exits only once the cluster is gone. */
export async function withCluster(
  report: (step: string) => void,
  ...works: ((cluster: Cluster) => Promise<void>)[]
): Promise<never> {
  const interrupted = Promise.race([once(process, 'SIGINT').then(() => 130), once(process, 'SIGTERM').then(() => 143)]);
  // npm passes Ctrl-C on, so it comes twice.
  process.on('SIGINT', () => undefined);
  const runEach = async () => {
    for (const [index, work] of works.entries()) {
      if (index > 0) await stopAllNodes();
      await work((await startCluster(report)).cluster);
    }
    return 0;
  };
  const code = await Promise.race([runEach(), interrupted]).catch((error: unknown) => {
    console.error(error instanceof Error ? error.message : error);
    return 1;
  });
  report('Cleaning up');
  await stopAllNodes();
  process.exit(code);
}

async function startServices(cluster: Cluster, testImage: string, report: (step: string) => void): Promise<void> {
  const { node, api } = cluster;
  report('Starting etcd, the API server and containerd');
  await Promise.all([
    node.start('etcd').then(() => node.start('kube-apiserver')),
    node.start('containerd').then(() => cluster.importImage(testImage)),
  ]);
  report('Starting the controller manager, the scheduler and kubelet');
  await Promise.all([node.start('kube-controller-manager'), node.start('kube-scheduler'), node.start('kubelet')]);
  await waitForNode(api, node);
}

async function waitForNode(api: Api, node: TestNode): Promise<void> {
  const path = `/api/v1/nodes/${node.name}`;
  await waitFor(
    `${node.name} to be Ready`,
    async () => {
      const { status, spec } = await api.get<V1Node>(path);
      const ready = status?.conditions?.find(({ type }) => type === 'Ready');
      if (ready?.status !== 'True') throw new Error(`${ready?.message ?? ''}\n${node.log('kubelet').slice(-2000)}`);
      // The controller that lifts the not-ready taint looks only every 5 s.
      if (spec?.taints) await api.patch(path, { spec: { taints: null } });
      return true;
    },
    { timeoutMs: 120_000, intervalMs: 100 },
  );
}
