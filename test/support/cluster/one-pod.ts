// Starts a cluster with one running pod, prints its state folder, and waits to be ended. See clean-up.test.ts.
import { withCluster } from './start.js';

await withCluster(
  () => undefined,
  async (cluster) => {
    const ns = await cluster.createNamespace('one-pod');
    await ns.createPod('app');
    await ns.waitForRunning('app');
    console.log(cluster.node.state);
    await new Promise(() => undefined);
  },
);
