/**
 * What end-to-end tests import. Scripts outside vitest use `startCluster` from start.ts, and tests that only need a
 * third-party program use `tool` from tools/index.ts.
 *
 *     describeCluster('a feature', () => {
 *       const ns = useNamespace('a-feature');
 *       beforeAll(() => cluster.agent.deploy());
 *
 *       it('follows the app', async () => {
 *         await ns.createPod('web', { probes: { ready: 'httpGet: {host: localhost, port: 8080}\nperiodSeconds: 0.2' } });
 *         await ns.waitForReady('web');
 *         await (await ns.app('web')).setMode('503');
 *         await ns.waitForReason('web', 'ProbeFailed');
 *       });
 *     });
 *
 * | object          | file         | for                                                                    |
 * | --------------- | ------------ | ---------------------------------------------------------------------- |
 * | `cluster`       | cluster.ts   | kubectl, images that hold third-party programs                         |
 * | `cluster.api`   | api.ts       | JSON requests to the API server                                        |
 * | `cluster.node`  | node/node.ts | commands, HTTP and TCP in the node; its processes; restarting services |
 * | `cluster.agent` | agent.ts     | deploying the agent; its pod, PID, logs, metrics, helpers and requests |
 * | a second node   | start.ts     | `joinSecondNode`, for tests that have a cluster to themselves          |
 * | a namespace     | namespace.ts | making pods (pods.ts), waiting for them, their apps (test-app.ts)      |
 */
import { afterAll, beforeAll, describe, inject } from 'vitest';
import { Cluster } from './cluster.js';
import { Namespace } from './namespace.js';
import type {} from './global-setup.js';

export { REPO } from '../run.js';
export { waitFor } from '../wait-for.js';
export type { AgentOptions } from './agent.js';
export { Api, ApiError } from './api.js';
export { TEST_IMAGE, testAppBinary } from './images/test-image.js';
export { Metrics } from './metrics.js';
export type { Namespace } from './namespace.js';
export type { NodeProcess, Spawned } from './node/node.js';
export { appContainer, condition, containerStatus, isReady, type PodOptions } from './pods.js';
export { type AppMode, TestApp } from './test-app.js';
export { tool } from './tools/index.js';

const state = inject('clusterState');

/** The cluster that every file shares. Where none can run it is undefined, so use it only in tests and hooks. */
export const cluster = (state ? new Cluster(state) : undefined)!;

/** `describe`, but skipped where no cluster can run. The global set-up has then said why, or failed if CI is set. */
export function describeCluster(name: string, body: () => void): void {
  describe.skipIf(!state)(name, body);
}

/** A namespace that exists during the enclosing `describeCluster`, and is removed with its pods afterwards. */
export function useNamespace(name: string): Namespace {
  const namespace = new Namespace(cluster, name);
  beforeAll(async () => {
    await namespace.create();
  });
  afterAll(() => namespace.remove());
  return namespace;
}
