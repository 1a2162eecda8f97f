import { readFileSync, renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect } from 'vitest';
import { cluster, condition, describeCluster, isReady, waitFor } from '../support/cluster/index.js';
import { installAccountOnly } from '../support/faults/account.js';
import { probe, READY, reasonsOf, restartContainer, writesIn } from '../support/faults/observe.js';
import { it, type Rig } from '../support/faults/rig.js';
import * as observe from '../support/faults/observe.js';

const TIMEOUT_SECONDS = 4;

/** Asserts that a fault changes no pod, that errors of these causes are counted, and that the agent heals. */
async function harmless(rig: Rig, causes: string[], fault: () => Promise<void>): Promise<void> {
  const { ns } = rig;
  await rig.startAgent();
  const probes = { ready: probe({ timeoutSeconds: TIMEOUT_SECONDS }) };
  const apps = await Promise.all([
    rig.startPod('up', { probes }),
    rig.startPod('down', { probes, app: { mode: '503' } }),
  ]);
  const before = await observe.conditionsIn(ns, [READY]);
  const since = Date.now();

  await fault();
  await observe.probingGoesOn(apps);
  await observe.waitForWrites(rig.metrics);
  expect(writesIn(ns, { since })).toEqual([]);
  expect(await observe.conditionsIn(ns, [READY])).toEqual(before);
  for (const cause of causes) expect(await rig.errors(cause), cause).toBeGreaterThan(0);
  expect(rig.helpers()).toHaveLength(2);

  await Promise.all([apps[0].setMode('503'), apps[1].setMode('ok')]);
  await Promise.all([ns.waitForReason('up', 'ProbeFailed'), ns.waitForReason('down', 'ProbeSucceeded')]);
}

async function signalHelpers(rig: Rig, signal: NodeJS.Signals): Promise<number[]> {
  const pids = rig.helpers().map(({ pid }) => pid);
  expect(pids).toHaveLength(2);
  await Promise.all(pids.map((pid) => cluster.node.kill(pid, signal)));
  return pids;
}

async function waitForExit(pids: number[]): Promise<void> {
  const gone = () => !cluster.agent.helpers().some(({ pid }) => pids.includes(pid));
  await waitFor('the helpers to end', gone, { intervalMs: 200 });
}

async function waitForAbortedAttempts(rig: Rig, count: number): Promise<void> {
  const enough = async () => {
    const metrics = await rig.metrics();
    return ['up', 'down'].every((pod) => metrics.sum('nsprobe_probe_total', { pod, result: 'error' }) >= count);
  };
  await waitFor(`${count} attempts on each pod to end in an error`, enough, { intervalMs: 200 });
}

/** Keeps the processes from opening any descriptor while `during` runs. */
async function withoutDescriptors(pids: number[], during: () => Promise<unknown>): Promise<void> {
  const [, usual] = /open files +(\d+)/.exec(readFileSync(`${cluster.node.proc}/${pids[0]!}/limits`, 'utf8'))!;
  const limit = (soft: string) =>
    Promise.all(pids.map((pid) => cluster.node.run(['prlimit', `--pid=${pid}`, `--nofile=${soft}:`])));
  await limit('0');
  await during();
  await limit(usual!);
}

