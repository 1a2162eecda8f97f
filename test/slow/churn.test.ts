import { expect, it } from 'vitest';
import { cluster, describeCluster, waitFor } from '../support/cluster/index.js';
import { churn, footprint, growth } from '../support/faults/churn.js';

const PODS = 12;

// `npm run soak` does the same with a thousand pods, and checks the heap too.
describeCluster('pods that come and go', () => {
  it('leave no descriptor, helper or metric series behind, and are no error of the agent', async () => {
    await cluster.agent.deploy();
    const before = await footprint(cluster, 1000);
    const errorsBefore = (await cluster.agent.metrics()).errors('namespace');
    await churn(cluster, 'churn', PODS);
    await waitFor('the agent to be as it was', async () => {
      expect(growth({ ...before, heapMiB: Infinity }, await footprint(cluster, 500))).toEqual([]);
      return true;
    });
    expect((await cluster.agent.metrics()).errors('namespace')).toBe(errorsBefore);
  });
});
