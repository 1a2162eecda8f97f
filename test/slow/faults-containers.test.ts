// The agent's two containers fail apart. faults-node.test.ts kills each of them on a full node.
import type { V1DaemonSet } from '@kubernetes/client-node';
import { beforeAll, expect, it } from 'vitest';
import {
  cluster,
  containerStatus,
  describeCluster,
  isReady,
  type TestApp,
  tool,
  useNamespace,
  waitFor,
} from '../support/cluster/index.js';
import { conditionsIn, helpersReplaced, probingGoesOn, startPod, writesIn } from '../support/faults/observe.js';

const CONTAINERS = ['agent', 'launcher'] as const;
type Container = (typeof CONTAINERS)[number];

const containerOf = ({ spec }: V1DaemonSet, container: Container) =>
  spec!.template.spec!.containers.find(({ name }) => name === container)!;

/** The chart's own liveness probes wait for minutes. */
const impatientWith = (container: Container) => (daemonSet: V1DaemonSet) => {
  const timing = { initialDelaySeconds: 3, periodSeconds: 1, timeoutSeconds: 2, failureThreshold: 4 };
  Object.assign(containerOf(daemonSet, container).livenessProbe!, timing, { terminationGracePeriodSeconds: 1 });
};

/** Its process stops itself before it does anything, and runs the container's own command once it is continued. */
const heldBack = (container: Container, busybox: string) => (daemonSet: V1DaemonSet) => {
  const { volumes } = daemonSet.spec!.template.spec!;
  const held = containerOf(daemonSet, container);
  volumes!.push({ name: 'busybox', hostPath: { path: busybox } });
  held.volumeMounts!.push({ name: 'busybox', mountPath: '/busybox' });
  held.command = ['/busybox', 'sh', '-c', 'kill -STOP $$$$; exec "$@"', 'sh', ...(held.command ?? ['nsprobe'])];
};

describeCluster("trouble in one of the agent's containers", () => {
  const ns = useNamespace('faults-containers');
  let apps: TestApp[];

  beforeAll(async () => {
    await cluster.agent.deploy();
    apps = await Promise.all([startPod(ns, 'up'), startPod(ns, 'down', { app: { mode: '503' } })]);
  });

  /** Asserts that a fault changes no pod and leaves no helper over, and that verdicts follow the apps afterwards. */
  async function harmless(fault: () => Promise<void>): Promise<void> {
    await Promise.all([ns.waitForReady('up'), ns.waitForReady('down', false)]);
    const [before, since] = [await conditionsIn(ns), Date.now()];
    await fault();
    await cluster.agent.waitForReady();
    await probingGoesOn(apps);
    expect(writesIn(ns, { since })).toEqual([]);
    expect(await conditionsIn(ns)).toEqual(before);
    const launcher = await cluster.agent.pid('launcher');
    expect(cluster.agent.helpers().map(({ parent }) => parent)).toEqual([launcher, launcher]);

    await apps[0]!.setMode('503');
    await ns.waitForReady('up', false);
    await apps[0]!.setMode('ok');
  }

  it.for(CONTAINERS)('is unnoticed, and heals, when the %s is frozen', (container) =>
    harmless(async () => {
      // This is about kubelet's probes, which stand behind the supervisor.
      await cluster.agent.deploy({ env: { NSPROBE_FREEZE_SECONDS: '3600' }, patch: impatientWith(container) });
      await probingGoesOn(apps);
      await helpersReplaced(async () => {
        await cluster.node.kill(await cluster.agent.pid(container), 'SIGSTOP');
        if (container === 'launcher') await probingGoesOn(apps);
      });
      const restarts = async () => {
        const pod = await cluster.agent.pod();
        return CONTAINERS.filter((name) => containerStatus(pod, name)!.restartCount > 0);
      };
      await waitFor('kubelet to report the restart', async () => (await restarts()).length > 0);
      expect(await restarts()).toEqual([container]);
    }),
  );

  it.for(CONTAINERS)('is unnoticed when the %s starts last', (container) =>
    harmless(async () => {
      // Beside an earlier agent, this one would only stand by.
      await cluster.agent.stop();
      await cluster.agent.apply({ patch: heldBack(container, await tool('busybox')) });
      await cluster.agent.waitForNewest('to run', ({ status }) =>
        status!.containerStatuses!.every(({ state }) => state?.running),
      );
      if (container === 'launcher') {
        // That outlasts the 5 s after which a pod with no verdict would be NamespaceUnavailable.
        const aborted = async () => (await cluster.agent.metrics()).sum('nsprobe_probe_total', { result: 'error' });
        await waitFor('attempts that end in an error', async () => (await aborted()) >= 60, { intervalMs: 400 });
      } else {
        await waitFor('the launcher', async () => (await cluster.agent.logs('launcher')).includes('listening'));
      }
      expect(isReady(await cluster.agent.pod())).toBe(false);
      expect(cluster.agent.helpers()).toEqual([]);
      await cluster.node.kill(await cluster.agent.pid(container), 'SIGCONT');
    }),
  );
});
