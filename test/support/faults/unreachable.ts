import { cluster, type Namespace, type PodOptions, TEST_IMAGE, tool } from '../cluster/index.js';
import { FIRST_NODE } from '../cluster/node/addresses.js';

const ip = async (...args: string[]) => cluster.node.run([await tool('ip'), ...args]);

/** The two halves of the pod range. They are more specific than the bridge's own route, and so override it. */
const HALVES = ['10.244.0.0/21', '10.244.8.0/21'];
if (FIRST_NODE.podRanges[0] !== '10.244.0.0/20') throw new Error('HALVES must follow the pod range');

/** Cuts the node off from every pod but those at `spared`. Returns the way to undo it. */
export async function cutOffPods(spared: readonly string[]): Promise<() => Promise<void>> {
  const routes = [...spared.map((address) => [address, 'dev', 'cni0']), ...HALVES.map((half) => ['unreachable', half])];
  for (const route of routes) await ip('route', 'add', ...route);
  return async () => {
    for (const route of routes) await ip('route', 'del', ...route);
  };
}

/** A healthy pod with a readiness probe of kubelet's, which fails as the pod's replies to the node go nowhere. */
export async function startUnreachablePod(ns: Namespace, name: string, app: PodOptions['app'] = {}): Promise<void> {
  const securityContext = { capabilities: { add: ['NET_ADMIN'] } };
  const command = ['ip', 'route', 'add', 'blackhole', '10.244.0.1'];
  const readinessProbe = { httpGet: { port: 8080 }, periodSeconds: 1 };
  await ns.createPod(name, {
    app: { listen: ['0.0.0.0:8080'], readinessProbe, ...app },
    spec: { initContainers: [{ name: 'route', image: TEST_IMAGE, command, securityContext }] },
  });
}
