// The container that runs serve.ts.
import { join } from 'node:path';
import { build } from 'esbuild';
import type { Cluster } from '../cluster/cluster.js';
import type { Namespace } from '../cluster/namespace.js';
import { REPO } from '../run.js';
import { STARTED_PORT } from './ports.js';

export const SERVERS_CONTAINER = 'servers';

export async function costlyImage(cluster: Cluster): Promise<string> {
  const entryPoints = [join(REPO, 'test/support/costly/serve.ts')];
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: 'node', format: 'esm', write: false });
  // The key is an elliptic one, whose signatures are cheap for the server and dear for the client.
  const { key, cert } = cluster.node.tlsIdentity();
  const files = { '/serve.mjs': outputFiles[0]!.text, '/key.pem': String(key), '/cert.pem': String(cert) };
  return cluster.imageWith(['node24'], files);
}

/** `servers` are names from servers.ts. */
export function serversContainer(image: string, servers: readonly string[]) {
  return {
    name: SERVERS_CONTAINER,
    image,
    command: ['node24', '/serve.mjs', ...servers],
    // What is on trial is the work that these cause in the agent, so they must not take its CPU themselves.
    resources: { requests: { cpu: '2m' }, limits: { cpu: '250m' } },
    // Probes wait for this, so none fails for coming before its server.
    startupProbe: { tcpSocket: { port: STARTED_PORT }, periodSeconds: 1, failureThreshold: 300 },
  };
}

/** Seen from the server, since an attempt that never ends shows in no metric. */
export async function wasProbed(ns: Namespace, pod: string): Promise<boolean> {
  return (await ns.logs(pod, SERVERS_CONTAINER)).includes('probed');
}
