import type { V1Deployment } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { REPO } from '../run.js';
import type { Cluster } from './cluster.js';
import { imageArchive } from './images/archive.js';

export const EXAMPLE = join(REPO, 'deploy/examples/localhost-only.yaml');

/** Reads the example workload, and gives the node a stand-in for its busybox image so that it runs unchanged. */
export async function prepareExample(cluster: Cluster): Promise<V1Deployment> {
  const deployment = parse(readFileSync(EXAMPLE, 'utf8')) as V1Deployment;
  const image = deployment.spec!.template.spec!.containers[0]!.image!;
  await cluster.importImage(await imageArchive(`docker.io/library/${image}`, { busybox: true }));
  return deployment;
}
