// These two causes come from files that differ between the versions of cgroups, so `npm run test:vm` runs this too.
import { beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace } from '../../support/cluster/index.js';
import { reasonsOf, writesIn } from '../../support/faults/observe.js';
import { createProbedTwice, folderWithLargeFile, waitForCause } from '../../support/faults/timeouts.js';
import { waitFor } from '../../support/wait-for.js';

describeCluster("a timeout at a container's limit", () => {
  const ns = useNamespace('timeouts-limits');
  beforeAll(() => cluster.agent.deploy({ args: ['--shadow-namespaces=timeouts-*'] }));

  const failures = async (labels: Record<string, string>) =>
    (await cluster.agent.metrics()).sum('nsprobe_probe_failures_total', labels);

  it('names the CPU limit, and writes no more as the figures drift', async () => {
    await createProbedTwice(ns, 'throttled', { resources: { limits: { cpu: '20m' } } });
    await ns.waitForReady('throttled');
    await ns.waitForReason('throttled', 'ProbeSucceeded', 'nsprobe.io/shadow-ready');
    await (await ns.app('throttled')).setMode('spin');
    await waitForCause(ns, 'throttled', /its CPU limit of 20m throttled it in \d+ of \d+ periods: raise the limit/);

    // Past the 30 s for which a new message would be held back.
    const enough = async () => (await failures({ cause: 'cpu_throttled', shadow: 'false' })) >= 35;
    await waitFor('35 timeouts', enough, { intervalMs: 2000 });
    expect(await failures({ cause: 'cpu_throttled', shadow: 'true' })).toBeGreaterThan(0);
    const reasons = reasonsOf(writesIn(ns, { pod: 'throttled' }));
    expect(reasons.slice(reasons.lastIndexOf('ProbeSucceeded') + 1)).toEqual(['ProbeFailed', 'ProbeFailed']);
    const doctor = ['exec', '-n', 'nsprobe', 'daemonset/nsprobe', '--', 'nsprobe', 'doctor'];
    expect(await cluster.kubectl(doctor)).toMatch(/^pod cgroups +ok /m);
    await ns.deletePod('throttled');
  });

  // Chance decides for each pod whether the kernel counts its stops against the container's cgroup or the pod's.
  it('names the CPU limit of every throttled pod', async () => {
    const resources = { requests: { cpu: '10m' }, limits: { cpu: '100m' } };
    const throttle = async (pod: string) => {
      await createProbedTwice(ns, pod, { resources });
      await ns.waitForReady(pod);
      await ns.waitForReason(pod, 'ProbeSucceeded', 'nsprobe.io/shadow-ready');
      await (await ns.app(pod)).setMode('spin');
      await waitForCause(ns, pod, /its CPU limit of 100m throttled it/);
      await ns.deletePod(pod);
    };
    await Promise.all(Array.from({ length: 6 }, (_, index) => throttle(`limited-${index}`)));
  });

  it('names the memory limit', async () => {
    const app = {
      flags: ['-f', '/files/large'],
      resources: { limits: { memory: '32Mi' } },
      volumeMounts: [{ name: 'files', mountPath: '/files', readOnly: true }],
    };
    const volumes = [{ name: 'files', hostPath: { path: await folderWithLargeFile() } }];
    await createProbedTwice(ns, 'paging', app, { volumes });
    await ns.waitForReady('paging');
    await (await ns.app('paging')).setMode('read');
    await waitForCause(ns, 'paging', /it is at its memory limit of 32Mi, and (waited for memory|had to read pages)/);
  });
});
