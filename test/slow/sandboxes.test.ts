import type { V1Pod } from '@kubernetes/client-node';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  cluster,
  condition,
  containerStatus,
  describeCluster,
  useNamespace,
  waitFor,
} from '../support/cluster/index.js';
import { IN_GVISOR } from '../support/cluster/node/gvisor.js';
import {
  createSandboxed,
  HEALTH,
  inSandbox,
  installWithSandboxes,
  RELAY,
  relaysIn,
} from '../support/cluster/sandboxes.js';
import { uninstallChart } from '../support/deploy/release.js';
import { conditionsIn, writesIn } from '../support/faults/observe.js';
import { CASES, passes } from '../support/probes/cases.js';
import { probeOf, REPORT_PORT, serversImage } from '../support/probes/parity.js';
import type { PodPlan } from '../support/probes/parity-pod.js';

const SLOW = { timeout: 900_000 };

describeCluster('a pod in gVisor', () => {
  const [ns, twins] = [useNamespace('sandbox-restarts'), useNamespace('sandbox-parity')];
  beforeAll(async () => {
    await installWithSandboxes(cluster);
    return () => uninstallChart(cluster);
  });

  describe('keeps its state, and no relay is left behind, through a restart of', () => {
    const passCount = async () =>
      (await cluster.agent.metrics()).sum('nsprobe_probe_total', { pod: 'web', result: 'successful' });
    const kill = async (container: 'agent' | 'launcher') =>
      cluster.node.kill(await cluster.agent.pid(container), 'SIGKILL');
    const restartSidecar = async () => {
      await inSandbox(cluster, ns, 'web', "kill -9 $(ps -o pid,args | awk '/relay [i]dle/ {print $1}')");
      await ns.waitForPod('web', 'to have a new sidecar', (pod) => containerStatus(pod, RELAY)!.restartCount > 0);
    };
    const upgrade = () =>
      cluster.kubectl(['rollout', 'restart', '-n', 'nsprobe', 'daemonset']).then(() => cluster.agent.waitForReady());

    beforeAll(async () => {
      // One failure that is wrongly counted shows as a write, or a restart.
      const ready = { ...HEALTH, failureThreshold: 1 };
      const live = { ...ready, type: 'liveness', container: 'app', startupSeconds: 60 };
      await createSandboxed(ns, 'web', {
        probes: { ready, live },
        gates: ['ready'],
        spec: { shareProcessNamespace: true },
      });
      await ns.waitForReady('web');
      await ns.waitForReason('web', 'ProbeSucceeded', 'nsprobe.io/live');
    });

    it.for<[string, () => Promise<unknown>]>([
      ['the agent', () => kill('agent')],
      ["the agent's pod", upgrade],
      ['the launcher', () => kill('launcher')],
      ['kubelet', () => cluster.node.restart('kubelet')],
      ['containerd', () => cluster.node.restart('containerd')],
      ['the sidecar', restartSidecar],
    ])('%s', SLOW, async ([what, restart]) => {
      const types = ['nsprobe.io/ready', 'nsprobe.io/live'];
      const [before, [old], since] = [await conditionsIn(ns, types), await relaysIn(cluster, ns, 'web'), Date.now()];
      await restart();
      const isAlone = async () => {
        const relays = await relaysIn(cluster, ns, 'web');
        return relays.length === 1 && (relays[0] === old) === (what === 'kubelet');
      };
      await waitFor('one relay', isAlone, { timeoutMs: 90_000, intervalMs: 1000 });
      const passed = await waitFor('the metrics', passCount);
      await waitFor('more passes', async () => (await passCount()) > passed + 6, { intervalMs: 500 });
      expect([await conditionsIn(ns, types), writesIn(ns, { since })]).toEqual([before, []]);
      expect(containerStatus(await ns.waitForReady('web'))!.restartCount).toBe(0);
    });

    it('nothing, for longer than a relay waits for a beat', SLOW, async () => {
      await ns.setProbes('web', { ready: { ...HEALTH, periodSeconds: 40 }, live: null });
      await ns.waitForPod('web', 'to lose a probe', (pod) => !condition(pod, 'nsprobe.io/live'));
      const [relays, passed] = [await relaysIn(cluster, ns, 'web'), await passCount()];
      await waitFor('two passes, 40 s apart', async () => (await passCount()) >= passed + 2, {
        timeoutMs: 120_000,
        intervalMs: 2000,
      });
      expect(await relaysIn(cluster, ns, 'web')).toEqual(relays);
    });
  });

  it('gives each parity case the verdict and the words that it has under runc', SLOW, async () => {
    const portOf = (index: number) => 9000 + index;
    const plan: PodPlan = {
      reportPort: REPORT_PORT,
      servers: CASES.map((_, index) => ({ index, port: portOf(index) })),
    };
    const containers = [
      { name: 'app', image: await serversImage(), command: ['node24', '/servers.mjs', JSON.stringify(plan)] },
    ];
    const probes = { up: { tcpSocket: { port: REPORT_PORT } } };
    await twins.createPod('runc', { containers, probes });
    await twins.createPod('gvisor', { containers, probes, spec: IN_GVISOR });

    const verdictsIn = async (pod: string) => {
      const { status } = await twins.waitForReady(pod);
      const verdicts: string[] = [];
      for (let first = 0; first < CASES.length; first += 15) {
        const names = CASES.slice(first, first + 15).map((_, offset) => `case-${first + offset}`);
        const probeAt = (offset: number) => ({
          ...probeOf(CASES[first + offset]!, portOf(first + offset)),
          failureThreshold: 1,
        });
        await twins.setProbes(pod, Object.fromEntries(names.map((name, offset) => [name, probeAt(offset)])));
        const conditionsOf = (found: V1Pod) => names.map((name) => condition(found, `nsprobe.io/${name}`));
        const isJudged = (found: V1Pod) => conditionsOf(found).every((each) => each && each.reason !== 'Starting');
        const found = await twins.waitForPod(pod, `to judge the cases from ${first}`, isJudged);
        verdicts.push(
          ...conditionsOf(found).map((each) => `${each!.reason!} ${each!.message!.replace(status!.podIP!, 'IP')}`),
        );
        await twins.setProbes(pod, Object.fromEntries(names.map((name) => [name, null])));
      }
      return Object.fromEntries(CASES.map(({ name }, index) => [`${index} ${name}`, verdicts[index]!]));
    };
    const [runc, gvisor] = [await verdictsIn('runc'), await verdictsIn('gvisor')];
    expect(gvisor).toEqual(runc);
    expect(Object.values(gvisor).map((verdict) => verdict.startsWith('ProbeSucceeded'))).toEqual(CASES.map(passes));
  });
});
