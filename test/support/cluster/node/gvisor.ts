import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Cluster } from '../cluster.js';
import { locate } from '../tools/index.js';

/** What a pod's spec needs to run in real gVisor, once `enableGvisor` has been called. */
export const IN_GVISOR = { runtimeClassName: 'gvisor' };

/** Gives the node's containerd the runtime that its configuration names, and makes the RuntimeClass. */
export async function enableGvisor(cluster: Cluster): Promise<void> {
  const folder = join(cluster.node.state, 'gvisor');
  const { binary } = await locate('runsc');
  if (!existsSync(folder)) {
    mkdirSync(folder);
    symlinkSync(binary, join(folder, 'runsc'));
    symlinkSync(fileURLToPath(new URL('runsc-adapter', import.meta.url)), join(folder, 'runsc-adapter'));
  }
  const runtimeClass = {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'gvisor' },
    handler: 'gvisor',
  };
  await cluster.kubectl(['apply', '-f', '-'], JSON.stringify(runtimeClass));
}
