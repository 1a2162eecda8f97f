import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect } from 'vitest';
import { cluster, condition, describeCluster, isReady, waitFor } from '../../support/cluster/index.js';
import { installAccountOnly } from '../../support/faults/account.js';
import {
  harmless,
  signalHelpers,
  TIMEOUT_SECONDS,
  waitForAbortedAttempts,
  waitForExit,
  withoutHelpers,
} from '../../support/faults/harmless.js';
import { probe, probingGoesOn, READY, reasonsOf, restartContainer, writesIn } from '../../support/faults/observe.js';
import { it } from '../../support/faults/rig.js';

/** Keeps the process from opening any descriptor while `during` runs. */
async function withoutDescriptors(pid: number, during: () => Promise<unknown>): Promise<void> {
  const { node } = cluster;
  const [, usual] = /open files +(\d+)/.exec(readFileSync(`${node.proc}/${pid}/limits`, 'utf8'))!;
  // To change another user's limits, root would need CAP_SYS_RESOURCE.
  const { uid, gid } = statSync(`${node.proc}/${pid}`);
  const asOwner = ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups'];
  const limit = (soft: string) => node.run([...asOwner, 'prlimit', `--pid=${pid}`, `--nofile=${soft}:`]);
  await limit('0');
  await during();
  await limit(usual!);
}

describeCluster('an agent in trouble', () => {
  beforeAll(installAccountOnly);

  describe.concurrent('changes no pod, and heals, when', () => {
    it.beforeEach(({ rig }) => rig.startAgent());

    it('its helpers are killed', ({ rig }) =>
      harmless(rig, ['helper_exited'], async () => waitForExit(await signalHelpers(rig, 'SIGKILL'))));

    it('its helpers are frozen', ({ rig }) =>
      harmless(rig, ['helper_unresponsive'], async () => waitForExit(await signalHelpers(rig, 'SIGSTOP'))));

    it('its launcher is killed', ({ rig }) =>
      harmless(rig, ['helper_exited'], async () => {
        const pids = rig.helpers().map(({ pid }) => pid);
        await cluster.node.kill(rig.agent!.launcher()!.pid, 'SIGKILL');
        await waitForExit(pids);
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
      harmless(rig, ['resources'], () =>
        withoutDescriptors(rig.pid, async () => {
          // An attempt needs none, but a new helper does.
          await probingGoesOn([await rig.ns.app('up')]);
          await signalHelpers(rig, 'SIGKILL');
          // It cannot take a connection for its metrics now.
          await rig.waitForLog(/"resources".*EMFILE/);
        }),
      ));

    it('it cannot start a helper', ({ rig }) =>
      // That outlasts the 5 s after which a pod with no verdict would be NamespaceUnavailable.
      harmless(rig, ['helper_spawn'], () => withoutHelpers(rig, () => waitForAbortedAttempts(rig, 30))));
  });

  describe.concurrent('that was down', () => {
    it('clears or proves again the True of a restarted container, whatever the delays', async ({ rig }) => {
      const { ns } = rig;
      await rig.startAgent();
      const [broken] = await Promise.all([rig.startPod('broken'), rig.startPod('sound')]);
      await rig.stopAgent();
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
      await rig.stopAgent();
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
