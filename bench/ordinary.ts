// The well-behaved pods of the stress and starve commands.
import type { V1Probe } from '@kubernetes/client-node';
import type { Namespace } from '../test/support/cluster/namespace.js';
import type { PodOptions } from '../test/support/cluster/pods.js';

export const TIMING = { periodSeconds: 1, timeoutSeconds: 1, failureThreshold: 3 };
export const HTTP_PROBE = { httpGet: { port: 8080 }, ...TIMING };
const MIXED_PROBES = ['httpGet', 'tcpSocket', 'grpc'].map((handler) => ({ [handler]: { port: 8080 }, ...TIMING }));

/** Without a request, the app itself would starve on a busy node, and rightly fail its probe. */
export function ordinaryPod(probe: object, kubeletProbe?: V1Probe): PodOptions {
  const resources = { requests: { cpu: '10m' } };
  return { probes: { ready: probe }, app: { listen: ['0.0.0.0:8080'], resources, readinessProbe: kubeletProbe } };
}

/** Creates `prefix-0`, `prefix-1` and so on, and returns their names. */
export async function createPods(
  ns: Namespace,
  prefix: string,
  count: number,
  options: (index: number) => PodOptions,
): Promise<string[]> {
  const names = Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  for (const [index, name] of names.entries()) await ns.createPod(name, options(index));
  return names;
}

/** Pods that stay healthy, with every kind of probe among them. */
export function createSteadyPods(ns: Namespace, count: number): Promise<string[]> {
  return createPods(ns, 'steady', count, (index) => ordinaryPod(MIXED_PROBES[index % MIXED_PROBES.length]!));
}
