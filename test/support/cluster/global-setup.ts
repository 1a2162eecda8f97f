import type { TestProject } from 'vitest/node';
import { skipLoudly } from '../skip.js';
import { clusterProblem, startCluster } from './start.js';

declare module 'vitest' {
  interface ProvidedContext {
    /** The cluster's state folder; empty where no cluster can run. */
    clusterState: string;
  }
}

export default async function setup(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  project.provide('clusterState', '');
  if (skipLoudly('the end-to-end tests', await clusterProblem())) return undefined;
  const { cluster, stop } = await startCluster();
  project.provide('clusterState', cluster.node.state);
  return stop;
}
