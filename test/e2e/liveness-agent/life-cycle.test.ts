// Startup probes and preStop hooks. Each story is told twice, of a pod with kubelet's probes and of its twin with ours.
import type { V1Lifecycle } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  appContainer,
  cluster,
  containerStatus,
  describeCluster,
  isReady,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { createTwin, DIES_AT_ONCE, http, seconds, type Side, SIDES } from '../../support/cluster/twins.js';
import { waitForWrites } from '../../support/faults/observe.js';

describeCluster("a container's life cycle", () => {
  const ns = useNamespace('life-cycle');
  beforeAll(() => cluster.agent.deploy({ liveness: true }));

  /** Breaks an app that has this hook. Gives the whole seconds from then until its container ended. */
  async function stopThrough(story: string, side: Side, preStop: V1Lifecycle['preStop'], graceSeconds = 30) {
    const probes = {
      ...DIES_AT_ONCE,
      liveness: http({ failureThreshold: 1, terminationGracePeriodSeconds: graceSeconds }),
    };
    const pod = await createTwin(ns, story, side, probes, { app: { lifecycle: { preStop } } });
    await ns.waitForReady(pod.name);
    const brokenAt = Math.floor(Date.now() / 1000);
    await pod.app.setMode('503');
    const { finishedAt, exitCode } = await pod.waitForEnd();
    return { ...pod, exitCode, seconds: seconds(finishedAt) - brokenAt };
  }

  describe.for(SIDES)('under %s', { concurrent: true }, (side) => {
    it('a startup probe holds back liveness and readiness, and rests once it has passed', async () => {
      const pod = await createTwin(ns, 'slow', side, { ...DIES_AT_ONCE, readiness: http() }, { app: { mode: '503' } });
      await pod.app.waitForConnections(6);
      expect([isReady(await ns.pod(pod.name)), await pod.events('Killing')]).toEqual([false, []]);
      await pod.app.setMode('ok');
      expect(containerStatus(await ns.waitForReady(pod.name))!.restartCount).toBe(0);
      await pod.app.setMode('503');
      expect((await pod.waitForEvent('Killing')).message).toMatch(/failed (its )?liveness probe/);
    });

    it('a startup probe that never passes stops the container', async () => {
      const pod = await createTwin(
        ns,
        'never',
        side,
        { startup: http({ failureThreshold: 5 }) },
        { app: { mode: '503' } },
      );
      const { startedAt, finishedAt } = await pod.waitForEnd();
      // Kubelet's first attempt may come at once, and ours counts only after a period.
      expect(seconds(finishedAt) - seconds(startedAt)).toBeGreaterThanOrEqual(side === 'kubelet' ? 4 : 5);
      expect((await pod.waitForEvent('Killing')).message).toMatch(/failed (its )?startup probe/);
      await ns.deletePod(pod.name, 1);
    });

    it('an exec hook runs to its end in the container, before the signal', async () => {
      const file = `hook-${side}`;
      const command = ['sh', '-c', `sleep 2; pidof app > /control/${file}`];
      const pod = await stopThrough('exec', side, { exec: { command } });
      expect(readFileSync(`${cluster.node.state}/apps/${file}`, 'utf8')).toBe('1\n');
      expect([pod.exitCode, await pod.events('FailedPreStopHook')]).toEqual([0, []]);
    });

    it('a sleep hook delays the signal', async () => {
      expect((await stopThrough('sleep', side, { sleep: { seconds: 5 } })).seconds).toBeGreaterThanOrEqual(5);
    });

    it('an httpGet hook is called, whatever its status', async () => {
      const preStop = { httpGet: { port: 9000 } };
      const containers = [
        appContainer({
          listen: ['0.0.0.0:8080'],
          lifecycle: { preStop },
          ...(side === 'kubelet' && { livenessProbe: http() }),
        }),
        appContainer({ name: 'drain', listen: ['0.0.0.0:9000'], mode: '503' }),
      ];
      const pod = await createTwin(ns, 'http', side, { liveness: http() }, { spec: { containers } });
      const drain = await ns.app(pod.name, 'drain');
      expect((await drain.stats()).requests).toBe(0);
      await pod.app.setMode('503');
      await pod.waitForEnd();
      expect([(await drain.stats()).requests, await pod.events('FailedPreStopHook')]).toEqual([1, []]);
    });

    it('a hook that fails is reported, and does not prevent the stop', async () => {
      const pod = await stopThrough('failing', side, { exec: { command: ['sh', '-c', 'echo secret; exit 3'] } });
      expect((await pod.waitForEvent('FailedPreStopHook')).message).not.toContain('secret');
    });

    it('a hook that hangs gets the grace period, and the app still gets its signal', async () => {
      const pod = await stopThrough('hanging', side, { exec: { command: ['sleep', '600'] } }, 4);
      expect(pod.seconds).toBeGreaterThanOrEqual(4);
      expect(pod.exitCode).toBe(0);
      await ns.deletePod(pod.name, 1);
    });
  });

  it("never stops a started container for a new agent, or a starting one for the agent's own trouble", async () => {
    const { node, agent } = cluster;
    const started = await createTwin(ns, 'started', 'nsprobe', { startup: http({ failureThreshold: 10 }) });
    await ns.waitForReady(started.name);
    await waitForWrites(() => agent.metrics());
    const { connections } = await started.app.setMode('503');

    // Its first attempt hangs for as long as this test runs. One failure would stop it.
    const patient = { startup: http({ failureThreshold: 1, timeoutSeconds: 600, initialDelaySeconds: 2 }) };
    const starting = await createTwin(ns, 'starting', 'nsprobe', patient, { app: { mode: 'hang' } });
    const { netns } = await ns.mainProcess(starting.name);
    await waitFor('an attempt', async () => (await starting.app.stats()).connections > 0);
    await node.kill(agent.helpers().find((helper) => helper.netns === netns)!.pid, 'SIGKILL');
    await Promise.all([starting.app.waitForConnections(1), node.kill(await agent.pid(), 'SIGKILL')]);

    const witness = await createTwin(ns, 'witness', 'nsprobe', { readiness: http() });
    await witness.app.waitForConnections(4);
    expect((await started.app.stats()).connections).toBe(connections);
    for (const pod of [started, starting]) {
      expect([containerStatus(await ns.pod(pod.name))!.restartCount, await pod.events('Killing')]).toEqual([0, []]);
    }
  });
});
