import type { V1DaemonSet } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace } from '../../support/cluster/index.js';
import { handOver } from '../../support/deploy/handover.js';

describeCluster('a handover', () => {
  const ns = useNamespace('handover');
  beforeAll(() => cluster.agent.deploy({ liveness: true }));
  afterAll(() => cluster.agent.deploy({ liveness: true }));

  it('leaves all the work to the old agent until that has no process left', async () => {
    const patch = ({ spec }: V1DaemonSet) => {
      spec!.minReadySeconds = 3600;
      spec!.template.metadata!.labels!.release = 'next';
    };
    const seen = await handOver(ns, () => cluster.agent.apply({ liveness: true, patch }));
    expect(seen).toEqual({ attemptsBeside: 0, helpersBeside: 0, stops: 1, writes: ['ProbeFailed', 'ProbeSucceeded'] });
  });
});