describeCluster('an agent in trouble', () => {
  beforeAll(installAccountOnly);

  describe.concurrent('changes no pod, and heals, when', () => {
    it('its helpers are killed', ({ rig }) =>
      harmless(rig, ['helper_exited'], async () => waitForExit(await signalHelpers(rig, 'SIGKILL'))));

    it('its helpers are frozen', ({ rig }) =>
      harmless(rig, ['helper_unresponsive'], async () => waitForExit(await signalHelpers(rig, 'SIGSTOP'))));

    it('the launcher that it started is killed', ({ rig }) =>
      harmless(rig, ['helper_exited'], async () => {
        const pids = rig.helpers().map(({ pid }) => pid);
        await cluster.node.kill(rig.launcher()!.pid, 'SIGKILL');
        await waitForExit(pids);
      }));

    it('the launcher that it started is frozen, and so cannot replace a helper', ({ rig }) =>
      harmless(rig, ['helper_unresponsive'], async () => {
        await cluster.node.kill(rig.launcher()!.pid, 'SIGSTOP');
        await waitForExit(await signalHelpers(rig, 'SIGKILL'));
      }));

    it('it is frozen past the timeout of an attempt that the app answers in time', ({ rig }) =>
      harmless(rig, ['event_loop_stall'], async () => {
        const { node } = cluster;
        const app = await rig.ns.mainProcess('up');
        // The app is held too, so that an attempt is sure to be waiting for its answer.
        await node.kill(app.pid, 'SIGSTOP');
        const unreadRequest = /:1F90 \S+ 01 \w+:0*[1-9A-F]/;
        await waitFor('a request', () => unreadRequest.test(readFileSync(`${node.proc}/${app.pid}/net/tcp`, 'utf8')));
        await node.kill(rig.pid, 'SIGSTOP');
        await node.kill(app.pid, 'SIGCONT');
        await sleep((TIMEOUT_SECONDS + 1) * 1000);
        await node.kill(rig.pid, 'SIGCONT');
      }));

    it('it has no descriptors left', ({ rig }) =>
      harmless(rig, ['helper_unresponsive', 'resources'], () =>
        // It cannot take a connection for its metrics now.
        withoutDescriptors([rig.pid], () => waitFor('EMFILE in the log', () => /"resources".*EMFILE/.test(rig.log()))),
      ));

    it('it cannot start a helper', ({ rig }) =>
      harmless(rig, ['helper_spawn'], async () => {
        renameSync(rig.helperFile, `${rig.helperFile}.away`);
        await signalHelpers(rig, 'SIGKILL');
        // That outlasts the 5 s after which a pod with no verdict would be NamespaceUnavailable.
        await waitForAbortedAttempts(rig, 30);
        expect(rig.helpers()).toEqual([]);
        renameSync(`${rig.helperFile}.away`, rig.helperFile);
      }));

    it('it is killed, which leaves no helper behind', async ({ rig }) => {
      await rig.startAgent();
      await rig.startPod('web');
      const pids = rig.helpers().map(({ pid }) => pid);
      const launcher = rig.launcher()!;
      expect(pids).toHaveLength(1);
      // Outside a pod there is no runtime to end what the agent started.
      await rig.stopAgent('SIGKILL');
      await waitForExit(pids);
      await waitFor('its launcher to end', () => !cluster.node.processes().some(({ pid }) => pid === launcher.pid));
    });
  });

  describe.concurrent('that was down', () => {
    it('clears or proves again the True of a restarted container, whatever the delays', async ({ rig }) => {
      const { ns } = rig;
      await rig.startAgent();
      const [broken] = await Promise.all([rig.startPod('broken'), rig.startPod('sound')]);
      await rig.stopAgent('SIGTERM');
      const since = Date.now();
      broken.setStartMode('503');
      // Times are kept to the second.
      await sleep(1000);
      const patient = probe({ initialDelaySeconds: 3600, failureThreshold: 1000, successThreshold: 1000 });
      const restart = async (name: string) => {
        await ns.setProbes(name, { ready: patient });
        await restartContainer(ns, name);
        return ns.waitForReady(name);
      };
      const [, sound] = await Promise.all([restart('broken'), restart('sound')]);

      await rig.startAgent();
      await ns.waitForReason('broken', 'ContainerNotRunning');
      const startedAt = String(sound.status!.containerStatuses![0]!.state!.running!.startedAt);
      const proven = await ns.waitForPod(
        'sound',
        'to be proven',
        (pod) => condition(pod, READY)!.lastProbeTime! >= startedAt,
      );
      expect(isReady(proven)).toBe(true);
      await ns.waitForReady('broken', false);
      expect(reasonsOf(writesIn(ns, { since, pod: 'sound' }))).toEqual(['ProbeSucceeded']);
      expect(reasonsOf(writesIn(ns, { since, pod: 'broken' }))).toEqual(['ContainerNotRunning']);
    });

    it('removes the condition of an ungated annotation that went meanwhile, and keeps a True with a typo', async ({
      rig,
    }) => {
      const { ns } = rig;
      await rig.startAgent();
      const [, , witness] = await Promise.all([
        rig.startPod('tried', { gates: [] }),
        rig.startPod('typo'),
        rig.startPod('witness'),
      ]);
      await ns.waitForReason('tried', 'ProbeSucceeded');
      await rig.stopAgent('SIGTERM');
      const since = Date.now();
      await ns.setProbes('tried', { ready: null });
      await ns.setProbes('typo', { ready: probe({ periodSecnds: 1 }) });
      expect(condition(await ns.pod('tried'), READY)).toBeDefined();

      await rig.startAgent();
      await ns.waitForPod('tried', 'to lose its condition', (pod) => !condition(pod, READY));
      await witness.waitForConnections(5);
      expect((await rig.metrics()).sum('nsprobe_invalid_probes')).toBe(1);
      expect(writesIn(ns, { since })).toMatchObject([{ pod: 'tried' }]);
    });
  });
});
