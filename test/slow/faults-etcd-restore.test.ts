import { expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace } from '../support/cluster/index.js';
import { backUpEtcd, currentRevision, restartEtcdClients, restoreEtcd } from '../support/faults/etcd-backup.js';
import { probe, startPod, writesIn } from '../support/faults/observe.js';
import { RECOVERY_BOUND_MS } from '../support/faults/outage.js';

const LOST_REVISIONS = 1500;
const AT_ONCE = 10;

describeCluster('etcd is restored to 1,500 revisions earlier', () => {
  const ns = useNamespace('faults-etcd-restore');

  async function spendRevisions(): Promise<void> {
    const lane = async (name: string) => {
      await cluster.api.post(`${ns.path}/configmaps`, { metadata: { name } });
      for (let count = 0; count < LOST_REVISIONS / AT_ONCE; count++) {
        await cluster.api.patch(`${ns.path}/configmaps/${name}`, { data: { count: String(count) } });
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, (_, index) => lane(`counter-${index}`)));
  }

  it('the agent writes again what was lost, and hears of edits, without a restart', async () => {
    await cluster.agent.deploy();
    const app = await startPod(ns, 'web');
    const pid = await cluster.agent.pid();
    await backUpEtcd();
    await spendRevisions();
    await app.setMode('503');
    await ns.waitForReason('web', 'ProbeFailed');
    const { metadata } = await ns.waitForReady('web', false);

    try {
      await restoreEtcd();
      const since = Date.now();
      await ns.setProbes('web', { added: probe() });
      await ns.waitForReason('web', 'ProbeFailed', 'nsprobe.io/added');
      await ns.waitForReason('web', 'ProbeFailed');
      expect(await currentRevision(), 'the cluster has not caught up').toBeLessThan(Number(metadata!.resourceVersion));
      expect(writesIn(ns, { since })[0]!.time - since).toBeLessThan(RECOVERY_BOUND_MS);
    } finally {
      await restartEtcdClients();
    }

    await startPod(ns, 'new');
    expect(await cluster.agent.pid()).toBe(pid);
  });
});
