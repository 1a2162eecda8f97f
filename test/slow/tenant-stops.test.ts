// One tenant's slow stops must not hold up another's. The agent is installed from the chart, with its default limits.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { cluster, containerStatus, describeCluster, type Namespace, waitFor } from '../support/cluster/index.js';
import { agentDeath } from '../support/costly/agent-life.js';
import { CONTAINERS_A_POD, SLOW_STOPPING_PODS, slowStoppingPod } from '../support/costly/tenants.js';
import { installChart, uninstallChart } from '../support/deploy/release.js';
import { probe } from '../support/faults/observe.js';

const LONG = { timeoutMs: 600_000, intervalMs: 2000 };

function stoppers(): number[] {
  const { node } = cluster;
  const isStopper = (pid: number) => {
    try {
      return readFileSync(`${node.proc}/${pid}/cmdline`, 'utf8').includes('nsprobe.js\0stopper\0');
    } catch {
      return false; // It has ended.
    }
  };
  // The command line of the launcher, and so of each helper, ends with the stopper's.
  return node.processes().flatMap(({ pid, name }) => (!name.startsWith('nsprobe-') && isStopper(pid) ? pid : []));
}

/**
 * Kubelet would run the hour's hook of a deleted pod too, so its processes are killed. Hundreds of containers that
 * end at once would starve the API server, so the pods go one by one.
 */
async function removeTenant(ns: Namespace): Promise<void> {
  for (const { metadata } of await ns.pods()) {
    await cluster.api.delete(`${ns.podPath(metadata!.name!)}?gracePeriodSeconds=0`);
    const noneLeft = async () => {
      const left = cluster.node.processes().filter(({ cgroups }) => cgroups.includes(metadata!.uid!));
      for (const { pid } of left) await cluster.node.kill(pid, 'SIGKILL').catch(() => undefined);
      return left.length === 0;
    };
    await waitFor("a pod's processes to end", noneLeft, { ...LONG, intervalMs: 500 });
  }
  await ns.remove();
}

async function tenant(name: string): Promise<Namespace> {
  const ns = await cluster.createNamespace(name);
  onTestFinished(() => removeTenant(ns), LONG.timeoutMs);
  return ns;
}

describeCluster('a tenant whose containers are slow to stop', () => {
  beforeAll(() => installChart(cluster, { liveness: { enabled: true, criSocket: cluster.node.criSocket } }));
  afterAll(() => uninstallChart(cluster));

  it('holds the stopper no longer than its container lives', async () => {
    const ns = await tenant('stops-ended');
    await ns.createPod('sleeper', slowStoppingPod(1));
    await waitFor('its stop to begin', async () => (await ns.events('sleeper')).some((e) => e.reason === 'Killing'));
    expect(stoppers()).toHaveLength(1);

    // So that the container that replaces this one is not stopped too.
    await ns.setProbes('sleeper', { c0: null });
    await cluster.node.kill((await ns.mainProcess('sleeper')).pid, 'SIGKILL');
    await waitFor('the stopper to end', () => stoppers().length === 0, { intervalMs: 300 });
  });

  it("leaves another tenant's container to be stopped, after one run of its hook", { timeout: 1_500_000 }, async () => {
    const [slow, other] = [await tenant('stops-slow'), await tenant('stops-other')];
    const command = ['sh', '-c', 'echo ran >> /control/$POD_UID.hook; sleep 15'];
    const pod = await other.createPod('web', {
      app: { lifecycle: { preStop: { exec: { command } } } },
      probes: { alive: probe({ type: 'liveness', container: 'app', startupSeconds: 600, periodSeconds: 1 }) },
      gates: [],
      spec: { terminationGracePeriodSeconds: 30 },
    });
    await other.waitForReason('web', 'ProbeSucceeded', 'nsprobe.io/alive');

    for (let index = 0; index < SLOW_STOPPING_PODS; index++) await slow.createPod(`slow-${index}`, slowStoppingPod());
    const allFail = async () => {
      const failed = { namespace: slow.name, reason: 'ProbeFailed' };
      const count = (await cluster.agent.metrics()).select('nsprobe_probe_status', failed).length;
      if (count < SLOW_STOPPING_PODS * CONTAINERS_A_POD) throw new Error(`${count} do`);
      return true;
    };
    await waitFor('all of its containers to fail their probes', allFail, LONG);
    const stoppersBefore = stoppers();

    await (await other.app(pod)).setMode('503');
    const hookRuns = () => readFileSync(join(cluster.node.state, 'apps', `${pod.metadata!.uid!}.hook`), 'utf8');
    const isStopped = async () => {
      const { state, lastState } = containerStatus(await other.pod('web'))!;
      return state?.terminated ?? lastState?.terminated;
    };
    // A second run of the hook decides the test, so it does not wait on.
    const isDecided = async () => (await isStopped()) ?? hookRuns() !== 'ran\n';
    await waitFor("the other tenant's container to be stopped", isDecided, { timeoutMs: 180_000, intervalMs: 500 });

    expect.soft(hookRuns()).toBe('ran\n');
    expect.soft(await isStopped(), 'stopped').toBeDefined();
    expect.soft(stoppersBefore).toHaveLength(1);
    expect.soft(stoppers()).toEqual(stoppersBefore);
    expect(await agentDeath(cluster)).toBeUndefined();
  });
});
