import { afterAll, expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace } from '../support/cluster/index.js';
import { CHART } from '../support/deploy/chart.js';
import { handOver } from '../support/deploy/handover.js';
import { uninstallChart } from '../support/deploy/release.js';
import { LAST_RELEASE } from '../support/deploy/released.js';
import { helm, installRelease } from '../support/deploy/upgrade.js';

describeCluster(`a handover from ${LAST_RELEASE}`, () => {
  const ns = useNamespace('upgrade-handover');
  afterAll(() => uninstallChart(cluster));

  it('leaves all the work to that agent until it has no process left', async () => {
    await installRelease(LAST_RELEASE);
    await cluster.kubectl(['patch', 'daemonset/nsprobe', '-n', 'nsprobe', '-p', '{"spec": {"minReadySeconds": 3600}}']);
    const seen = await handOver(ns, () => helm('upgrade', 'nsprobe', CHART, '--reuse-values', '--set=image.tag='));
    expect(seen).toEqual({ attemptsBeside: 0, helpersBeside: 0, stops: 1, writes: ['ProbeFailed', 'ProbeSucceeded'] });
  });
});
