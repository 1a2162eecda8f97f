import { beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, type TestApp, useNamespace } from '../support/cluster/index.js';
import {
  conditionsIn,
  helpersReplaced,
  probe,
  probingGoesOn,
  READY,
  startPod,
  writesIn,
} from '../support/faults/observe.js';
import { countFromNow, type Counts, rideOut, startOutagePods } from '../support/faults/outage.js';

const READY_PODS = 50;
const UNREADY_PODS = 3;

describeCluster('a node full of pods', () => {
  const ns = useNamespace('faults-node');
  let apps: TestApp[];

  beforeAll(async () => {
    await cluster.agent.deploy();
    // With a threshold of passes, an agent that began afresh would have a spell with no verdict to write about.
    const probes = { ready: probe({ periodSeconds: 1, timeoutSeconds: 30, successThreshold: 2 }) };
    // A restarting kubelet forgets for a moment that its own probes have passed.
    const own = { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 100 };
    const probedByKubelet = { listen: ['0.0.0.0:8080'], startupProbe: own, readinessProbe: own };
    const create = async (index: number) =>
      ns.app(await ns.createPod(`up-${index}`, { probes, app: index < 2 ? probedByKubelet : {} }));
    apps = await Promise.all(Array.from({ length: READY_PODS }, (_, index) => create(index)));
    await ns.waitForReadyPods(READY_PODS);
    const down = (index: number) => startPod(ns, `down-${index}`, { app: { mode: '503' } });
    apps.push(...(await Promise.all(Array.from({ length: UNREADY_PODS }, (_, index) => down(index)))));
  });

  /** Returns when every pod has been probed again, having asserted that nothing was written or left behind. */
  async function unnoticed(fault: () => Promise<unknown>, types?: string[]): Promise<void> {
    const before = await conditionsIn(ns, types);
    const since = Date.now();
    await fault();
    await probingGoesOn(apps, 2);
    expect(writesIn(ns, { since })).toEqual([]);
    expect(await conditionsIn(ns, types)).toEqual(before);
    const launcher = await cluster.agent.pid('launcher');
    expect(cluster.agent.helpers().map(({ parent }) => parent)).toEqual(apps.map(() => launcher));
  }

  it.for(['agent', 'launcher'] as const)('sees no write when the %s is killed', (container) =>
    unnoticed(() => helpersReplaced(async () => cluster.node.kill(await cluster.agent.pid(container), 'SIGKILL'))),
  );

  it('sees no write when the agent is stopped and started', () =>
    unnoticed(async () => {
      await cluster.agent.stop();
      expect(cluster.agent.helpers()).toEqual([]);
      await cluster.agent.deploy();
    }));

  it('sees no write when the agent is rolled', () =>
    unnoticed(() =>
      helpersReplaced(() => cluster.kubectl(['rollout', 'restart', '-n', 'nsprobe', 'daemonset/nsprobe'])),
    ));

  it.for(['kubelet', 'containerd'] as const)('sees no write when %s is restarted', (service) =>
    // Kubelet itself may turn Ready false for a moment.
    unnoticed(async () => {
      const { node } = cluster;
      const pid = await node.pid(service);
      await node.stop(service);
      await probingGoesOn(apps, 1);
      await node.start(service);
      expect(await node.pid(service)).not.toBe(pid);
      // Once it has run a new pod, it has also had its say on the old ones.
      await ns.createPod(`after-${service}`);
      await ns.waitForReady(`after-${service}`);
      await ns.deletePod(`after-${service}`, 0);
      await ns.waitForReadyPods(READY_PODS);
    }, [READY]),
  );

  async function apiOutage(name: string, begin: () => Promise<void>, end: () => Promise<void>): Promise<void> {
    const url = await cluster.agent.url();
    const metrics = () => cluster.agent.metrics(url);
    const troubled = await cluster.createNamespace(name);
    try {
      const pods = await startOutagePods(troubled);
      const [counts, since] = [await countFromNow(metrics), Date.now()];
      const until = (now: Counts) => now.failedWrites > 0 && now.watchErrors > 0;
      await rideOut(troubled, pods, { metrics, begin, end, until });

      const { failedWrites, watchErrors } = await counts();
      const seconds = (Date.now() - since) / 1000;
      expect(failedWrites).toBeLessThanOrEqual(4 + seconds * 2);
      expect(watchErrors).toBeLessThanOrEqual(4 + seconds / 2);
      expect(writesIn(ns, { since })).toEqual([]);
    } finally {
      await troubled.remove();
    }
  }

  it('gets the newest state within 10 s after the API server was frozen', async () => {
    const { node } = cluster;
    const pid = (await node.pid('kube-apiserver'))!;
    await apiOutage(
      'faults-frozen',
      () => node.kill(pid, 'SIGSTOP'),
      () => node.kill(pid, 'SIGCONT'),
    );
  });

  it('gets the newest state within 10 s after the API server was killed', () =>
    apiOutage(
      'faults-killed',
      () => cluster.node.stop('kube-apiserver'),
      () => cluster.node.start('kube-apiserver'),
    ));
});
