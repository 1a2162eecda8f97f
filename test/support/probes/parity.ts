// What the tests that run the parity cases in pods have in common.
import { join } from 'node:path';
import { build } from 'esbuild';
import { cluster, REPO } from '../cluster/index.js';
import { type Case, timesOut } from './cases.js';
import { makeKeys } from './keys.js';

export const REPORT_PORT = 7000;

/** Kubelet's gRPC client tries a failed connection again until the timeout. */
export const hasShortTimeout = (sample: Case) =>
  timesOut(sample) || /^gRPC: (nothing listens|HTTP\/1)/.test(sample.name);

export function probeOf(sample: Case, port: number) {
  const [[handler, fields]] = Object.entries(sample.probe) as [[string, object]];
  return { [handler]: { ...fields, port }, periodSeconds: 3, timeoutSeconds: hasShortTimeout(sample) ? 2 : 30 };
}

export async function serversImage(): Promise<string> {
  const entryPoints = [join(REPO, 'test/support/probes/parity-pod.ts')];
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: 'node', format: 'esm', write: false });
  const { key, cert } = await makeKeys();
  return cluster.imageWith(['node24'], { '/servers.mjs': outputFiles[0]!.text, '/key.pem': key, '/cert.pem': cert });
}
