// Pods that go after the agent's port, the webhook's, or the stopper.
import { join } from 'node:path';
import type { V1LifecycleHandler, V1Pod } from '@kubernetes/client-node';
import { build } from 'esbuild';
import type { Cluster } from '../cluster/cluster.js';
import { TEST_IMAGE } from '../cluster/images/test-image.js';
import type { Namespace } from '../cluster/namespace.js';
import type { PodOptions } from '../cluster/pods.js';
import { REPO } from '../run.js';
import type { FloodKind, FloodTarget } from './floods.js';

export async function floodImage(cluster: Cluster): Promise<string> {
  const entryPoints = [join(REPO, 'test/support/costly/flood-main.ts')];
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: 'node', format: 'esm', write: false });
  return cluster.imageWith(['node24'], { '/flood.mjs': outputFiles[0]!.text });
}

export const agentPort = ({ status }: V1Pod): FloodTarget => ({ host: status!.podIP!, port: 9797, tls: false });
export const webhookPort = ({ status }: V1Pod): FloodTarget => ({ host: status!.podIP!, port: 9443, tls: true });

/** Runs all of `kinds` at once, from one address. `image` is from `floodImage`. */
export function floodingPod(
  image: string,
  target: FloodTarget,
  kinds: readonly FloodKind[],
  seconds = 900,
): PodOptions {
  const command = ['node24', '/flood.mjs', JSON.stringify({ kinds, target, seconds })];
  // What is on trial is the work that it causes in the server, so it must not take the server's CPU itself.
  const resources = { requests: { cpu: '2m' }, limits: { cpu: '500m' } };
  return { containers: [{ name: 'flood', image, command, resources }], spec: { restartPolicy: 'Never' } };
}

/** For how many seconds a flooding pod has had connections. */
export async function secondsFlooded(ns: Namespace, pod: string): Promise<number> {
  return (await ns.logs(pod)).match(/^connections [1-9]/gm)?.length ?? 0;
}

/** The API server writes each `<` as six bytes. Linux allows a variable 128 KiB at most. */
export function escapedEnvPod(bytes: number): PodOptions {
  const env = Array.from({ length: bytes / 100_000 }, (_, i) => ({ name: `V${i}`, value: '<'.repeat(100_000) }));
  const readinessProbe = { httpGet: { port: 8080 } };
  return { app: { env, readinessProbe }, labels: { 'nsprobe.io/takeover': 'enabled' } };
}

/** With 16 containers each, these are more stops than the 512 that once ended the stopper. */
export const SLOW_STOPPING_PODS = 33;
export const CONTAINERS_A_POD = 16;
const HOUR = 3600;

/** Each container fails its liveness probe, and takes an hour to stop. Delete the pod with a grace period of 0. */
export function slowStoppingPod(containers = CONTAINERS_A_POD): PodOptions {
  const names = Array.from({ length: containers }, (_, index) => `c${index}`);
  const preStop: V1LifecycleHandler = { sleep: { seconds: HOUR } };
  const failing = (container: string) => ({
    type: 'liveness',
    container,
    tcpSocket: { host: 'localhost', port: 1 },
    periodSeconds: 5,
    failureThreshold: 1,
  });
  return {
    containers: names.map((name) => ({ name, image: TEST_IMAGE, command: ['sleep', '86400'], lifecycle: { preStop } })),
    probes: Object.fromEntries(names.map((name) => [name, failing(name)])),
    gates: [],
    spec: { terminationGracePeriodSeconds: HOUR },
  };
}
