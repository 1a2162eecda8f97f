// Kubelet ends a container whose hook closes its port and drains, which fails liveness. Each story is told twice, of a
// pod with kubelet's probes and of its twin with ours.
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  cluster,
  describeCluster,
  type PodOptions,
  TEST_IMAGE,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { CONTROL_MOUNT } from '../../support/cluster/pods.js';
import { createTwin, DIES_AT_ONCE, seconds, type Side, SIDES } from '../../support/cluster/twins.js';

const shared = (file: string) => join(cluster.node.state, 'apps', file);

describeCluster('a drain runs once and in full', () => {
  const ns = useNamespace('kubelet-stops');
  beforeAll(() => cluster.agent.deploy({ liveness: true }));

  /** Starts a pod, and gives the check to run once kubelet has a cause to end it. */
  async function draining(story: string, side: Side, drainSeconds: number, options: PodOptions = {}) {
    const log = `${story}-${side}.hooks`;
    // The hook of a container that comes later has nothing to drain.
    const script = `test -e /control/${log}.over || { echo ran >> /control/${log}; sleep ${drainSeconds}; }`;
    const app = { ...options.app, lifecycle: { preStop: { exec: { command: ['sh', '-c', script] } } } };
    const pod = await createTwin(ns, story, side, DIES_AT_ONCE, { ...options, app });
    await ns.waitForReady(pod.name);
    await pod.app.waitForConnections(2);

    const expectWholeDrain = async () => {
      await waitFor('the drain', () => existsSync(shared(log)));
      const beganAt = Math.floor(statSync(shared(log)).mtimeMs / 1000);
      await pod.app.setMode('closed');
      const { finishedAt } = await pod.waitForEnd();
      writeFileSync(shared(`${log}.over`), '');
      expect(readFileSync(shared(log), 'utf8')).toBe('ran\n');
      expect(seconds(finishedAt) - beganAt).toBeGreaterThanOrEqual(drainSeconds);
      if (side === 'nsprobe') expect(await pod.events('Killing')).toEqual([]);
    };
    return { path: ns.podPath(pod.name), expectWholeDrain };
  }

  describe.for(SIDES)('under %s', { concurrent: true }, (side) => {
    it('in a pod past its activeDeadlineSeconds', async () => {
      const { path, expectWholeDrain } = await draining('deadline', side, 10);
      await cluster.api.patch(path, { spec: { activeDeadlineSeconds: 1 } });
      await expectWholeDrain();
    });

    it("in the native sidecar of a Job's pod whose work has ended", async () => {
      const command = ['sh', '-c', `until test -e /control/done-${side}; do sleep 0.2; done`];
      const containers = [{ name: 'work', image: TEST_IMAGE, command, volumeMounts: [CONTROL_MOUNT] }];
      const { expectWholeDrain } = await draining('job', side, 20, { containers, spec: { restartPolicy: 'Never' } });
      writeFileSync(shared(`done-${side}`), '');
      await expectWholeDrain();
    });

    it('in a resize with RestartContainer', async () => {
      const memory = (size: string) => ({ resources: { limits: { memory: size }, requests: { memory: size } } });
      const resizePolicy = [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }];
      const { path, expectWholeDrain } = await draining('resize', side, 20, {
        app: { ...memory('32Mi'), resizePolicy },
      });
      await cluster.api.patch(`${path}/resize`, { spec: { containers: [{ name: 'app', ...memory('48Mi') }] } });
      await expectWholeDrain();
    });
  });

  // This kubelet sets neither condition yet, and leaves them alone.
  it.concurrent.for(['Checkpointing', 'AllContainersRestarting'])('and no stop comes during %s', async (type) => {
    const pod = await createTwin(ns, type.toLowerCase(), 'nsprobe', DIES_AT_ONCE);
    const set = (status: string) =>
      cluster.api.patch(`${ns.podPath(pod.name)}/status`, { status: { conditions: [{ type, status }] } });
    await ns.waitForReady(pod.name);
    await set('True');
    await pod.app.waitForConnections(2);
    await pod.app.setMode('503');
    await pod.app.waitForConnections(4);
    expect(await pod.events('Killing')).toEqual([]);
    await set('False');
    await pod.waitForEnd();
  });

  // Kubelet does nothing else while it evicts, and takes the pods in turn.
  it('in pods that kubelet evicts for a critical one, under kubelet and under nsprobe', async () => {
    const { api, node } = cluster;
    const slots = (count: string | null) => ({ 'example.com/slot': count! });
    const offer = (count: string | null) =>
      api.patch(`/api/v1/nodes/${node.name}/status`, { status: { capacity: slots(count), allocatable: slots(count) } });
    await offer('2');
    const app = { resources: { limits: slots('1') } };
    const pods = await Promise.all(SIDES.map((side) => draining('evicted', side, 6, { app })));
    await ns.createPod('critical', {
      app: { resources: { limits: slots('2') } },
      spec: { nodeName: node.name, priorityClassName: 'system-node-critical' },
    });
    await Promise.all(pods.map(({ expectWholeDrain }) => expectWholeDrain()));
    await ns.waitForReady('critical');
    await offer(null);
  });
});
