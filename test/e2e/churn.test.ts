import { expect, it } from 'vitest';
import { cluster, describeCluster, waitFor } from '../cluster/index.js';
import { churn, footprint, growth } from '../faults/churn.js';

// `npm run soak` does the same with a thousand pods, and checks the heap too.
describeCluster('pods that come and go', () => {
  it('leave no descriptor, helper or metric series behind', async () => {
    await cluster.agent.deploy();
    const before = await footprint(cluster, 1000);
    await churn(cluster, 'churn', 12);
    await waitFor('the agent to be as it was', async () => {
      expect(growth({ ...before, heapMiB: Infinity }, await footprint(cluster, 500))).toEqual([]);
      return true;
    });
  });
});
