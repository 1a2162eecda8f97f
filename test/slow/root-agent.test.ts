// Outside a pod there is no kubelet to restart the launcher, and no runtime to end what the agent started.
import { copyFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { cluster, describeCluster, REPO, waitFor } from '../support/cluster/index.js';
import { installAccountOnly } from '../support/faults/account.js';
import { harmless, signalHelpers, waitForAbortedAttempts, waitForExit } from '../support/faults/harmless.js';
import { it, type Rig } from '../support/faults/rig.js';

const helperFileOf = ({ ns }: Rig) => join(cluster.node.state, `nsprobe-helper-${ns.name}`);

describeCluster('sudo nsprobe agent', () => {
  beforeAll(installAccountOnly);

  describe.concurrent('changes no pod when', () => {
    it.beforeEach(async ({ rig }) => {
      copyFileSync(join(REPO, `dist/nsprobe-helper-linux-${process.arch}`), helperFileOf(rig));
      await rig.startRootAgent(helperFileOf(rig));
    });

    it('the launcher that it started is killed', ({ rig }) =>
      harmless(rig, ['helper_exited'], async () => {
        const pids = rig.helpers().map(({ pid }) => pid);
        await cluster.node.kill(rig.agent!.launcher()!.pid, 'SIGKILL');
        await waitForExit(pids);
      }));

    it('the launcher that it started is frozen, and so cannot replace a helper', ({ rig }) =>
      harmless(rig, ['helper_unresponsive'], async () => {
        await cluster.node.kill(rig.agent!.launcher()!.pid, 'SIGSTOP');
        await waitForExit(await signalHelpers(rig, 'SIGKILL'));
      }));

    it("the helper's file is missing for a while", ({ rig }) =>
      harmless(rig, ['helper_spawn'], async () => {
        const file = helperFileOf(rig);
        renameSync(file, `${file}.away`);
        // A launcher that runs needs no file to start a helper.
        await cluster.node.kill(rig.agent!.launcher()!.pid, 'SIGKILL');
        await waitForAbortedAttempts(rig, 30);
        expect(rig.helpers()).toEqual([]);
        renameSync(`${file}.away`, file);
      }));

    it('it is killed, which leaves no helper behind', async ({ rig }) => {
      await rig.startPod('web');
      const pids = rig.helpers().map(({ pid }) => pid);
      const launcher = rig.agent!.launcher()!;
      expect(pids).toHaveLength(1);
      await cluster.node.kill(rig.pid, 'SIGKILL');
      await waitForExit(pids);
      await waitFor('its launcher to end', () => !cluster.node.processes().some(({ pid }) => pid === launcher.pid));
    });
  });
});
