import { beforeAll, expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, useNamespace } from '../../support/cluster/index.js';
import { createTwin, DIES_AT_ONCE, http, SIDES } from '../../support/cluster/twins.js';
import { restartContainer } from '../../support/faults/observe.js';

describeCluster('an agent with no CRI socket', () => {
  const ns = useNamespace('without-liveness');
  beforeAll(() => cluster.agent.deploy());

  it.concurrent('runs a dry run, which only says where it would stop', async () => {
    const pod = await createTwin(ns, 'dry', 'nsprobe', { liveness: http({ dryRun: true }) }, { app: { mode: '503' } });
    expect((await pod.waitForEvent('WouldStop')).type).toBe('Warning');
    await pod.app.waitForConnections(3);
    expect(containerStatus(await ns.pod(pod.name))!.restartCount).toBe(0);
  });

  it.concurrent.for(SIDES)(
    'leaves a restarted container unready until its startup probe passes, as %s',
    async (side) => {
      const pod = await createTwin(ns, 'start', side, { startup: DIES_AT_ONCE.startup, readiness: http() });
      await ns.waitForReady(pod.name);
      pod.app.setStartMode('503');
      await restartContainer(ns, pod.name);
      await ns.waitForReady(pod.name, false);
      await pod.app.setMode('ok');
      expect(containerStatus(await ns.waitForReady(pod.name))!.restartCount).toBe(1);
    },
  );
});
