// Pods in real gVisor. The test app's control socket does not leave a sandbox, so these run busybox's web server.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { installChart } from '../deploy/release.js';
import type { Cluster } from './cluster.js';
import { TEST_IMAGE } from './images/test-image.js';
import type { Namespace } from './namespace.js';
import { enableGvisor, IN_GVISOR } from './node/gvisor.js';
import { containerStatus, type PodOptions } from './pods.js';

export const RELAY = 'nsprobe-relay';
export const HEALTH = {
  httpGet: { host: 'localhost', port: 8080, path: '/healthz' },
  periodSeconds: 0.5,
  timeoutSeconds: 10,
};

export async function installWithSandboxes(cluster: Cluster, values: object = {}): Promise<void> {
  await enableGvisor(cluster);
  const liveness = { enabled: true, criSocket: cluster.node.criSocket };
  await installChart(cluster, { sandboxes: { enabled: true }, webhook: { enabled: true }, liveness, ...values });
}

/** It passes while /tmp/healthz exists, which each start makes. */
export function webServer(listen = '127.0.0.1:8080', fields: Partial<V1Container> = {}, flags = ''): V1Container {
  const script = `trap 'exit 0' TERM; touch /tmp/healthz; httpd -f -p ${listen} -h /tmp ${flags} & wait`;
  return { name: 'app', image: TEST_IMAGE, command: ['sh', '-c', script], ...fields };
}

export function createSandboxed(ns: Namespace, name: string, options: PodOptions = {}): Promise<V1Pod> {
  const spec = { ...IN_GVISOR, ...options.spec };
  return ns.createPod(name, { probes: { ready: HEALTH }, containers: [webServer()], ...options, spec });
}

export function inSandbox(cluster: Cluster, ns: Namespace, pod: string, script: string): Promise<string> {
  return cluster.kubectl(['exec', '-n', ns.name, pod, '-c', 'app', '--', 'sh', '-c', script]);
}

/** The pod must share its process namespace. */
export async function relaysIn(cluster: Cluster, ns: Namespace, pod: string): Promise<string[]> {
  const processes = await inSandbox(cluster, ns, pod, 'ps -o pid,args');
  return processes.match(/\d+(?= .*relay-in-sandbox)/g) ?? [];
}

export function containerIdOf(pod: V1Pod, name: string): string {
  return containerStatus(pod, name)!.containerID!.split('//')[1]!;
}
