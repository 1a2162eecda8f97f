// A test build has bugs that one pod sets off. planted-memory.test.ts has those of memory.
import { expect, it } from 'vitest';
import { cluster, condition, describeCluster, isReady, waitFor } from '../support/cluster/index.js';
import { nsprobe } from '../support/deploy/nsprobe.js';
import { READY } from '../support/faults/observe.js';
import { culpritPod, culpritProbe, expectContained, Neighbours } from '../support/planted/trial.js';
import { restartsByCause, suspendedByNamespace } from '../support/planted/trial.js';
import { SLOWNESS } from '../support/wait-for.js';

const REPLICAS = 20;

describeCluster('a bug that one pod finds', () => {
  const neighbours = new Neighbours('planted');

  it.for([
    { bug: 'loop', way: 'annotation', cause: 'freeze' },
    { bug: 'loop', way: 'reply', cause: 'freeze' },
    { bug: 'hang', way: 'annotation', cause: 'freeze' },
    { bug: 'hang', way: 'reply', cause: 'freeze' },
    { bug: 'abort', way: 'annotation', cause: 'crash' },
  ] as const)('costs the neighbours seconds: $bug, by its $way', (trial) => expectContained(neighbours, trial));

  it('costs the neighbours seconds: abort, by its reply; and status and doctor know until an edit', () =>
    expectContained(neighbours, { bug: 'abort', way: 'reply', cause: 'crash' }, async (tenant) => {
      const agent = (await cluster.agent.pod()).metadata!.name!;
      const doctor = () => cluster.kubectl(['-n', 'nsprobe', 'exec', agent, '--', 'nsprobe', 'doctor']);
      expect(await tenant.waitForReason('culprit', 'Unverified')).toMatchObject({
        status: 'True',
        message: expect.stringMatching(/suspended until .*crashed while probing it/) as string,
      });
      const { code, stdout } = await nsprobe('status', '-n', tenant.name, '-o', 'json');
      const probes = [
        { pod: 'culprit', suspended: true },
        { pod: 'innocent', suspended: false },
      ];
      expect([code, JSON.parse(stdout)]).toMatchObject([1, { probes }]);
      await expect(doctor()).rejects.toThrow(new RegExp(`supervisor +failed .*${tenant.name}/culprit until`));

      await tenant.setProbes('culprit', { ready: culpritProbe('abort') });
      await tenant.waitForReason('culprit', 'ProbeSucceeded');
      expect(await doctor()).toMatch(/supervisor +ok .*no pod is suspended/);
    }));

  it.for(['annotation', 'reply'] as const)(
    `costs them under a minute in all, when a Deployment of ${REPLICAS} loops by its %s`,
    async (way) => {
      const tenant = await cluster.createNamespace(`deployment-${way}`);
      const { metadata, spec } = tenant.manifest('', { ...culpritPod('loop', way), labels: { app: 'bad' } });
      const template = { metadata: { ...metadata, name: undefined }, spec };
      const deployment = { replicas: REPLICAS, selector: { matchLabels: { app: 'bad' } }, template };
      const [before, since] = [await restartsByCause(), Date.now()];
      try {
        await neighbours.expectUnharmedBy(async () => {
          const path = `/apis/apps/v1/namespaces/${tenant.name}/deployments`;
          await cluster.api.post(path, { metadata: { name: 'bad' }, spec: deployment });
          const areAllSuspended = async () => {
            const pods = (await tenant.pods()).filter(({ status }) => status!.phase === 'Running');
            return pods.filter((pod) => condition(pod, READY)?.reason === 'Unverified' && !isReady(pod)).length;
          };
          const options = { timeoutMs: 180_000, intervalMs: 500 };
          await waitFor('every replica to be suspended', async () => (await areAllSuspended()) === REPLICAS, options);
        });
        expect(await suspendedByNamespace()).toEqual({ [tenant.name]: REPLICAS });
        expect(await restartsByCause()).toEqual({ ...before, freeze: before.freeze! + 3 });

        const arrivals = (await neighbours.arrivals()).filter((at) => at > since - 1000);
        const gaps = arrivals.slice(1).map((at, index) => at - arrivals[index]!);
        const unprobedMs = gaps.filter((ms) => ms > 1500).reduce((total, ms) => total + ms, 0);
        console.log(`a Deployment, by ${way}: a neighbour went unprobed for ${Math.round(unprobedMs)} ms in all`);
        expect(unprobedMs).toBeLessThan(60_000 * SLOWNESS);
      } finally {
        await cluster.api.delete(`/apis/apps/v1/namespaces/${tenant.name}/deployments/bad`);
        await tenant.remove();
      }
    },
  );
});
