// The sentences for each state are in test/unit/cli/why.test.ts. Here they come from real restarts, and a real role.
import type { V1Pod } from '@kubernetes/client-node';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  cluster,
  condition,
  containerStatus,
  describeCluster,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { nsprobe } from '../../support/deploy/nsprobe.js';
import { installChart, uninstallChart } from '../../support/deploy/release.js';
import { TIMING_OUT } from '../../support/faults/timeouts.js';
import { startUnreachablePod } from '../../support/faults/unreachable.js';

const listen = ['0.0.0.0:8080'];
const resources = { limits: { cpu: '20m' } };
const THROTTLED = /timed out waiting for a reply; its CPU limit of 20m throttled it in \d+ of \d+ periods/.source;

describeCluster('why', () => {
  const ns = useNamespace('why');
  const plain = useNamespace('unshadowed');
  let viewer: string;
  const why = (pod: string, ...flags: string[]) => nsprobe('why', pod, '-n', ns.name, '--kubeconfig', viewer, ...flags);
  const waitForStop = (pod: string, probe: string) =>
    ns.waitForPod(pod, 'to hold its last stop', (found) =>
      condition(found, `nsprobe.io/${probe}`)?.message?.includes('last stop'),
    );
  const isBack = (pod: V1Pod) => containerStatus(pod)!.restartCount > 0 && containerStatus(pod)!.ready;

  beforeAll(async () => {
    const liveness = { enabled: true, criSocket: cluster.node.criSocket };
    await installChart(cluster, { shadow: { namespaces: [ns.name] }, liveness });
    const binding = ['create', 'rolebinding', 'view', '--clusterrole=view', `--serviceaccount=${ns.name}:default`];
    await cluster.kubectl([...binding, '-n', ns.name]);
    const token = (await cluster.kubectl(['create', 'token', 'default', '-n', ns.name])).trim();
    viewer = cluster.writeKubeconfig(token);
    return () => uninstallChart(cluster);
  });

  describe.concurrent('while it happens', () => {
    it('keeps the cause of a stop by nsprobe', async () => {
      const live = { ...TIMING_OUT, type: 'liveness', container: 'app', startupSeconds: 60 };
      await ns.createPod('own', { probes: { live }, gates: [], app: { listen, resources } });
      await ns.waitForReason('own', 'ProbeSucceeded', 'nsprobe.io/live');
      await (await ns.app('own')).setMode('spin');
      await waitForStop('own', 'live');
      await ns.waitForReason('own', 'ProbeSucceeded', 'nsprobe.io/live');
    });

    it('keeps the cause of a stop by kubelet', async () => {
      const livenessProbe = { ...TIMING_OUT, initialDelaySeconds: 3 };
      await ns.createPod('kubelets', { app: { listen, resources, livenessProbe } });
      await ns.waitForReason('kubelets', 'ProbeSucceeded', 'nsprobe.io/shadow-live');
      await (await ns.app('kubelets')).setMode('spin');
      await waitForStop('kubelets', 'shadow-live');
      await ns.waitForPod('kubelets', 'to be back', isBack);
      const explained = (await ns.events('kubelets')).filter(({ reason }) => reason === 'ProbeExplained');
      expect(explained.map(({ message }) => message)).toEqual([expect.stringMatching(THROTTLED)]);
    });

    it.for([
      ['liveness', 'shadow-live'],
      ['startup', 'shadow-startup'],
    ] as const)(
      "blames the network for a stop by kubelet's %s probe, if the app answered all along",
      async ([type, shadow]) => {
        await startUnreachablePod(ns, type, {
          readinessProbe: undefined,
          [`${type}Probe`]: { ...TIMING_OUT, failureThreshold: 6 },
        });
        await waitForStop(type, shadow);
        const stop = new RegExp(
          `[Kk]ubelet stopped it for its ${type} probe: the app passes it inside the pod, so look at the network`,
        );
        expect((await why(type)).stdout).toMatch(stop);
      },
    );

    it('blames no probe and no network for a crash', async () => {
      await ns.createPod('crashing', { app: { listen, livenessProbe: TIMING_OUT } });
      const app = await ns.app('crashing');
      await ns.waitForReason('crashing', 'ProbeSucceeded', 'nsprobe.io/shadow-live');
      await app.waitForConnections(8);
      await app.setMode('exit');
      const pod = await ns.waitForPod('crashing', 'to pass again', (found) => {
        const { status, lastProbeTime } = condition(found, 'nsprobe.io/shadow-live')!;
        return (
          isBack(found) &&
          status === 'True' &&
          lastProbeTime! >= String(containerStatus(found)!.state!.running!.startedAt)
        );
      });
      expect(condition(pod, 'nsprobe.io/shadow-live')!.message).not.toContain('last stop');
      expect((await why('crashing')).stdout).toMatch(
        /restarted once, and last ended \d+s ago.\s+It exited with code 1\./,
      );
    });

    it('warns of a probe that comes near its timeout', async () => {
      await ns.createPod('slow', {
        app: { listen, mode: 'slow', readinessProbe: { ...TIMING_OUT, failureThreshold: 30 } },
      });
      await waitFor('the warning', async () =>
        (await ns.events('slow')).some(({ reason }) => reason === 'ProbeNearTimeout'),
      );
      await ns.waitForReady('slow');
      const { code, stdout } = await why('slow');
      expect([code, stdout]).toEqual([0, expect.stringContaining('it passes, but close to its timeout of 1 s')]);
      expect((await cluster.agent.metrics()).sum('nsprobe_probe_timeout_ratio', { pod: 'slow' })).toBeGreaterThan(0.7);
    });

    it("is of use on a pod that has only kubelet's probes", async () => {
      const livenessProbe = { ...TIMING_OUT, initialDelaySeconds: 2 };
      await plain.createPod('unready', { app: { listen, mode: 'hang', resources, readinessProbe: TIMING_OUT } });
      await plain.createPod('restarted', { app: { listen, mode: '503', livenessProbe } });
      const says = (pod: string, text: RegExp) =>
        waitFor(text.source, async () => text.test((await nsprobe('why', pod, '-n', plain.name)).stdout), {
          intervalMs: 2000,
        });
      await says(
        'unready',
        /readiness probe of container app is failing.*\s+Its timeout is 1 s, and the container's CPU limit is 20m/,
      );
      await says(
        'restarted',
        /Kubelet stopped it for its liveness probe.\s+.*: HTTP probe failed with statuscode: 503/,
      );
    });
  });

  it('counts the pods that pass inside and fail for kubelet', async () => {
    expect((await cluster.agent.metrics()).sum('nsprobe_unreachable_pods', { namespace: ns.name })).toBe(2);
  });

  it('tells a user with the view role of a restart, with the Events deleted and the agent replaced', async () => {
    const old = (await cluster.agent.pod()).metadata!.name!;
    await cluster.kubectl(['delete', 'pod', '-n', 'nsprobe', old]);
    await cluster.agent.waitForReady();
    // The new agent writes this condition, and must keep what the old one stored in it.
    await ns.setProbes('own', { live: { tcpSocket: { port: 8080 }, type: 'liveness', container: 'app' } });
    await ns.waitForPod('own', 'to be written', (pod) =>
      condition(pod, 'nsprobe.io/live')!.message!.startsWith('tcpSocket'),
    );
    await cluster.api.delete(`${ns.path}/events`);

    expect(await why('own')).toEqual({
      code: 0,
      stderr: '',
      stdout: expect.stringMatching(
        `restarted once.*\\s+nsprobe stopped it for the liveness probe nsprobe.io/live: .*${THROTTLED}`,
      ) as string,
    });
    expect(JSON.parse((await why('kubelets', '-o', 'json')).stdout)).toMatchObject({
      ready: true,
      findings: [
        {
          kind: 'restart',
          container: 'app',
          text: expect.stringMatching(`Kubelet stopped it for its liveness probe: .*${THROTTLED}`) as string,
        },
      ],
    });
  });

  it('has an exit code for each outcome', async () => {
    const others = [why('startup'), why('no such pod'), why('absent'), why('unready', '-n', plain.name)];
    expect((await Promise.all(others)).map(({ code }) => code)).toEqual([1, 2, 3, 4]);
  });
});
