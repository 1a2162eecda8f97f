// It waits out the real 30 s. Its namesake in test/unit has the other causes, on a fake clock.
import { beforeAll, expect } from 'vitest';
import { describeCluster, waitFor } from '../support/cluster/index.js';
import { installAccountOnly } from '../support/faults/account.js';
import { withoutHelpers } from '../support/faults/harmless.js';
import { conditionsIn, writesIn } from '../support/faults/observe.js';
import { it } from '../support/faults/rig.js';

describeCluster('an agent', () => {
  beforeAll(installAccountOnly);

  it('that cannot check a True for 30 s calls it Unverified, and keeps the pod Ready', async ({ rig }) => {
    const { ns } = rig;
    await rig.startAgent();
    await Promise.all([rig.startPod('up'), rig.startPod('down', { app: { mode: '503' } })]);
    const [before, since] = [await conditionsIn(ns, ['Ready']), Date.now()];
    await withoutHelpers(rig, async () => {
      expect(await ns.waitForReason('up', 'Unverified')).toMatchObject({ status: 'True' });
      const warning = async () => (await ns.events('up')).find(({ reason }) => reason === 'Unverified');
      expect((await waitFor('its Event', warning, { intervalMs: 400 })).type).toBe('Warning');
    });
    await ns.waitForReason('up', 'ProbeSucceeded');
    expect(await conditionsIn(ns, ['Ready'])).toEqual(before);
    expect(writesIn(ns, { since, pod: 'down' })).toEqual([]);
  });
});
