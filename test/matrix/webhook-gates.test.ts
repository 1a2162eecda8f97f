import { afterAll, beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace } from '../support/cluster/index.js';
import { installChart, uninstallChart } from '../support/deploy/release.js';
import { probe, READY } from '../support/faults/observe.js';

describeCluster('gate injection on a cluster that lacks MutatingAdmissionPolicy', () => {
  const ns = useNamespace('webhook-gates');
  const objectSelector = { matchExpressions: [{ key: 'trial', operator: 'DoesNotExist' }] };
  beforeAll(() =>
    installChart(cluster, { webhook: { enabled: true }, gateInjection: { enabled: true, objectSelector } }),
  );
  afterAll(() => uninstallChart(cluster));

  it('goes through the webhook, and the gate holds the pod back', async () => {
    expect(await cluster.kubectl(['api-resources', '-o', 'name'])).not.toContain('mutatingadmissionpolicies');
    const pod = await ns.createPod('web', { probes: { ready: probe() }, gates: [], app: { mode: '503' } });
    expect(pod.spec!.readinessGates).toEqual([{ conditionType: READY }]);
    await ns.waitForReason('web', 'ProbeFailed');
    await ns.waitForReady('web', false);
    await (await ns.app(pod)).setMode('ok');
    await ns.waitForReady('web');
  });

  it('keeps to its selector', async () => {
    const pod = await ns.createPod('trial', { probes: { ready: probe() }, gates: [], labels: { trial: 'yes' } });
    expect(pod.spec!.readinessGates).toBeUndefined();
  });
});
