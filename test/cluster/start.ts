import type { V1Node } from '@kubernetes/client-node';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { REPO, run } from '../support/run.js';
import { rootProblem } from '../support/skip.js';
import { waitFor } from '../support/wait-for.js';
import { Cluster } from './cluster.js';
import { testImageArchive } from './images/test-image.js';
import { API_IP, NODE_IPV4, NODE_IPV6, NODE_NAME } from './node/addresses.js';
import { configure, SERVICES } from './node/configure.js';
import { onPath, tool } from './tools/index.js';

export interface RunningCluster {
  cluster: Cluster;
  /** Resolves when nothing of the cluster is left. It also ends, and cleans up, if this process dies. */
  stop: () => Promise<void>;
}

const HELPER_PROGRAMS = ['ip', 'runc', 'containerd-shim-runc-v2'] as const;

/** How to stop each node that this process has started, even one whose cluster is not up yet. */
const nodes = new Set<() => Promise<void>>();

const sibling = (name: string) => fileURLToPath(new URL(name, import.meta.url));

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

/** Starts a one-node cluster in namespaces of its own. Any number can run at once. */
export async function startCluster(report: (step: string) => void = () => undefined): Promise<RunningCluster> {
  const problem = await clusterProblem();
  if (problem) throw new Error(`cannot start a test cluster: ${problem}`);

  report('Finding Kubernetes, etcd and containerd (fetched into the cache if they are not on PATH)');
  const needed = [...SERVICES, ...HELPER_PROGRAMS, 'ctr', 'kubectl', 'host-local', 'openssl'] as const;
  const [testImage] = await Promise.all([testImageArchive(), ...needed.map(tool)]);

  const { state, stopNode } = await startNode();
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

/** For scripts: runs `work` on a new cluster. After Ctrl-C too, the process exits only once the cluster is gone. */
export async function withCluster(
  report: (step: string) => void,
  work: (cluster: Cluster) => Promise<void>,
): Promise<never> {
  const interrupted = Promise.race([once(process, 'SIGINT').then(() => 130), once(process, 'SIGTERM').then(() => 143)]);
  // npm passes Ctrl-C on, so it comes twice.
  process.on('SIGINT', () => undefined);
  const starting = startCluster(report);
  const finished = starting.then(({ cluster }) => work(cluster)).then(() => 0);
  const code = await Promise.race([finished, interrupted]).catch((error: unknown) => {
    console.error(error instanceof Error ? error.message : error);
    return 1;
  });
  report('Cleaning up');
  await Promise.all([...nodes].map((stop) => stop()));
  process.exit(code);
}

async function startNode(): Promise<{ state: string; stopNode: () => Promise<void> }> {
  const folders = (await Promise.all(HELPER_PROGRAMS.map(tool))).map((path) => dirname(path));
  const PATH = [...new Set([...folders, process.env.PATH, '/usr/sbin', '/sbin'])].join(':');
  // Not TMPDIR: the paths of Unix sockets in here must stay under 108 bytes.
  const state = mkdtempSync('/tmp/nsprobe-');
  const supervisor = [process.execPath, '--import', 'tsx', sibling('node/supervisor.ts'), state];
  // Detached, so that Ctrl-C ends this process only, and the script lives to clean up.
  const host = spawn('sh', [sibling('node/host.sh'), state, ...supervisor], {
    cwd: REPO,
    detached: true,
    env: { PATH, HOME: state, TMPDIR: state, NODE_NAME, NODE_IPV4, NODE_IPV6, API_IP },
    stdio: ['pipe', 'ignore', 'pipe'],
  });
  let errors = '';
  host.stderr.on('data', (chunk) => (errors += String(chunk)));
  const exited = once(host, 'exit');
  const stopNode = async () => {
    host.stdin.destroy();
    await exited;
  };
  nodes.add(stopNode);
  await waitFor('the node', () => host.exitCode !== null || existsSync(join(state, 'supervisor.sock')));
  if (host.exitCode !== null) throw new Error(`cannot set up the node's namespaces:\n${errors}`);
  return { state, stopNode };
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
  await waitFor(
    'the node to be Ready',
    async () => {
      const { status, spec } = await api.get<V1Node>(`/api/v1/nodes/${NODE_NAME}`);
      const ready = status?.conditions?.find(({ type }) => type === 'Ready');
      if (ready?.status !== 'True') throw new Error(`${ready?.message ?? ''}\n${node.log('kubelet').slice(-2000)}`);
      // The controller that lifts the not-ready taint looks only every 5 s.
      if (spec?.taints) await api.patch(`/api/v1/nodes/${NODE_NAME}`, { spec: { taints: null } });
      return true;
    },
    { timeoutMs: 120_000, intervalMs: 100 },
  );
}
