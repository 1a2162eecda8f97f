import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { cluster, describeCluster, TEST_IMAGE, useNamespace, waitFor } from '../../support/cluster/index.js';
import { CGROUP_V2 } from '../../support/cluster/node/cgroups.js';
import { writesIn } from '../../support/faults/observe.js';
import { createProbedTwice, TIMING_OUT, waitForCause } from '../../support/faults/timeouts.js';

describeCluster('the cause of a timeout', () => {
  const ns = useNamespace('timeouts-causes');
  const sleepers = useNamespace('timeouts-sleepers');
  beforeAll(() => cluster.agent.deploy({ args: ['--shadow-namespaces=timeouts-*'] }));

  describe.concurrent('is named for', () => {
    it('a stopped process', async () => {
      await createProbedTwice(ns, 'stopped', {});
      await ns.waitForReady('stopped');
      await cluster.node.kill((await ns.mainProcess('stopped')).pid, 'SIGSTOP');
      await waitForCause(ns, 'stopped', /its process is stopped \(1 of 1 threads\)/);
    });

    it('a frozen container, which cgroup v1 shows as waiting on I/O', async ({ onTestFinished }) => {
      await createProbedTwice(ns, 'frozen', {});
      await ns.waitForReady('frozen');
      const { cgroups } = await ns.mainProcess('frozen');
      const path = (CGROUP_V2 ? /^0::(.*)$/m : /:freezer:(.*)$/m).exec(cgroups)![1]!;
      const file = join(
        '/sys/fs/cgroup',
        ...(CGROUP_V2 ? [path, 'cgroup.freeze'] : ['freezer', path, 'freezer.state']),
      );
      onTestFinished(() => writeFileSync(file, CGROUP_V2 ? '0' : 'THAWED'));
      writeFileSync(file, CGROUP_V2 ? '1' : 'FROZEN');
      await waitForCause(ns, 'frozen', /its cgroup is frozen/);
    });

    it('a full accept queue', async () => {
      await createProbedTwice(ns, 'deaf', { mode: 'deaf', flags: ['-b', '2'] });
      await waitForCause(ns, 'deaf', /its accept queue is full, with 3 connections against a backlog of 2/);
    });

    it('a file system that hangs', async ({ onTestFinished }) => {
      const folder = '/run/hung-volume';
      mkdirSync(cluster.node.hostPath(`${folder}/hung`), { recursive: true });
      const volumeMounts = [{ name: 'files', mountPath: '/files', mountPropagation: 'HostToContainer' }];
      const volumes = [{ name: 'files', hostPath: { path: folder } }];
      await createProbedTwice(ns, 'blocked', { flags: ['-f', '/files/hung/file'], volumeMounts }, { volumes });
      await ns.waitForReady('blocked');
      // Nobody serves the FUSE mount, so whatever touches it hangs.
      const mount = `mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other none ${folder}/hung`;
      const script = `exec 9<>/dev/fuse && ${mount} && touch ${folder}/mounted && exec sleep 600`;
      const holder = await cluster.node.spawn(['sh', '-c', script]);
      onTestFinished(async () => {
        await cluster.node.kill(holder.pid, 'SIGKILL');
        await cluster.node.run(['umount', '-l', `${folder}/hung`]);
      });
      await waitFor('the mount', () => existsSync(cluster.node.hostPath(`${folder}/mounted`)));
      await (await ns.app('blocked')).setMode('read');
      await waitForCause(ns, 'blocked', /it waits on I\/O \(1 of 1 threads in uninterruptible sleep\)/);
    });
  });

  describe('on a busy node', () => {
    beforeAll(async () => {
      const script = `for i in $(seq ${2 * availableParallelism()}); do while :; do :; done & done; wait`;
      const resources = { requests: { cpu: '500m' } };
      await ns.createPod('hog', {
        containers: [{ name: 'hog', image: TEST_IMAGE, command: ['sh', '-c', script], resources }],
      });
      await ns.waitForRunning('hog');
    });

    it('is the wait for a CPU, for an app that wants one', async () => {
      await createProbedTwice(ns, 'starved', { mode: 'spin', resources: { requests: { cpu: '10m' } } });
      await waitForCause(ns, 'starved', /it waited for a CPU \d+% of the time: raise its CPU request/);
      await ns.deletePod('starved', 0);
    });

    it('is not guessed at in 100 timeouts of apps that only sleep', async () => {
      // Each probe's first timeouts are all looked into, so many probes are a harder test than one.
      const probes = Object.fromEntries(
        [1, 2, 3, 4].map((each) => [`p${each}`, { ...TIMING_OUT, failureThreshold: each }]),
      );
      const names = ['1m', '10m', '50m', '100m'];
      for (const cpu of names) {
        const resources = { requests: { cpu }, limits: { cpu: '1', memory: '256Mi' } };
        const app = { listen: ['0.0.0.0:8080'], mode: 'hang' as const, readinessProbe: TIMING_OUT, resources };
        await sleepers.createPod(cpu, { probes, app });
      }
      const timeoutsOf = async (pod: string) => (await (await sleepers.app(pod)).stats()).connections;
      // Kubelet's probe and its shadow make a third of them.
      await waitFor(
        'the timeouts',
        async () => (await Promise.all(names.map(timeoutsOf))).every((count) => count >= 60),
        { intervalMs: 2000 },
      );
      for (const name of names) await sleepers.waitForReason(name, 'ProbeFailed', 'nsprobe.io/p4');
      const metrics = await cluster.agent.metrics();
      expect(metrics.sum('nsprobe_probe_total', { namespace: sleepers.name, result: 'failed' })).toBeGreaterThan(100);

      const messages = writesIn(sleepers).flatMap(({ conditions }) => conditions.map(({ message }) => message!));
      const timeouts = messages.filter((message) => message.includes('timed out'));
      expect(timeouts.length).toBeGreaterThanOrEqual(20);
      expect(timeouts.filter((message) => !message.endsWith('timed out waiting for a reply'))).toEqual([]);
    });
  });
});
